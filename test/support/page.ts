import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { launchBrowser } from "./chromium.ts";
import { startDesk } from "./command-line.ts";
import { startDevice } from "./device.ts";
import { guardToml, projectWith } from "./guarded.ts";

/** Runs `benchwire ui` in a person's terminal, and gives the address that it prints. */
export async function startUi(desk, ...args) {
  const ui = desk.terminal("ui", ...args);
  await ui.sees("Ctrl-C ends the page.");
  return { ...ui, url: /http:\S+/.exec(ui.text())[0] };
}

/** A plain stdio server with the port "board" open, whose far end the test plays, and the page's server. */
export async function startWatched({ guarded = false, project = undefined } = {}) {
  const device = startDevice();
  const desk = startDesk({ project: guarded ? projectWith(guardToml(device.path)) : project });
  const [agent, ui] = await Promise.all([desk.client(), startUi(desk)]);
  await agent.call("open", { port: device.path, name: "board" });
  return { desk, device, agent, ui };
}

/** An error, a breach of the page's policy or a request to another address fails the test. */
async function openPage(browser, url, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 860 }, ...options });
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => request.url().startsWith(new URL(".", url).href) || problems.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(problems).toEqual([]);
  });
  await page.goto(url);
  return page;
}

/** Runs Chromium for the enclosing `describe`, and gives a function that opens a page in it. */
export function useBrowser() {
  let browser: Awaited<ReturnType<typeof launchBrowser>>;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser.close());
  return (url, options = {}) => openPage(browser, url, options);
}

/** Resolves once an element of `selector` shows `text`. */
export const shows = (page, selector, text) => page.locator(selector, { hasText: text }).first().waitFor();
