import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { fileOf } from "../support/config-edits.ts";
import { ESP_WATCHDOG_WARNING, logged, onTheWire, ZEPHYR_ARM } from "../support/crash-dumps.ts";
import { startDevice } from "../support/device.ts";
import { LINUX_MIPS } from "../support/runtime-dumps.ts";

const TICKS = "tick\n".repeat(6);

async function opened() {
  const [server, device] = [await startServer(), startDevice()];
  await server.call("open", { port: device.path });
  /** The reply to a wait during which the device prints `text`, and then goes on to "done". */
  const waitThrough = async (text: string) => {
    await device.write(onTheWire(`${text}${TICKS}done\n`));
    const reply = await server.call("read", { until: "done\n", timeout_ms: 30_000 });
    if (reply.stop === "crash") await server.call("read", { until: "done\n", timeout_ms: 30_000 });
    return reply;
  };
  return { ...server, waitThrough };
}

test("a Zephyr fault keeps its cause and addresses under a shell that redraws its prompt", async () => {
  const { waitThrough } = await opened();
  const wire = logged("\x1b[8D\x1b[J[00:00:01.000,000] <err> os: ", ZEPHYR_ARM).replaceAll("\n", "\nuart:~$ ");
  expect(await waitThrough(`uart:~$ ${wire}`)).toMatchObject({
    stop: "crash",
    crash: {
      reason: "BUS FAULT: Precise data bus error",
      fault_address: "0x50008120",
      backtrace: [{ address: "0x000004d2" }, { address: "0x000012a7" }],
    },
  });
});

test("a report that the firmware survives is an event with its backtrace, and the wait goes on", async () => {
  const { waitThrough } = await opened();
  expect(await waitThrough(ESP_WATCHDOG_WARNING)).toMatchObject({
    stop: "match",
    events: [{ type: "crash", crash: { kind: "watchdog", survived: true, backtrace: { length: 2 } } }],
  });
});

test("an oops that dmesg prints again ends no wait, and is listed once", async () => {
  const { call, waitThrough } = await opened();
  const oops = logged("[   12.000000] ", LINUX_MIPS.replace(/Kernel panic.*\n/, ""));
  expect((await waitThrough(oops)).stop).toBe("crash");
  const again = await waitThrough(`root@gw:/# dmesg\n${oops}`);
  expect([again.stop, again.events]).toEqual(["match", undefined]);
  expect((await call("log", { crashes: true })).crash_count).toBe(1);
});

test("[[crash]] applies to an open port from the next call on, and its groups fill the crash", async () => {
  const server = await opened();
  const usePattern = async (pattern: string) => {
    writeFileSync(fileOf(server), `[[crash]]\npattern = '${pattern}'\n`);
    await server.call("status");
  };
  const line = "[12:00:00.123] FATAL: pump stalled at 0x1100 from 1235, 0x10 in pump.c:9\n";
  expect((await server.waitThrough(line)).stop).toBe("match");

  await usePattern(
    String.raw`^FATAL: (?<reason>.*) at (?<pc>\w+) from (?P<lr>\w+), (?<address>\w+) in (?<file>.*):(?<line>\d+)$`,
  );
  expect((await server.waitThrough(line)).crash).toMatchObject({
    reason: "pump stalled",
    fault_address: "0x10",
    backtrace: [{ file: "pump.c", line: 9 }, { address: "0x1100" }, { address: "0x1235" }],
  });

  await usePattern("<err> app: died");
  expect((await server.waitThrough(line)).stop).toBe("match");
  expect((await server.waitThrough("<err> app: died\npc=0x1100 CFSR=0x2000000\n")).crash).toMatchObject({
    reason: "app: died: division by zero (DIVBYZERO)",
    backtrace: [{ address: "0x00001100" }],
  });
});

test.each([
  ["(?=FATAL)", "not a valid RE2 regex"],
  ["FATAL (?<why>.*)", "The names are reason, pc"],
  ["(FATAL)?", "matches an empty line"],
  [String.raw`FATAL\npc=.*`, "within one line"],
])("the [[crash]] pattern %s is refused with its line", async (pattern, words) => {
  const server = await startServer();
  writeFileSync(fileOf(server), `[[crash]]\npattern = '${pattern}'\n`);
  const { message } = await server.refused("open", { port: startDevice().path });
  expect(message).toContain("line 2");
  expect(message).toContain(words);
});
