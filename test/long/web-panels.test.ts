import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { shows, startWatched, useBrowser } from "../support/page.ts";
import { requireRig } from "../support/rigs.ts";

async function type(page, ...keys: string[]) {
  await page.locator("#terminal").click();
  for (const key of keys) await (/^[A-Z][a-z]/.test(key) ? page.keyboard.press(key) : page.keyboard.type(key));
}

const button = (page, name: string) => page.getByRole("button", { name, exact: true }).first();
const waiting = async (agent) => ((await agent.call("status")).approvals ?? []).map(({ action }) => action);

describe.skipIf(!requireRig("chromium"))("the page's side panels", () => {
  const openPage = useBrowser();

  test("a double click answers one write, and not the one that takes its place", async () => {
    const { agent, ui } = await startWatched({ guarded: true });
    for (const number of [1, 2, 3]) await agent.call("send", { data: `CAL ${number}\n` });
    const page = await openPage(ui.url);
    for (const [name, next] of [
      ["Decline", 2],
      ["Approve", 3],
    ] as const) {
      await button(page, name).click({ trial: true });
      // The page itself clicks again as soon as the next card is there, so that this test's speed does not matter.
      await page.evaluate((answer) => {
        const list = document.querySelector("#approvals");
        new MutationObserver((_, observer) => {
          observer.disconnect();
          list.querySelector<HTMLElement>(`.${answer}`).click();
        }).observe(list, { childList: true });
      }, name.toLowerCase());
      await button(page, name).dblclick();
      await shows(page, "#approvals article:first-child", `CAL ${next}`);
      await button(page, name).click({ trial: true });
      expect((await waiting(agent))[0]).toContain(`CAL ${next}`);
      expect(await page.locator("#notice").innerText()).not.toContain("changed nothing");
    }
  });

  test("a typed line is sent wherever it is approved, and Ctrl-C withdraws it", async () => {
    const { desk, device, agent, ui } = await startWatched({ guarded: true });
    const [page, other] = [await openPage(ui.url), await openPage(ui.url)];
    await shows(page, "#keys", "guard");
    await type(page, "CAL 1\n");
    await shows(other, "#approvals", "CAL 1");
    await button(other, "Approve").click();
    await device.sees("CAL 1\n");

    await type(page, "CAL 2\n");
    await shows(other, "#approvals", "CAL 2");
    await button(other, "Decline").click();
    await shows(page, "#note", "Not sent: it was declined");

    await type(page, "CAL 3\n");
    await shows(page, "#note", "Not sent yet");
    const approver = desk.terminal("approve");
    await approver.sees("Approve? [y/N]");
    approver.type("y\r");
    await device.sees("CAL 3\n");

    await type(page, "CAL 4\n");
    await shows(page, "#approvals", "CAL 4");
    await type(page, "x", "Control+c");
    await device.sees("\x03");
    expect(await waiting(agent)).toEqual([]);
    await type(page, "STATUS\n");
    await device.sees("STATUS\n");
    expect(device.received().toString()).toBe("CAL 1\nCAL 3\n\x03STATUS\n");
  });

  test("on a phone, a typed line is the approval in view, and the page says what became of it", async () => {
    const { device, agent, ui } = await startWatched({ guarded: true });
    for (const number of [1, 2, 3]) await agent.call("send", { data: `CAL ${number}\n` });
    const page = await openPage(ui.url, { viewport: { width: 360, height: 700 } });
    await shows(page, "#approvals", "CAL 3");
    await page.locator("#approvals").evaluate((list) => list.scrollTo(0, list.scrollHeight));
    await type(page, "CAL 77\n");
    await shows(page, "#approvals article:first-child", "CAL 77");
    await expect.poll(() => page.locator("#approvals").evaluate(({ scrollTop }) => scrollTop)).toBe(0);

    await shows(page, "#note", "Not sent yet");
    device.unplug();
    await shows(page, "#keys", "Unplugged");
    await expect.poll(() => page.locator("#keys").evaluate(({ clientWidth }) => clientWidth)).toBeGreaterThan(100);
    await agent.call("close");
    await shows(page, "#note", "Not sent: the connection was closed.");

    await page.keyboard.press("Control+f");
    ui.type("\x03");
    await shows(page, "#notice", "benchwire ui has ended");
    await expect.poll(() => page.evaluate(() => document.elementFromPoint(180, innerHeight - 10).id)).toBe("notice");
  });

  test("editing keys edit the pending line, and the guard judges the result", async () => {
    const { device, agent, ui } = await startWatched({ guarded: true });
    const page = await openPage(ui.url);
    await shows(page, "#keys", "guard");
    await type(page, "ArrowLeft", "xTAUS", "ArrowLeft", "ArrowLeft", "T", "Home", "Delete", "S");
    await shows(page, "#held", /^STATUS$/);
    await shows(page, "#held .caret", /^T$/);
    // A key that is refused leaves the line where it can be seen.
    await type(page, "ArrowUp");
    await shows(page, "#note", "recalls");
    await shows(page, "#held", /^STATUS$/);
    await type(page, "\n", "RASE", "Control+a", "E", "\n");
    await shows(page, "#note", '"ERASE" is refused');
    expect(await waiting(agent)).toEqual([]);
    await device.sees("STATUS\n");
    expect(device.received().toString()).toBe("STATUS\n");
  });

  test("attach edits its line, sends it when the page approves it, and passes Ctrl-C on", async () => {
    const { desk, device, agent, ui } = await startWatched({ guarded: true });
    const [page, person] = [await openPage(ui.url), desk.terminal("attach", "board")];
    await person.sees("Attached");
    person.type("CL 1\x1b[H\x1b[CA\r");
    await person.sees("Send it?");
    await button(page, "Approve").click();
    await device.sees("CAL 1\n");
    // The question is over once the terminal has been told, which it shows by leaving the question's line.
    await person.sees("\n");
    person.type("CAL 2\r");
    await person.sees("Send it?");
    person.type("\x03");
    await device.sees("\x03");
    expect(await waiting(agent)).toEqual([]);
    expect(device.received().toString()).toBe("CAL 1\n\x03");
  });

  test("says that it does not know while a server is silent, and once ui has ended", async () => {
    const { agent, ui } = await startWatched({ guarded: true });
    await agent.call("send", { data: "CAL 1\n" });
    const page = await openPage(ui.url);
    const expectUnknown = async () => {
      await shows(page, "#heading", "unknown");
      await shows(page, "#approvals-note", "Not known");
      expect(await page.locator("#approvals article").count()).toBe(0);
    };
    await shows(page, "#approvals", "CAL 1");
    process.kill(agent.pid, "SIGSTOP");
    await expectUnknown().finally(() => process.kill(agent.pid, "SIGCONT"));
    await shows(page, "#approvals", "CAL 1");
    await shows(page, "#heading", "open");
    ui.type("\x03");
    await shows(page, "#notice", "benchwire ui has ended");
    await expectUnknown();
  });

  test("credits an answer to a terminal query to the bench, on the page, in log and in exports", async () => {
    const { desk, device, agent, ui } = await startWatched();
    const page = await openPage(ui.url);
    const exported = async (file: string) =>
      readFileSync(resolve(desk.project, (await agent.call("export", { file })).path), "utf8");
    const ask = async (query: string, answer: string) => {
      await device.write(`\r\n# ${query}`);
      await device.sees(answer);
    };
    await agent.call("send", { data: "one\n" });
    await ask("\x1b[6n", "2;3R");
    await agent.call("send", { data: "two\n" });
    expect(await exported("steps.toml")).not.toMatch(/person/i);
    await shows(page, "#timeline", "two");
    await type(page, "x");
    await device.sees("x");
    await ask("\x1b[6n", "3;3R");
    await shows(page, "#timeline", "3;3R");

    const labels = await page.locator("#timeline .label").allInnerTexts();
    expect(labels.reverse().slice(1)).toEqual(["agent", "bench", "agent", "person", "bench"]);
    const writers = ["bench", "agent", "web", "bench"];
    const named = (text: string) => Array.from(text.matchAll(/writer.*"by":"(\w+)"/g), ([, by]) => by);
    expect(named((await agent.call("log", { events: true })).text)).toEqual(writers);
    expect(named(await exported("all.jsonl"))).toEqual(writers);
  });
});
