import { utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { startDesk } from "../support/command-line.ts";
import { buildFirmware, onTheWire, riscvPanic } from "../support/crash-dumps.ts";
import { bugsToml, lineOf, STM32 } from "../support/debug.ts";
import { BOOT, helpersOf, PATIENT } from "../support/debug-bench.ts";
import { startDevice } from "../support/device.ts";
import { projectWith } from "../support/guarded.ts";
import { flakyHistory } from "../support/history.ts";
import { shows, startUi, startWatched, useBrowser } from "../support/page.ts";
import { requireRig } from "../support/rigs.ts";
import { withFirmware } from "../support/stand-ins.ts";
import { unityOutput } from "../support/unity.ts";

const MARKUP = "<img src=x><b>bold</b>";

const button = (page, name: string) => page.getByRole("button", { name, exact: true });
const noStop = (page) => page.locator("#stops article").waitFor({ state: "detached" });

/** Asks for what the page has no button for. Gives the note that comes back, or the code that closes the socket. */
function recoverUnasked(page, action: string) {
  return page.evaluate((action) => {
    const socket = new WebSocket(new URL("servers", location.href.replace("http", "ws")));
    return new Promise((resolve) => {
      socket.onclose = ({ code }) => resolve(code);
      socket.onmessage = ({ data }) => {
        const { server, overview, note } = JSON.parse(data);
        const { connection, at } = overview?.stops[0] ?? {};
        if (connection) socket.send(JSON.stringify({ server, connection, at, action }));
        if (note !== undefined) resolve(note);
      };
    });
  }, action);
}

async function startBench(project: string) {
  const desk = startDesk({ project });
  const [agent, ui] = await Promise.all([desk.client(), startUi(desk)]);
  return { desk, agent: helpersOf(agent), ui };
}

describe.runIf(["chromium", "qemu", "probe", "git"].every((rig) => requireRig(rig)))(
  "the agent's work on the page",
  () => {
    const openPage = useBrowser();

    test("a halted board shows where it stands and resumes, and a faulted one resets", async () => {
      const { agent, ui } = await startBench(projectWith(bugsToml()));
      await agent.call("flash", { port: STM32, ...BOOT });
      await agent.debug({ break: ["scale"], hold: true });
      const page = await openPage(ui.url);
      await shows(page, "#stops [aria-current] code", "int scaled = raw * gain;");
      await shows(page, "#stops [aria-current] span", String(lineOf("int scaled =")));
      const frames = await page.locator("#stops li > code").allInnerTexts();
      expect(frames.map((frame) => frame.split(" ")[0])).toEqual(["scale", "heartbeat", "main"]);
      await shows(page, "#jobs .done", "Flashed, and it booted.");
      await shows(page, "#heading .state", "halted");
      await button(page, "Resume").dblclick();
      await shows(page, "#timeline", "The user resumed the core.");
      const { halted, events } = await agent.call("read", { from: "now", until: ["beat"], ...PATIENT });
      expect({ halted, events }).toMatchObject({ halted: undefined, events: [{ type: "intervention", by: "web" }] });
      await agent.expectRunning();

      expect((await agent.press("b", "never printed")).stop).toBe("crash");
      await shows(page, "#stops .faulted", "HardFault");
      await shows(page, "#stops [aria-current]", "gain = REG(0x60000000);");
      await expect.poll(() => button(page, "Resume").count()).toBe(0);
      await button(page, "Reset").click();
      await noStop(page);
      await agent.expectRunning();
    });

    test("a guard judges a resume, and a page that only watches has none", async () => {
      const guard = `[[guard]]\nport = "${STM32}"\napproval = "token"\npermit = ["flash"]\n`;
      const { desk, agent, ui } = await startBench(projectWith(bugsToml(guard)));
      await agent.call("flash", { port: STM32, ...BOOT });
      const { connection } = await agent.debug({ hold: true, token: (await agent.debug({ hold: true })).token });
      const isHalted = async () => (await agent.call("read", { timeout_ms: 0 })).halted === true;

      const watcher = await openPage((await startUi(desk, "--read-only")).url);
      await shows(watcher, "#stops", `${connection} is halted`);
      expect(await watcher.locator("#stops button").count()).toBe(0);
      expect(await recoverUnasked(watcher, "resume")).toBe(1008);

      const page = await openPage(ui.url);
      // The card is replaced when its source is known, and a click at that moment is ignored.
      await page.locator("#stops .source").waitFor();
      await button(page, "Resume").click();
      await shows(page, "#approvals", "resume the halted core");
      await button(page, "Decline").click();
      await shows(page, "#notice", "was not approved");
      await page.locator("#approvals article").waitFor({ state: "detached" });
      expect(await isHalted()).toBe(true);
      await button(page, "Resume").click();
      await button(page, "Approve").click();
      await noStop(page);
      await expect.poll(isHalted).toBe(false);
      await agent.expectRunning();
    });

    test.runIf(requireRig("cross-compilers"))(
      "a printed crash has its source unless that was edited, and a read-only server no reset",
      async () => {
        const project = withFirmware({ elf: "riscv.elf" });
        const firmware = buildFirmware("riscv", project);
        const [desk, device] = [startDesk({ project }), startDevice()];
        const [agent, ui] = await Promise.all([desk.client(["--read-only"]), startUi(desk)]);
        await agent.call("open", { port: device.path, name: "board" });
        await device.write(onTheWire(riscvPanic(firmware, { backtrace: true })));
        const page = await openPage(ui.url);
        await shows(page, "#stops", "board has crashed");
        await shows(page, "#stops [aria-current] span", String(firmware.backtrace[0].line));
        expect(await page.locator("#stops button").count()).toBe(0);
        expect(await recoverUnasked(page, "reset")).toBe("No reset: This server does not reset board.");

        const later = new Date(Date.now() + 60_000);
        utimesSync(join(project, "main.c"), later, later);
        await page.reload();
        await shows(page, "#stops .warning", /^main\.c has changed since this firmware was built/);
        expect(await page.locator("#stops .source").count()).toBe(0);
      },
    );

    test("a failed build shows its errors as text, and a bisect its commit", async () => {
      const { root, commits, write, git } = flakyHistory(2, 2, "EVERY 1");
      const { agent, ui } = await startBench(root);
      write({ "options.h": `#error ${MARKUP}\n` });
      await agent.call("build");
      const page = await openPage(ui.url);
      await shows(page, "#jobs .failed", "The build failed with 1 error.");
      await shows(page, "#jobs .failed li", `options.h:1 #error ${MARKUP}`);
      expect(await page.locator("#work :is(img, b)").count()).toBe(0);

      git("checkout", "options.h");
      const boots = { port: "qemu://mps2-an385", until: "ready", fail_on: "timeout", settle_ms: 0, ...PATIENT };
      const { job } = await agent.call("test", { ...boots, good: commits[0], times: 1, wait_ms: 0 });
      await shows(page, "#jobs > :first-child", `The first bad commit is ${commits[2].slice(0, 7)}, “Change 2”`);
      expect((await agent.call("job", { job })).first_bad.commit).toBe(commits[2]);
      await page.locator("#jobs summary").first().press("Enter");
      await shows(page, "#jobs .good", `${commits[1].slice(0, 7)} 0 of 1 run failed`);
    });

    test("a running bisect names the commit that it tries", async () => {
      const { root, commits, write } = flakyHistory(2, 2, "EVERY 1");
      const build = ["sh", "-c", "echo compiling; sleep 600"];
      write({ "benchwire.toml": `[firmware]\nbuild = ${JSON.stringify(build)}\nelf = "build/app.elf"\n` });
      const { agent, ui } = await startBench(root);
      const { job } = await agent.call("test", { port: "qemu://mps2-an385", good: commits[0], wait_ms: 0 });
      const page = await openPage(ui.url);
      await shows(page, "#jobs .running .status", `${commits[2].slice(0, 7)}: compiling`);
      await page.getByRole("progressbar", { name: "bisect" }).waitFor();
      await agent.call("job", { job, cancel: true });
      await shows(page, "#jobs .cancelled", "bisect");
    });

    test("a test shows its progress and its failures, and a transfer its progress and its end", async () => {
      const { desk, device, agent, ui } = await startWatched();
      const run = { flash: false, command: "go", settle_ms: 0, wait_ms: 0, timeout_ms: 100_000 };
      await agent.call("test", run);
      await device.sees("go");
      const [results, totals] = unityOutput(3, [1]).replace("Expected", MARKUP).split("\r\n\r\n");
      await device.write(`${results}\r\n`);
      const page = await openPage(ui.url);
      await shows(page, "#jobs .running", "3 tests");
      await device.write(`\r\n${totals}`);
      await shows(page, "#jobs .failed", "2 passed, 1 failed.");
      await shows(page, "#jobs .failed li", `test_case_1 test/test_main.c:11 ${MARKUP} 1 Was 0`);

      writeFileSync(join(desk.project, "image.bin"), Buffer.alloc(512, "x"));
      const transfer = { direction: "send", path: "image.bin", method: "xmodem", command: "rx", timeout_ms: 100_000 };
      const { job } = await agent.call("transfer", { ...transfer, wait_ms: 0 });
      await device.sees("rx");
      await device.write("C");
      await device.sees("\x01\x01\xfe");
      await device.write("\x06");
      await shows(page, "#jobs .running", "128 of 512 bytes");
      expect(await page.locator("#jobs progress").getAttribute("value")).toBe("0.25");
      await agent.call("job", { job, cancel: true });
      await shows(page, "#jobs .cancelled", "send image.bin");
      await agent.refused("transfer", { ...transfer, path: "absent.bin" });
      await shows(page, "#jobs .failed .status", "absent.bin");
    });
  },
);
