import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { launchBrowser } from "../support/chromium.ts";
import { startDesk } from "../support/command-line.ts";
import { bugsToml, lineOf, STM32 } from "../support/debug.ts";
import { BOOT, helpersOf, PATIENT } from "../support/debug-bench.ts";
import { projectWith } from "../support/guarded.ts";
import { openPage, shows, startUi } from "../support/page.ts";
import { requireRig } from "../support/rigs.ts";

const button = (page, name: string) => page.getByRole("button", { name, exact: true });

async function startBench(project: string) {
  const desk = startDesk({ project });
  const [agent, ui] = await Promise.all([desk.client(), startUi(desk)]);
  return { desk, agent: helpersOf(agent), ui };
}

describe.skipIf(!requireRig("chromium") || !requireRig("qemu") || !requireRig("probe"))(
  "the agent's work on the page",
  () => {
    let browser: Awaited<ReturnType<typeof launchBrowser>>;
    beforeAll(async () => {
      browser = await launchBrowser();
    });
    afterAll(() => browser.close());

    test("a halted board shows where it stands and resumes, and a faulted one resets", async () => {
      const { agent, ui } = await startBench(projectWith(bugsToml()));
      await agent.call("flash", { port: STM32, ...BOOT });
      await agent.debug({ break: ["scale"], hold: true });
      const page = await openPage(browser, ui.url);
      await shows(
        page,
        "#stops .source [aria-current]",
        `${lineOf("int scaled =")}int scaled = raw * gain;`.replace("int", "  int"),
      );
      const frames = await page.locator("#stops li > code").allInnerTexts();
      expect(frames.map((frame) => frame.split(" ")[0])).toEqual(["scale", "heartbeat", "main"]);
      await shows(page, "#jobs .done", "Flashed, and it booted.");
      await button(page, "Resume").dblclick();
      await shows(page, "#timeline", "The user resumed the core.");
      const { halted, events } = await agent.call("read", { from: "now", until: ["beat"], ...PATIENT });
      expect({ halted, events }).toMatchObject({ halted: undefined, events: [{ type: "intervention", by: "web" }] });
      await agent.expectRunning();

      expect((await agent.press("b", "never printed")).stop).toBe("crash");
      await shows(page, "#stops .faulted", "HardFault");
      await shows(page, "#stops .source [aria-current]", "gain = REG(0x60000000);");
      expect(await button(page, "Resume").count()).toBe(0);
      await button(page, "Reset").click();
      await page.locator("#stops article").waitFor({ state: "detached" });
      await agent.expectRunning();
    });
  },
);
