import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { pause } from "../support/device.ts";
import { shows, startUi, startWatched, useBrowser } from "../support/page.ts";
import { requireRig } from "../support/rigs.ts";

const PHONE = { viewport: { width: 360, height: 700 } };
const LAPTOP = { viewport: { width: 1280, height: 800 } };
const SHORT = { viewport: { width: 1366, height: 620 } };

const numbered = (count) => Array.from({ length: count }, (_, index) => `line ${index + 1}\r\n`).join("");

/** The rows that have text and that a person can see: whole, within both the pane and the window. */
const rowsInView = (page) =>
  page.locator("#terminal").evaluate((pane) => {
    const { top } = pane.getBoundingClientRect();
    const [from, to] = [Math.max(0, top), Math.min(innerHeight, top + pane.clientHeight)];
    return [...pane.querySelectorAll(".xterm-rows > div")]
      .filter((row) => row.getBoundingClientRect().top >= from - 1 && row.getBoundingClientRect().bottom <= to + 1)
      .map((row) => row.textContent.replaceAll("\xa0", " ").trimEnd())
      .filter(Boolean);
  });
const firstRow = (page) => expect.poll(async () => (await rowsInView(page)).at(0));
const lastRow = (page) => expect.poll(async () => (await rowsInView(page)).at(-1));
const header = (page) => expect.poll(() => page.locator("#link").textContent());
const focusedId = (page) => page.evaluate(() => document.activeElement.id);

/** How `text` is drawn. It is found and read in one step, since xterm.js replaces a row's elements at any time. */
const styleOf = (page, text, property = "color") =>
  page.evaluate(
    ([wanted, name]) => {
      const span = [...document.querySelectorAll(".xterm-rows span")].find((each) => each.textContent.includes(wanted));
      return getComputedStyle(span)[name];
    },
    [text, property],
  );

const rowBox = (page, text) => page.locator(".xterm-rows > div", { hasText: text }).boundingBox();

async function choose(page, name) {
  await page.locator("#connections button", { hasText: new RegExp(`^${name}`) }).click();
  await shows(page, "#heading h2", name);
}

async function tabTo(page, id) {
  for (let presses = 0; presses < 20 && (await focusedId(page)) !== id; presses++) await page.keyboard.press("Tab");
  expect(await focusedId(page)).toBe(id);
}

const paste = (page, text) =>
  page.locator("#terminal textarea").evaluate((input, pasted) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", pasted);
    input.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
  }, text);

/** Lines that come at different times, which a chart needs. */
async function chartSomething(page, print) {
  for (let value = 1; (await page.locator("#charts figure").count()) === 0; value++) {
    await print(`temp=${value}`);
    await pause();
  }
}

/** Beside the port "board", the shell "sh" at its default size of 40 by 120. */
async function startShell() {
  const watched = await startWatched();
  await watched.agent.call("spawn", { command: "bash --norc", name: "sh", env: { PS1: "sh$ " } });
  const send = (data, until) => watched.agent.call("send", { connection: "sh", data, until, timeout_ms: 30_000 });
  return { ...watched, send, url: `${watched.ui.url}#sh` };
}

