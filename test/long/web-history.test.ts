import { describe, expect, test } from "vitest";
import { startDesk } from "../support/command-line.ts";
import { pause, startDevice } from "../support/device.ts";
import { shows, startUi, startWatched, useBrowser } from "../support/page.ts";
import { requireRig } from "../support/rigs.ts";

const CLIPBOARD = { permissions: ["clipboard-read", "clipboard-write"] };

const numbered = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => `line ${from + index} of the log`);

/** Prints lines, and resolves once the server has the last. */
async function print({ device, agent }, lines) {
  await device.write(`${lines.join("\r\n")}\r\n`);
  await expect.poll(async () => (await agent.call("log", { lines: 1 })).text).toBe(lines.at(-1));
}

async function search(page, text, count) {
  await page.keyboard.press("Control+f");
  await page.getByLabel("Search all output").fill(text);
  await shows(page, "#search-count", count);
}

const loadedLines = (page) =>
  page.locator("#log-rows .line").evaluateAll((rows) => rows.map(({ textContent }) => textContent.slice(0, -1)));

/** The rows that can be seen in the history's pane. */
const rowsInView = (page) =>
  page.locator("#log-rows").evaluate((pane) => {
    const { top, bottom } = pane.getBoundingClientRect();
    return [...pane.querySelectorAll("[data-offset]")]
      .filter((row) => row.getBoundingClientRect().bottom > top && row.getBoundingClientRect().top < bottom)
      .map(({ textContent }) => textContent.trimEnd());
  });

/** The row that is marked as sought, between its neighbours. */
const aroundCurrent = async (page) => {
  const [rows, current] = [await rowsInView(page), await page.locator("#log-rows .current").allTextContents()];
  const index = rows.indexOf(current[0]?.trimEnd());
  return index < 0 ? [] : rows.slice(Math.max(0, index - 1), index + 2);
};

