import { describe, expect, test } from "vitest";
import { startDesk } from "../support/command-line.ts";
import { buildFirmware, onTheWire, riscvPanic } from "../support/crash-dumps.ts";
import { startDevice } from "../support/device.ts";
import { shows, startUi, startWatched, useBrowser } from "../support/page.ts";
import { requireRig } from "../support/rigs.ts";
import { withFirmware } from "../support/stand-ins.ts";

/** Oldest first, without the times. */
const timelineOf = (page) =>
  page
    .locator("#timeline > li")
    .evaluateAll((rows) =>
      rows.reverse().map(({ children }) => `${children[1].textContent}: ${children[2].textContent}`),
    );

const press = (page, name) => page.getByRole("button", { name }).click();

async function type(page, keys) {
  await page.locator("#terminal").click();
  await page.keyboard.type(keys);
}

describe.skipIf(!requireRig("chromium"))("the page in Chromium", () => {
  const openPage = useBrowser();

  test("shows output as text, takes a person's keys, and charts numbers", async () => {
    const { device, agent, ui } = await startWatched();
    await device.write("before the page\r\n");
    const page = await openPage(ui.url);
    await shows(page, "#terminal", "before the page");
    await shows(page, "#heading", `${device.path} · 115200 baud`);

    const print = (line) => device.write(`${line}\r\n`).then(() => shows(page, "#terminal", line));
    const markup = "<script>document.title='ran'</script><img src=x>";
    await agent.call("send", { data: `${markup}\n` });
    await device.write(`${markup}\r\n\x1b]8;;http://127.0.0.1:1/\x07link\x1b]8;;\x07\x1b]0;ran\x07\r\n`);
    for (const value of [1, 2, 3]) await print(`{"<i>n</i>":${value}}`);
    await shows(page, "#terminal", markup);
    await shows(page, "#timeline", markup);
    await shows(page, "figcaption", "<i>n</i>");
    expect(await page.locator(":is(main, aside, nav) :is(script, img, a, i)").count()).toBe(0);
    expect(await page.title()).toMatch(/· Benchwire$/);

    // Only the server answers a device's questions. The page's answers would pass for typing.
    await device.write(
      "\x1b[c\x1b[>c\x1b[>q\x1b[5n\x1b[6n\x1b[?6n\x1b[?1$p\x1b]11;?\x07\x1bP$qm\x1b\\\x1b[?1004hasked\r\n",
    );
    await shows(page, "#terminal", "asked");
    await type(page, "led ön\n");
    await shows(page, "#timeline", "n\\r");
    await device.sees("led \xc3\xb6n\r");
    expect((await timelineOf(page)).filter((row) => row.startsWith("person"))).toEqual(["person: led \\xc3\\xb6n\\r"]);
    expect((await agent.call("log", { events: true })).text).toMatch(/writer.*web/);

    const chart = page.locator("figure", { hasText: "temp" });
    const picture = () => chart.locator("canvas").evaluate((canvas) => canvas.toDataURL());
    for (const value of [20, 23, 22]) await print(`temp=${value}`);
    await chart.getByText("22", { exact: true }).waitFor();
    const before = await picture();
    await device.write("temp=35.5\r\n");
    await chart.getByText("35.5").waitFor();
    await expect.poll(picture).not.toBe(before);

    device.unplug();
    await shows(page, "#timeline", "unplugged");
    await shows(page, "#connections", /reconnecting|disconnected/);
  });

  test("approves one write and declines another, and what is typed passes the guard", async () => {
    const { device, agent, ui } = await startWatched({ guarded: true });
    const page = await openPage(ui.url);
    const [wanted, unwanted] = [{ data: "CAL <b>\n" }, { data: "CAL 9\n" }];

    const first = { ...wanted, token: (await agent.call("send", wanted)).token };
    await shows(page, "#approvals .hex", /^43 41 4c 20 3c 62 3e 0a$/);
    await shows(page, "#approvals .action", 'send "CAL <b>\\n"');
    expect(await page.title()).toMatch(/^\(1\)/);
    expect((await agent.refused("send", first)).code).toBe("approval_pending");
    await press(page, "Approve");
    await shows(page, "#timeline", "approved");
    await agent.call("send", first);

    await page.locator("#approvals article").waitFor({ state: "detached" });
    const second = { ...unwanted, token: (await agent.call("send", unwanted)).token };
    await press(page, "Decline");
    await shows(page, "#timeline", "declined");
    expect((await agent.refused("send", second)).code).toBe("approval_declined");

    await type(page, "ERASE all");
    await shows(page, "#held", "ERASE all");
    await type(page, "\n");
    await shows(page, "#note", "Not sent");
    await type(page, "CAL 1\n");
    await shows(page, "#approvals", "CAL 1");
    await shows(page, "#note", "Not sent yet");
    await press(page, "Approve");
    await device.sees("CAL 1\n");
    await type(page, "STATUS\n");
    await device.sees("STATUS\n");
    expect(device.received().toString()).toBe("CAL <b>\nCAL 1\nSTATUS\n");

    await shows(page, "#timeline", "STATUS");
    expect((await timelineOf(page)).slice(1)).toEqual([
      'dry run: send "CAL <b>\\n"',
      'approved: on the page: send "CAL <b>\\n"',
      "agent: CAL <b>\\n",
      'dry run: send "CAL 9\\n"',
      'declined: on the page: send "CAL 9\\n"',
      expect.stringMatching(/^refused: The user declined/),
      expect.stringMatching(/^refused: .*ERASE all/),
      'dry run: send "CAL 1\\n"',
      'approved: on the page: send "CAL 1\\n"',
      "person: CAL 1\\n",
      "person: STATUS\\n",
    ]);

    await type(page, "CAL 2\n");
    await shows(page, "#approvals", "CAL 2");
    await page.reload();
    await shows(page, "#timeline .bad", "CAL 2");
  });

  test.skipIf(!requireRig("cross-compilers"))(
    "shows a flash and a decoded crash, also from another connection",
    async () => {
      const project = withFirmware({ flash: ["true"], elf: "riscv.elf" });
      const firmware = buildFirmware("riscv", project);
      const { device, agent, ui } = await startWatched({ project });
      await agent.call("flash", { timeout_ms: 0 });
      await agent.call("spawn", { command: "cat", name: "other" });
      const page = await openPage(`${ui.url}#other`);
      await shows(page, "#heading", "other");
      await device.write(onTheWire(riscvPanic(firmware, { backtrace: true })));
      await press(page, /board.*Store access fault/);
      await shows(page, "#timeline", "flashed");
      await shows(page, ".crash", "panic");
      const frames = await page.locator(".crash li").allInnerTexts();
      expect(frames.map((frame) => frame.replace(" (inlined)", ""))).toEqual(
        firmware.backtrace.map((frame) => `${frame.function} main.c:${frame.line}`),
      );
    },
  );

  test("follows servers as they come and go, and says when it has lost its own", async () => {
    const [desk, device] = [startDesk(), startDevice()];
    const ui = await startUi(desk);
    const page = await openPage(ui.url);
    await shows(page, "#welcome", "No server is running");
    for (const args of [[], ["--shared"]]) {
      const agent = await desk.client(args);
      await agent.call("open", { port: device.path, name: "board" });
      await device.write(`hello ${args.length}\r\n`);
      await shows(page, "#terminal", `hello ${args.length}`);
      await agent.kill();
      await shows(page, "#heading", args.length === 0 ? "closed" : "open");
    }
    await type(page, "x");
    await device.sees("x");
    ui.type("\x03");
    expect(await ui.exited).toBe(0);
    await shows(page, "#notice", "benchwire ui has ended");
  });
});