describe.skipIf(!requireRig("chromium"))("the page's terminal", () => {
  const openPage = useBrowser();

  test.skipIf(!requireRig("vim"))("gives vim its paste mode, colours and mouse back, and then the shell", async () => {
    const { desk, send, url } = await startShell();
    await send("seq -f 'before %g' 3; vim -u DEFAULTS q.c\r", 'q.c" [New]');
    const page = await openPage(url, LAPTOP);
    await choose(page, "board");
    await choose(page, "sh");
    await shows(page, "#terminal", "0,0-1");
    await page.keyboard.type("i");
    await paste(page, "// note\nint a;\n");
    await shows(page, "#terminal", "int a;");
    await page.keyboard.press("Escape");
    await shows(page, "#terminal", "3,0-1");
    await page.keyboard.type("ggV");
    await shows(page, "#terminal", "VISUAL LINE");

    await page.reload();
    await shows(page, "#terminal", "VISUAL LINE");
    const differs = async (text, property) =>
      (await styleOf(page, text, property)) !== (await styleOf(page, "a;", property));
    await expect.poll(() => differs("int", "color")).toBe(true);
    await expect.poll(() => differs("note", "backgroundColor")).toBe(true);
    await page.locator("#terminal").press("Enter");
    await page.keyboard.type("V");
    await lastRow(page).not.toContain("VISUAL");
    const { x, y, height } = await rowBox(page, "int a;");
    await page.mouse.click(x + 2, y + height / 2);
    await shows(page, "#terminal", "2,1");
    await page.setViewportSize(SHORT.viewport);
    await lastRow(page).toBe("~");
    await page.mouse.wheel(0, 1000);
    await lastRow(page).toContain("2,1");
    await page.keyboard.type(":wq\n");
    await lastRow(page).toBe("sh$");
    await expect.poll(() => rowsInView(page)).toEqual(expect.arrayContaining(["before 1", "before 3"]));
    expect(readFileSync(join(desk.project, "q.c"), "utf8")).toBe("// note\nint a;\n\n");
  });

  test.skipIf(!requireRig("terminal"))("keeps the prompts of a shell and less in view, and top's heading", async () => {
    const { send, url } = await startShell();
    const page = await openPage(url, SHORT);
    await lastRow(page).toBe("sh$");
    await send("seq 100\r", "100\nsh$ ");
    await chartSomething(page, (line) => send(`echo ${line}\r`, "sh$ "));
    await lastRow(page).toBe("sh$");
    await header(page).toBe("Live");

    await send("seq 500 | less\r", "39\n");
    await page.reload();
    await lastRow(page).toBe(":");
    await page.locator("#terminal").click();
    // less takes the arrow keys only in their application mode.
    await page.keyboard.press("ArrowDown");
    await expect.poll(async () => (await rowsInView(page)).at(-2)).toBe("40");
    await page.keyboard.type("q");
    await lastRow(page).toBe("sh$");
    await page.keyboard.type("top\n");
    await firstRow(page).toMatch(/^top - /);
    await page.reload();
    await firstRow(page).toMatch(/^top - /);
    await shows(page, "#keys", "Scroll for the rest of the screen");
    await send("q", "sh$ ");
    await lastRow(page).toBe("sh$");
    await send("tput civis; clear; seq 100\r", "100\nsh$ ");
    await expect.poll(async () => (await rowsInView(page)).slice(-2)).toEqual(["100", "sh$"]);
  });

  test.skipIf(!requireRig("terminal"))("draws a program legibly, and scrolls it sideways by key", async () => {
    const { agent, url } = await startShell();
    await agent.call("control", { connection: "sh", rows: 10, cols: 300 });
    const page = await openPage(url, LAPTOP);
    await lastRow(page).toBe("sh$");
    const fontSize = () => page.locator(".xterm-rows").evaluate((rows) => getComputedStyle(rows).fontSize);
    await expect.poll(fontSize).toBe("12px");

    const pane = page.locator("#terminal");
    await pane.click({ position: { x: 300, y: 400 } });
    await page.keyboard.type("echo $((6 * 7))\n");
    await expect.poll(async () => (await rowsInView(page)).slice(-2)).toEqual(["42", "sh$"]);
    await page.keyboard.press("Control+]");
    await page.keyboard.press("ArrowRight");
    await expect.poll(() => pane.evaluate(({ scrollLeft }) => scrollLeft)).toBeGreaterThan(0);
  });

  test("gives a port's full-screen program the size that it draws for", async () => {
    const { device, ui } = await startWatched();
    const page = await openPage(ui.url, LAPTOP);
    await device.write(`${numbered(60)}$ less\r\n\x1b[?1049h\x1b[H${numbered(30)}:`);
    await lastRow(page).toBe(":");
    await firstRow(page).toBe("line 8");
    await device.write("\x1b[?1049l$ done\n$ ");
    await expect.poll(async () => (await rowsInView(page)).slice(-4)).toEqual(["line 60", "$ less", "$ done", "$"]);
  });

  test("has all rows of a port's dashboard in a small pane, long after its labels were drawn", async () => {
    const { device, agent, ui } = await startWatched();
    await device.write(`\x1b[2J\x1b[23;1Hfan\x1b[24;1Hheater${"\x1b[23;9H1200".repeat(20_000)}\x1b[24;9Hoff`);
    await agent.call("read", { until: "off", timeout_ms: 30_000 });
    const page = await openPage(ui.url, { viewport: { width: 800, height: 480 } });
    await expect.poll(() => rowsInView(page)).toEqual(["fan     1200", "heater  off"]);
  });

  test.each([
    ["a full-screen program", "\x1b[?1049h", "\x1b[?1049l"],
    ["a dashboard that hides its cursor", "\x1b[?25l", "\x1b[?25h"],
    ["a dashboard that shows its cursor", "", ""],
  ])("says that rows are out of view when %s writes there", async (_, enter, leave) => {
    const { device, ui } = await startWatched();
    const page = await openPage(ui.url, { viewport: { width: 1366, height: 400 } });
    await device.write(`${enter}\x1b[2J\x1b[2;1Hmenu`);
    await lastRow(page).toBe("menu");
    await header(page).toBe("Live");
    await device.write("\x1b[23;1HOVERHEAT\x1b[2;5H");
    await header(page).toBe("Live, 1 row out of view");
    await shows(page, "#keys", "Scroll for the rest of the screen");
    await page.setViewportSize(LAPTOP.viewport);
    await lastRow(page).toBe("OVERHEAT");
    await header(page).toBe("Live");

    await page.setViewportSize({ width: 1366, height: 400 });
    await device.write(`${leave}${numbered(100)}`);
    await lastRow(page).toBe("line 100");
    await header(page).toBe("Live");
  });

  test("gives the charts' room to a full-screen program until it ends", async () => {
    const { device, ui } = await startWatched();
    const page = await openPage(ui.url, SHORT);
    await chartSomething(page, (line) => device.write(`${line}\r\n`));
    await device.write("\x1b[?1049h\x1b[Htitle\x1b[24;1Hstatus");
    await page.locator("#telemetry").waitFor({ state: "hidden" });
    await expect.poll(() => rowsInView(page)).toEqual(["title", "status"]);
    await device.write("\r\n\x1b[?1049ltemp=77\r\n");
    await page.locator("#charts figure").getByText("77", { exact: true }).waitFor();
    await lastRow(page).toBe("temp=77");
    await header(page).toBe("Live");
  });

  test("the address chooses a connection of any server, or the history of a closed one", async () => {
    const { desk, device, agent, ui } = await startWatched();
    const second = await desk.client();
    await second.call("spawn", { command: "cat", name: "late" });
    // The server that has the named connection answers last.
    process.kill(second.pid, "SIGSTOP");
    const opening = openPage(`${ui.url}#late`, PHONE).then(async (page) => {
      await shows(page, "#connections", "board");
      return page;
    });
    const page = await opening.finally(() => process.kill(second.pid, "SIGCONT"));
    await shows(page, "#heading h2", "late");

    await device.write("last words\r\n");
    await agent.call("read", { connection: "board", until: "last words", timeout_ms: 30_000 });
    await agent.call("close", { connection: "board" });
    await shows(page, "#recorded small", "1");
    await page.evaluate(() => (location.hash = "board"));
    await shows(page, "#log-rows", "last words");

    await page.evaluate(() => (location.hash = "absent"));
    await shows(page, "#notice", "No connection is named absent.");
    await expect.poll(() => page.url()).toBe(`${ui.url}#late`);
  });

  test("keeps what the person selected while they look at another connection", async () => {
    const { device, agent, ui } = await startWatched();
    await agent.call("spawn", { command: "cat", name: "other" });
    await device.write("first\r\nchosen\r\n");
    const page = await openPage(`${ui.url}#board`, { permissions: ["clipboard-read"] });
    await lastRow(page).toBe("chosen");
    const { x, y } = await rowBox(page, "chosen");
    await page.mouse.dblclick(x + 5, y + 5);
    await page.evaluate(() => (location.hash = "other"));
    await shows(page, "#heading h2", "other");
    await device.write("later\r\n");
    await choose(page, "board");
    await lastRow(page).toBe("later");
    await page.keyboard.press("Control+c");
    await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe("chosen");
  });

  test("lets Tab pass the terminal, Enter go in and Ctrl-] come out", async () => {
    const { device, ui } = await startWatched();
    await device.write(numbered(100));
    const page = await openPage(ui.url, SHORT);
    await chartSomething(page, (line) => device.write(`${line}\r\n`));
    await device.write("quiet\r\n");
    await page.reload();
    await page.locator("#charts figure").waitFor();
    await shows(page, "#keys", "Click to type");
    await tabTo(page, "terminal");
    await tabTo(page, "span");
    await page.keyboard.press("Shift+Tab");
    await shows(page, "#keys", "Press Enter to type");
    await page.keyboard.press("Enter");
    await shows(page, "#keys", "Ctrl-] leaves the terminal");
    await page.keyboard.type("a\tb");
    await page.keyboard.press("Control+]");
    await page.keyboard.press("Tab");
    expect(await focusedId(page)).toBe("span");
    await device.sees("b");
    expect(device.received().toString()).toBe("a\tb");
    await lastRow(page).toBe("quiet");
    await expect.poll(async () => (await rowsInView(page)).length).toBeGreaterThan(12);

    device.unplug();
    await shows(page, "#keys", "Unplugged");
  });

  test("scrolls by key and wheel when read-only, and says so while the newest output is out of view", async () => {
    const { desk, device } = await startWatched();
    await device.write(numbered(200));
    const page = await openPage((await startUi(desk, "--read-only")).url, SHORT);
    await lastRow(page).toBe("line 200");
    await tabTo(page, "terminal");
    await page.keyboard.press("ArrowUp");
    await header(page).toBe("Scrolled back");
    await page.keyboard.press("Home");
    await firstRow(page).toBe("line 1");
    await page.keyboard.press("End");
    await header(page).toBe("Live, watching only");
    await lastRow(page).toBe("line 200");

    await page.locator("#terminal").hover();
    await page.mouse.wheel(0, -300);
    await header(page).toBe("Scrolled back");
    await device.write("more\r\n");
    await page.getByRole("button", { name: "Newest" }).click();
    await lastRow(page).toBe("more");
    await header(page).toBe("Live, watching only");
  });

  test("keeps the old output that a person is reading in its place when the pane changes its height", async () => {
    const { device, ui } = await startWatched();
    await device.write(numbered(200).replaceAll("line ", "#"));
    const page = await openPage(ui.url, LAPTOP);
    await lastRow(page).toBe("#200");
    await tabTo(page, "terminal");
    await page.keyboard.press("Home");
    await page.keyboard.press("ArrowDown");
    await firstRow(page).toBe("#2");
    const rowCount = () => page.locator(".xterm-rows > div").count();
    for (const height of [500, 800]) {
      const before = await rowCount();
      await page.setViewportSize({ ...LAPTOP.viewport, height });
      await expect.poll(rowCount).not.toBe(before);
      await page.evaluate(() => new Promise(requestAnimationFrame));
      await firstRow(page).toBe("#2");
    }
    await page.keyboard.press("ArrowUp");
    await firstRow(page).toBe("#1");
  });

  test("keeps a wrapped line in view when the pane gets wide enough for it", async () => {
    const { device, ui } = await startWatched();
    await device.write(numbered(200).replace(/line (\d+)/g, (_, number) => `#${number} `.padEnd(150, "-")));
    const page = await openPage(ui.url, LAPTOP);
    await shows(page, "#terminal", "#200");
    await tabTo(page, "terminal");
    for (const key of ["Home", "ArrowDown", "ArrowDown", "ArrowDown"]) await page.keyboard.press(key);
    await expect.poll(async () => (await rowsInView(page))[1]).toMatch(/^#3 /);
    await page.setViewportSize({ ...LAPTOP.viewport, width: 2400 });
    await firstRow(page).toBe("#2 ".padEnd(150, "-"));
  });

  test("shows the newest line on a phone, under three approvals and a long name", async () => {
    const { device, agent, ui } = await startWatched({ guarded: true });
    const name = "a-board-with-a-name-of-forty-six-characters-xy";
    await agent.call("close");
    await agent.call("open", { port: device.path, name });
    const page = await openPage(ui.url, PHONE);
    await device.write(numbered(100));
    await lastRow(page).toBe("line 100");
    // The terminal changes its size while it is out of sight.
    await page.addStyleTag({ content: "body { padding-bottom: 100dvh }" });
    await page.evaluate(() => scrollTo(0, 10_000));
    for (const value of [1, 2, 3]) await agent.call("send", { data: `CAL ${value}\n` });
    await chartSomething(page, (line) => device.write(`${line}\r\n`));
    await shows(page, "#approvals", "CAL 3");
    await device.write("\x1b[7mreverse\x1b[m\r\n");
    await page.evaluate(() => scrollTo(0, 0));
    await lastRow(page).toBe("reverse");
    await header(page).toBe("Live");
    await expect.poll(() => page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
    await expect.poll(() => styleOf(page, "reverse")).toBe("rgb(255, 255, 255)");
  });
});
