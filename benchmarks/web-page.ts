import { once } from "node:events";
import { writeSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ReadStream } from "node:tty";
import type { Page } from "playwright-core";
import { launchBrowser } from "../test/support/chromium.ts";
import { tempDir } from "../test/support/scratch.ts";
import { firmwareLog, LAST_LINE, openPty, type Pty } from "./devices.ts";
import { atMost, elapsedMs, type Row } from "./measure.ts";
import { startBenchwire } from "./servers.ts";
import { receive } from "./volume.ts";

const BYTES_PER_MS = 1000;
const FLOOD_MS = 30_000;

const percentile95 = (values: number[]): number => [...values].sort((a, b) => a - b)[Math.floor(values.length * 0.95)];

const sample = (index: number): string =>
  `{"temp":${(25 + Math.sin(index / 9000)).toFixed(2)},"fan":${index % 100},"rpm":${1000 + (index % 77)},"v":3.3,"i":${index % 13}}\r\n`;

const isShown = (text: string) => document.querySelector("#terminal")?.textContent?.includes(text);

/** The page takes keys only if its address was printed to a terminal. */
async function startUi(project: string): Promise<{ url: string; stop(): void }> {
  const executable = resolve(process.env.BENCHWIRE_DIST ?? "dist", "benchwire.js");
  const options = { cwd: project, env: { XDG_STATE_HOME: join(project, ".home") } };
  const ui = createRequire(import.meta.url)("node-pty").spawn(process.execPath, [executable, "ui"], options);
  const url = await new Promise<string>((printed) => ui.onData((text: string) => printed(text.split(/\s/)[0])));
  return { url, stop: () => ui.kill() };
}

/** Starts to time the page's frames. Returns the function that gives their lengths in milliseconds. */
async function timeFrames(page: Page): Promise<() => Promise<number[]>> {
  await page.evaluate(
    "times = []; (function tick() { times.push(performance.now()); requestAnimationFrame(tick); })()",
  );
  return () => page.evaluate<number[]>("times.slice(1).map((time, index) => time - times[index])");
}

async function print({ master }: Pty, text: string): Promise<void> {
  for (let at = 0; at < text.length; await sleep(1)) {
    try {
      while (at < text.length) at += writeSync(master, text.slice(at));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EAGAIN") throw error;
    }
  }
}

async function flood(port: Pty): Promise<void> {
  const began = performance.now();
  for (let [sent, index] = [0, 0]; sent < FLOOD_MS * BYTES_PER_MS; await sleep(5)) {
    let text = "";
    while (sent + text.length < (performance.now() - began) * BYTES_PER_MS) text += sample(index++);
    await print(port, text);
    sent += text.length;
  }
}

/** A person types into Chromium while a device prints five charted fields at 1 MB/s. */
export async function webPage(): Promise<Row[]> {
  const [port, project] = [openPty(), tempDir()];
  const server = await startBenchwire([], project);
  await server.call("open", { port: port.path });
  const [ui, browser] = await Promise.all([startUi(project), launchBrowser()]);
  const page = await browser.newPage({ viewport: { width: 1440, height: 860 } });
  await page.goto(ui.url);
  await page.locator("#terminal").click();
  const frameTimes = await timeFrames(page);

  const wire = new ReadStream(port.master);
  const keyMs: number[] = [];
  let flooding = true;
  const flooded = flood(port).then(() => (flooding = false));
  for (; flooding; await sleep(200))
    keyMs.push(await elapsedMs(() => Promise.all([once(wire, "data"), page.keyboard.press("a")])));
  await flooded;
  await print(port, `${LAST_LINE}\r\n`);
  const behindMs = await elapsedMs(() => page.waitForFunction(isShown, LAST_LINE));
  const frameMs = await frameTimes();
  const skipped = await page.locator("#skipped").textContent();

  await Promise.all([browser.close(), server.close()]);
  ui.stop();
  wire.destroy();
  return [
    atMost("Web page at 1 MB/s: frame, 95th percentile", percentile95(frameMs), 100, "ms"),
    atMost("Web page at 1 MB/s: key to wire, 95th", percentile95(keyMs), 100, "ms"),
    atMost("Web page at 1 MB/s: behind the device", behindMs, 1000, "ms"),
    { what: "Web page at 1 MB/s: output skipped", measured: skipped || "none", target: "none", met: !skipped },
  ];
}

/** A person searches a closed connection's journal of 1 GiB, and steps through its matches, while another types in a second tab. */
export async function webSearch(): Promise<Row[]> {
  const [recorded, port, project, file] = [openPty(), openPty(), tempDir(), firmwareLog(1024 ** 3)];
  const server = await startBenchwire([], project);
  await server.call("open", { port: recorded.path, name: "large" });
  await receive(server, recorded, file);
  await server.call("close");
  await server.call("open", { port: port.path });
  const [ui, browser] = await Promise.all([startUi(project), launchBrowser()]);
  const [page, other] = [await browser.newPage({ viewport: { width: 1440, height: 860 } }), await browser.newPage()];
  await Promise.all([page.goto(ui.url), other.goto(ui.url)]);
  await other.locator("#terminal").click();
  await page.locator("#recorded summary").click();
  await page.getByRole("button", { name: "large" }).click();
  const field = page.getByLabel("Search all output");
  const shows = (selector: string, pattern: string) =>
    page.waitForFunction(
      ([where, what]) => new RegExp(what).test(document.querySelector(where)?.textContent ?? ""),
      [selector, pattern],
      { timeout: 500_000 },
    );
  const errors = Math.floor(file.lines / 10_000);
  const showsError = (number: number) => shows(".current", `^E .${(errors - number) * 10_000 - 1}. `);

  // Every line matches the first search, which the second cancels.
  await field.fill("heap");
  await shows("#search-count", "%");
  const frameTimes = await timeFrames(page);
  const beganMs = performance.now();
  const firstMs = await elapsedMs(() => field.fill("timeout").then(() => showsError(0)));
  let searchMs: number | undefined;
  const searched = shows("#search-count", ` of ${errors.toLocaleString("en")}$`).then(() => {
    searchMs = performance.now() - beganMs;
  });
  const wire = new ReadStream(port.master);
  const [stepMs, keyMs]: number[][] = [[], []];
  do {
    stepMs.push(await elapsedMs(() => page.keyboard.press("Enter").then(() => showsError(stepMs.length + 1))));
    keyMs.push(await elapsedMs(() => Promise.all([once(wire, "data"), other.keyboard.press("a")])));
  } while (searchMs === undefined);
  await searched;
  const frameMs = await frameTimes();

  await Promise.all([browser.close(), server.close()]);
  ui.stop();
  wire.destroy();
  return [
    atMost("Web search of 1 GiB: first match", firstMs, 1000, "ms"),
    atMost("Web search of 1 GiB: frame, 95th percentile", percentile95(frameMs), 100, "ms"),
    atMost("Web search of 1 GiB: next match, 95th", percentile95(stepMs), 500, "ms"),
    atMost("Web search of 1 GiB: key to wire, 95th", percentile95(keyMs), 100, "ms"),
    atMost("Web search of 1 GiB: all matches counted", searchMs / 1000, 30, "s"),
  ];
}