/** The stretches of a chart, from left to right, in which anything is drawn in the colour of its line. */
const strokesOf = (chart) =>
  chart.locator("canvas").evaluate((canvas) => {
    const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const isInk = (at) => data[at + 3] > 100 && data[at + 1] - data[at] > 60;
    let columns = "";
    for (let x = 0; x < width; x++)
      columns += Array.from({ length: height }, (_, y) => isInk(4 * (y * width + x))).includes(true) ? "#" : " ";
    return columns.match(/#+/g)?.length ?? 0;
  });

/** Collects the labels that charts draw, since a canvas has no text to read. */
async function recordLabels(page) {
  await page.addInitScript(() => {
    const { fillText, clearRect } = CanvasRenderingContext2D.prototype;
    CanvasRenderingContext2D.prototype.clearRect = function (...args) {
      this.canvas.labels = [];
      clearRect.apply(this, args);
    };
    CanvasRenderingContext2D.prototype.fillText = function (...args) {
      this.canvas.labels?.push(args[0]);
      fillText.apply(this, args);
    };
  });
  await page.reload();
}

const highestLabel = (chart) =>
  chart.locator("canvas").evaluate(({ labels = [] }) => Math.max(...labels.map(Number).filter(Number.isFinite)));

describe.skipIf(!requireRig("chromium"))("the page's history in Chromium", () => {
  const openPage = useBrowser();

  test("Ctrl-F searches all of 50,000 lines and sends nothing, and a match is among its lines and can be copied", async () => {
    const bench = await startWatched();
    const markup = "\x1b[31m<img src=x>\x1b[m caf\xc3\xa9 (1.5 V) <IMG";
    await print(bench, [...numbered(1, 7), markup, ...numbered(8, 50_000)]);
    const page = await openPage(bench.ui.url, CLIPBOARD);
    await shows(page, "#terminal", "line 50000 of");
    await page.locator("#terminal").click();

    await search(page, "LINE 123 of", /^1 of 1$/);
    await expect.poll(() => aroundCurrent(page)).toEqual(numbered(122, 124));
    await page.getByRole("button", { name: "Copy" }).press("Enter");
    await shows(page, "#log-copy", "Copied 1 line");
    expect(await page.evaluate(() => navigator.clipboard.readText())).toBe("line 123 of the log");
    await page.locator(".line", { hasText: "line 122 of" }).click({ position: { x: 1, y: 5 } });
    await page.locator(".line", { hasText: "line 124 of" }).click({ modifiers: ["Shift"] });
    await page.keyboard.press("Control+c");
    await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe(numbered(122, 124).join("\n"));

    await search(page, "0000 of", /^1 of 5$/);
    for (const [key, line] of [
      ["Enter", 40_000],
      ["Enter", 30_000],
      ["Shift+Enter", 40_000],
    ]) {
      await page.keyboard.press(key);
      await expect.poll(() => aroundCurrent(page)).toEqual(numbered(line - 1, line + 1));
    }

    await search(page, "é (1.5 v)", /^1 of 1$/);
    await shows(page, ".current", "<img src=x> café (1.5 V) <IMG");
    await search(page, "<img", /^1 of 1$/);
    await expect.poll(() => page.locator("mark").allTextContents()).toEqual(["<img", "<IMG"]);
    await page.getByLabel("Match case").click();
    await expect.poll(() => page.locator("mark").allTextContents()).toEqual(["<img"]);
    expect(await page.locator("#log img").count()).toBe(0);
    await page.getByLabel("Regular expression").click();
    await search(page, "^line \\d+ of", /^1 of 50,000$/);
    await page.getByLabel("Search all output").fill("line (");
    await shows(page, "#log-note", "not a valid regex");
    await search(page, "nowhere", "No matches");

    await page.keyboard.press("Escape");
    await page.keyboard.press("Meta+f");
    await page.keyboard.press("Escape");
    await page.keyboard.press("a");
    await page.keyboard.press("Control+Alt+f");
    await page.keyboard.press("b");
    await bench.device.sees("b");
    expect(bench.device.received().toString()).toBe("a\x06b");
  });

  test("the terminal says that more exists, and scrolls on into it, to the first line and back, in bounded memory", async () => {
    const bench = await startWatched();
    await print(bench, numbered(1, 7000));
    const page = await openPage(bench.ui.url);
    await shows(page, "#terminal", "line 7000 of");
    await page.locator("#terminal").click();
    const notice = page.getByRole("button", { name: "Older output" });
    expect(await notice.isVisible()).toBe(false);
    await page.keyboard.press("Control+]");
    await page.keyboard.press("Home");
    await notice.waitFor();
    const oldest = /line \d+ of the log/.exec(
      (await page.locator("#terminal").innerText()).replaceAll("\u00a0", " "),
    )[0];
    await page.keyboard.press("PageUp");
    await expect.poll(() => rowsInView(page)).toContain(oldest);
    await page.keyboard.press("Escape");
    await page.locator("#terminal").hover();
    await page.mouse.wheel(0, -100);
    await expect.poll(() => rowsInView(page)).toContain(oldest);

    const scrollTo = async (top, line) => {
      for (let lines = []; !lines.includes(line); ) {
        await page.locator("#log-rows").evaluate((pane, to) => pane.scrollTo(0, to), top);
        lines = await loadedLines(page);
        const first = Number(lines[0].split(" ")[1]);
        expect(lines).toEqual(numbered(first, first + lines.length - 1));
        expect(lines.length).toBeLessThan(2500);
      }
    };
    await scrollTo(0, "line 1 of the log");
    await scrollTo(1e6, "line 7000 of the log");

    // What comes later is read on, and a line that was unfinished is not split.
    const readOn = () => page.keyboard.press("ArrowDown").then(async () => (await loadedLines(page)).slice(-2));
    await page.locator("#log-rows").evaluate((pane) => pane.scrollTo(0, 1e6));
    await bench.device.write("half a ");
    await expect.poll(readOn).toEqual(["line 7000 of the log", "half a "]);
    await bench.device.write("line\r\n");
    await expect.poll(readOn).toEqual(["line 7000 of the log", "half a line"]);
    await page.keyboard.press("Home");
    await expect.poll(() => rowsInView(page)).toContain("line 1 of the log");
    expect(bench.device.received()).toHaveLength(0);
  });

  test("a click or Enter on a timeline entry shows its place", async () => {
    const bench = await startWatched();
    await print(bench, numbered(1, 300));
    await bench.agent.call("send", { data: "first\n" });
    await print(bench, numbered(301, 20_000));
    await bench.agent.call("send", { data: "second\n" });
    await print(bench, numbered(20_001, 20_300));
    const page = await openPage(bench.ui.url);
    await page.locator("#timeline li", { hasText: "first" }).click();
    await expect
      .poll(() => aroundCurrent(page))
      .toEqual(["line 300 of the log", "agent first\\n", "line 301 of the log"]);

    await page.keyboard.press("Escape");
    await page.keyboard.press("ArrowUp");
    await page.keyboard.press("Enter");
    await expect
      .poll(() => aroundCurrent(page))
      .toEqual(["line 20000 of the log", "agent second\\n", "line 20001 of the log"]);

    await page.locator("#timeline li", { hasText: "opened" }).click();
    await expect.poll(() => aroundCurrent(page)).toEqual([`opened ${bench.device.path}`, "line 1 of the log"]);
  });

  test("an entry whose output retention has removed is given no false place", async () => {
    const [desk, device] = [startDesk(), startDevice()];
    const [agent, ui] = await Promise.all([desk.client(["--journal-max-bytes", "4194304"]), startUi(desk)]);
    await agent.call("open", { port: device.path });
    const page = await openPage(ui.url);
    await shows(page, "#timeline", "opened");
    await page.keyboard.press("Control+f");
    await print({ device, agent }, [...Array(5000).fill("x".repeat(1000)), "the end"]);
    await page.locator("#timeline li", { hasText: "opened" }).click();
    await shows(page, "#log-note", "has left the journal");
    expect(await page.locator("#log-rows .current").count()).toBe(0);
  });

  test("a closed connection is searched with no server running, by a page that only watches, and its secrets stay masked", async () => {
    const [desk, device] = [startDesk(), startDevice()];
    const agent = await desk.client();
    await agent.call("open", { port: device.path, name: "router" });
    await agent.call("send", { data: "hunter2-xyz\n", secret: true });
    await print({ device, agent }, ["key is hunter2-xyz", ...numbered(1, 500)]);
    await agent.call("close");
    await agent.kill();

    const page = await openPage((await startUi(desk, "--read-only")).url);
    await shows(page, "#welcome", "No server is running");
    await page.getByRole("button", { name: "Search recorded output" }).click();
    await shows(page, "#log-name", "router");
    await page.keyboard.press("Escape");
    await page.locator("#recorded summary").click();
    await page.getByRole("button", { name: "router" }).click();
    await expect.poll(() => rowsInView(page)).toContain("line 500 of the log");
    await search(page, "hunter2", "No matches");
    await search(page, "key is", /^1 of 1$/);
    await shows(page, ".current", /^key is \*{11}\n$/);
  });

  test("a chart has a gap for an unplug and for a silence, and says how old its value is", async () => {
    const bench = await startWatched();
    const page = await openPage(bench.ui.url);
    await page.getByLabel("Time shown").selectOption("600");
    const chart = page.locator("figure", { hasText: "temp" });
    // The readings of a burst share a moment, so that no stall of this machine can add a gap among them.
    const burst = (device, last) => print({ ...bench, device }, ["temp=20", "temp=22", `temp=${last}`]);
    await burst(bench.device, 21);
    bench.device.unplug();
    await shows(page, "#timeline", "unplugged");
    await pause(1000);
    const device = startDevice({ link: bench.device.path });
    await shows(page, "#timeline", "back");
    await burst(device, 23);
    await pause(1500);
    await burst(device, 24);
    await chart.getByText("24", { exact: true }).waitFor();
    await expect.poll(() => strokesOf(chart)).toBe(3);
    await shows(page, "figcaption", /\d+ s ago/);

    // Time passes on the page also when nothing tells it the bench's time.
    await page.getByLabel("Time shown").selectOption("60");
    bench.ui.type("\x03");
    await shows(page, "#notice", "benchwire ui has ended");
    await page.evaluate(() => {
      const { now } = Date;
      Date.now = () => now() + 120_000;
    });
    await shows(page, "figcaption", /[23] min ago/);
    await expect.poll(() => strokesOf(chart)).toBe(0);
  });

  test("a spike among 200,000 readings, and the name of its column, survive a switch of connections", async () => {
    const bench = await startWatched();
    const rows = (count) => Array.from({ length: count }, (_, index) => `${20 + (index % 3)},3.3`);
    await print(bench, ["temp,volts", ...rows(1000), "990,3.3", ...rows(200_000), "25,3.3"]);
    await bench.agent.call("spawn", { command: "cat", name: "other" });
    const page = await openPage(bench.ui.url);
    await recordLabels(page);
    await page.getByLabel("Time shown").selectOption("600");
    const chart = page.locator("figure", { hasText: "temp" });
    for (let visit = 0; visit < 2; visit++) {
      await page.locator("#connections button", { hasText: "board" }).click();
      await expect.poll(() => highestLabel(chart)).toBeGreaterThanOrEqual(500);
      await chart.getByText("25", { exact: true }).waitFor();
      await page.locator("#connections button", { hasText: "other" }).click();
      await chart.waitFor({ state: "detached" });
    }
  });
});
