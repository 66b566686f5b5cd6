import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { portInfoOf } from "../../../src/devices/discovery.ts";
import { RESET_STYLES, resetBoard, resetStyleOf, vanishesOnReset } from "../../../src/devices/reset.ts";
import { SEQUENCES } from "../../../src/devices/reset-sequences.ts";

const settings = { baud: 9600, data_bits: 8, parity: "none", stop_bits: 1, flow_control: "none" } as const;
const platform = process.platform;
const gone = Object.assign(new Error("gone"), { code: "disconnected" });

beforeEach(() => {
  Object.defineProperty(process, "platform", { value: "linux" });
});
afterEach(() => {
  Object.defineProperty(process, "platform", { value: platform });
  vi.useRealTimers();
});

/** Runs a reset on a port that records each state as DTR and RTS, and each pause in milliseconds. */
async function record(style, mode, { from = "11", before = (_trace: string[], _cancel: () => void) => {} } = {}) {
  vi.useFakeTimers();
  const trace: string[] = [];
  const cancel = new AbortController();
  let last = Date.now();
  const note = (entry?: string) => {
    if (Date.now() > last) trace.push(`${Date.now() - last}ms`);
    last = Date.now();
    if (entry) trace.push(entry);
  };
  const lines = {
    levels: { dtr: from[0] === "1", rts: from[1] === "1" },
    async set(levels) {
      before(trace, () => cancel.abort(new Error("cancelled")));
      lines.levels = { ...lines.levels, ...levels };
      note(`${+lines.levels.dtr}${+lines.levels.rts}`);
    },
    setBreak: async () => note("BREAK"),
  };
  const transport = { lines, configure: async ({ baud }) => note(`baud=${baud}`) };
  const whileHeld = async () => note("mark");
  const outcome = resetBoard(transport, { style, mode, settings, signal: cancel.signal, whileHeld }).catch((e) => e);
  await vi.runAllTimersAsync();
  const error = await outcome;
  note();
  return { trace: trace.join(" "), error };
}

const everyReset = RESET_STYLES.flatMap((style) =>
  ["run", "bootloader"].filter((mode) => SEQUENCES[style][mode]).map((mode) => [style, mode]),
);

test.each([
  ["generic", "run", "01 100ms mark 11"],
  ["generic", "bootloader", "01 100ms mark 10 50ms 00"],
  ["esp_classic", "run", "01 100ms mark 00"],
  ["esp_classic", "bootloader", "01 100ms mark 10 50ms 00"],
  ["cp2102c", "run", "01 100ms mark 11 100ms 10"],
  ["cp2102c", "bootloader", "01 100ms mark 10 50ms"],
  ["usb_jtag", "run", "10 00 mark 01 100ms 00"],
  ["usb_jtag", "bootloader", "10 00 100ms 10 100ms 11 mark 01 100ms 00"],
  ["usb_otg", "run", "01 200ms mark 00 200ms 10 11"],
  ["usb_otg", "bootloader", "01 100ms 11 mark 10 50ms 00"],
  ["arduino", "run", "10 00 250ms mark 10 11"],
  ["touch_1200", "bootloader", "mark baud=1200 01 500ms baud=9600 11"],
])("%s, %s: %s", async (style, mode, trace) => {
  expect(await record(style, mode)).toEqual({ trace, error: undefined });
});

test.each([
  ["generic", "bootloader", "01 100ms mark 11 10 50ms 00"],
  ["cp2102c", "run", "01 100ms mark 11 100ms 10 00"],
])("on Windows %s, %s moves one line at a time", async (style, mode, trace) => {
  Object.defineProperty(process, "platform", { value: "win32" });
  expect((await record(style, mode, { from: "00" })).trace).toBe(trace);
});

test("the touch gives DTR an edge to fall from", async () => {
  const { trace } = await record("touch_1200", "bootloader", { from: "00" });
  expect(trace).toBe("10 mark baud=1200 00 500ms baud=9600");
});

describe.each(everyReset)("%s, %s", (style, mode) => {
  test.each(["cancel", "failure"])("a %s at any line change restores the port without another reset", async (kind) => {
    const states = (trace: string) => trace.split(" ").filter((entry) => /^[01]{2}$/.test(entry));
    for (const from of ["11", "10", "00"]) {
      const changes = states((await record(style, mode, { from })).trace).length;
      for (let at = 0; at < changes - 1; at++) {
        let calls = 0;
        const before = (_, cancel) => {
          if (calls++ !== at) return;
          if (kind === "failure") throw new Error("refused");
          cancel();
        };
        const { trace, error } = await record(style, mode, { from, before });
        // A cancel within the last step comes too late to matter.
        if (!error && kind === "cancel" && at === changes - 2) continue;
        expect(error.message).toBe(kind === "cancel" ? "cancelled" : "refused");
        expect(states(trace).at(-1) ?? from).toBe(from);
        expect(states(trace).slice(at + 1 + (kind === "cancel" ? 1 : 0))).not.toContain("01");
        expect(trace.match(/baud=\d+/g)?.at(-1) ?? "baud=9600").toBe("baud=9600");
      }
    }
  });

  test("a port that leaves once reset is asked for is success only where that is expected", async () => {
    const before = (trace) => {
      if (trace.includes("01") || trace.includes("mark")) throw gone;
    };
    const { trace, error } = await record(style, mode, { before });
    expect(error).toBe(vanishesOnReset(style) ? undefined : gone);
    expect(trace.match(/mark/g)).toHaveLength(1);
  });
});

test("a refusal is the board leaving only after its lines have been seen to work", async () => {
  const refusal = Object.assign(new Error("refused"), { code: "unsupported" });
  const refuseAfter = (entry) => (trace) => {
    if (trace.includes(entry)) throw refusal;
  };
  expect((await record("usb_jtag", "run", { before: refuseAfter("01") })).error).toBeUndefined();
  expect((await record("usb_jtag", "run", { from: "00", before: refuseAfter("mark") })).error).toBe(refusal);
});

test("a port that was gone before anything was asked of it is a failure", async () => {
  const before = () => {
    throw gone;
  };
  expect(await record("usb_jtag", "run", { before })).toEqual({ trace: "", error: gone });
});

test("what cannot be done is refused before any line moves, with another way", async () => {
  const refusal = { code: "unsupported", hint: expect.stringContaining('mode "none"') };
  expect(await record("touch_1200", "run")).toMatchObject({ trace: "", error: refusal });
  const request = { style: "touch_1200", mode: "bootloader", settings, whileHeld: vi.fn() };
  await expect(resetBoard({}, request)).rejects.toMatchObject(refusal);
  await expect(resetBoard({ lines: {} }, request)).rejects.toMatchObject(refusal);
  expect(request.whileHeld).not.toHaveBeenCalled();
});

test.each([
  [0x303a, 0x1001, "usb_jtag"],
  [0x303a, 0x0002, "usb_otg"],
  [0x10c4, 0xea64, "cp2102c"],
  [0x1a86, 0x7523, "generic"],
  [0x2341, 0x0043, "arduino"],
  [0x2a03, 0x8036, "touch_1200"],
  [0x2e8a, 0x000a, "touch_1200"],
  [0x2e8a, 0x000c, undefined],
  [0x1234, 0x5678, "generic"],
])("USB %i:%i is reset as %s", (vid, pid, style) => {
  expect(resetStyleOf(portInfoOf({ port: "p", transport: "usb", vid, pid }))).toBe(style);
});
