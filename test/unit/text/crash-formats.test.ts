import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { CrashDetector } from "../../../src/crash/detector.ts";
import * as dumps from "../../support/crash-dumps.ts";

const { NO_ELF, hex, logged, riscvPanic, xtensaAbort, xtensaPanic, esp8266Crash } = dumps;
const XTENSA_FRAMES = [NO_ELF.fault, ...NO_ELF.calls].map((address) => ({ address: hex(address) }));
const PC = { address: hex(NO_ELF.fault) };
const RA = { address: hex(NO_ELF.returns[0]), role: "link" };
const RETURNS = NO_ELF.returns.map((address) => ({ address: hex(address), role: "return" }));
const ABORT = "\nabort() was called at PC 0x42001d00 on core 0";
const ERROR_CHECK = `failed: esp_err_t 0x103 (ESP_ERR_INVALID_STATE) at 0x42001e00
file: "./main/net.c" line 41
func: start_wifi
expression: esp_wifi_start()
`;
const STAMP = "[   12.345678] ";
const ZEPHYR_LOG = "[00:00:05.373,000] <err> os: ";
const ZEPHYR_ARM = {
  kind: "panic",
  reason: "BUS FAULT: Precise data bus error",
  frames: [{ address: "0x000004d2" }, { address: "0x000012a7", role: "link" }],
  task: "sensor",
  fault_address: "0x50008120",
};
const LINUX_X86 = {
  kind: "oops",
  reason: "BUG: kernel NULL pointer dereference, address: 0000000000000008",
  frames: [
    { function: "fan_probe", offset: "0x15", module: "fan" },
    { function: "do_one_initcall", offset: "0x58", role: "return" },
    { function: "do_init_module", offset: "0x60" },
  ],
  task: "insmod",
  core: 1,
  fault_address: "0x0000000000000008",
};

const CASES: Record<string, [string, object]> = {
  "Xtensa panic": [
    xtensaPanic(),
    {
      kind: "panic",
      reason: "StoreProhibited",
      frames: XTENSA_FRAMES,
      core: 1,
      fault_address: "0x00000010",
      elf_sha256: "5d41c0ffe",
    },
  ],
  "Xtensa backtrace with no spaces, corrupted": [
    "Guru Meditation Error: Core 0 panic'ed (IllegalInstruction)\nBacktrace:0x400d1000:0x3ffb00000x400d2000:0x3ffb0020 |<-CORRUPTED\n",
    { frames: [{ address: "0x400d1000" }, { address: "0x400d2000" }], backtrace_corrupted: true },
  ],
  "interrupt watchdog, with both cores": [
    xtensaPanic(NO_ELF, "(Interrupt wdt timeout on CPU1). ").replace(
      "\nELF",
      "Core  0 register dump:\nPC      : 0x40080000\nBacktrace: 0x40080000:0x3ffb0000\nELF",
    ),
    { kind: "watchdog", reason: "Interrupt wdt timeout on CPU1", frames: XTENSA_FRAMES, core: 1 },
  ],
  "stack canary": [
    xtensaPanic(
      NO_ELF,
      "(Unhandled debug exception).\nDebug exception reason: Stack canary watchpoint triggered (ui) ",
    ),
    { kind: "stack_overflow", task: "ui" },
  ],
  "RISC-V panic": [
    riscvPanic(),
    {
      kind: "panic",
      reason: "Store access fault",
      frames: [PC, RA],
      stack_words: [hex(NO_ELF.functionPointer), hex(NO_ELF.returns[1]), "0x40000000"],
      fault_address: "0x00000010",
    },
  ],
  "RISC-V backtrace": [riscvPanic(NO_ELF, { backtrace: true }), { frames: [PC, ...RETURNS] }],
  "RISC-V abort": [
    riscvPanic(NO_ELF, { heading: ABORT.trim() }),
    { kind: "abort", frames: [PC, RA, { address: "0x42001d00" }] },
  ],
  "RISC-V assert": [
    riscvPanic(NO_ELF, { heading: "assert failed: void Fan::set(int) fan.cpp:12 (duty <= 100)" }),
    { kind: "assert", frames: [PC, RA, { function: "void Fan::set(int)", file: "fan.cpp", line: 12 }] },
  ],
  "RISC-V stack guard": [
    riscvPanic(NO_ELF, {
      heading: `Guru Meditation Error: Core  0 panic'ed (Stack protection fault). \n\nDetected in task "main" at 0x42001a10`,
    }),
    { kind: "stack_overflow", task: "main" },
  ],
  "silent assert": [xtensaAbort("assert failed: 0x400d1f00"), { kind: "assert" }],
  "newlib assert": [
    xtensaAbort(`assertion "n > 0" failed: file "main.c", line 9, function: f${ABORT}`),
    { kind: "assert", reason: 'assertion "n > 0" failed: file "main.c", line 9, function: f' },
  ],
  ESP_ERROR_CHECK: [
    xtensaAbort(`ESP_ERROR_CHECK ${ERROR_CHECK}${ABORT}`),
    { kind: "abort", reason: "ESP_ERROR_CHECK failed: esp_err_t 0x103 (ESP_ERR_INVALID_STATE): esp_wifi_start()" },
  ],
  "heap corruption": [
    xtensaAbort("CORRUPT HEAP: Bad tail at 0x3ffb8a10\n\nassert failed: multi_heap_free heap.c:276 (head != NULL)"),
    { kind: "heap_corruption", reason: "CORRUPT HEAP: Bad tail at 0x3ffb8a10", frames: XTENSA_FRAMES },
  ],
  "FreeRTOS stack overflow": [
    xtensaAbort("***ERROR*** A stack overflow in task Tmr Svc has been detected."),
    { kind: "stack_overflow", task: "Tmr Svc" },
  ],
  "stack smashing": [xtensaAbort(`Stack smashing protect failure!\n${ABORT}`), { kind: "stack_overflow" }],
  "fatal task watchdog": [
    dumps.ESP_WATCHDOG_FATAL,
    { kind: "watchdog", reason: "Task watchdog not reset in time by IDLE0 (CPU 0)", frames: XTENSA_FRAMES },
  ],
  brownout: ["E BOD: Brownout detector was triggered\n", { kind: "brownout", frames: [] }],
  "ESP8266 exception": [
    esp8266Crash({ ...NO_ELF, returns: [0x40201234, 0x40100f00] }),
    {
      kind: "panic",
      reason: "Exception 29 (StoreProhibited)",
      frames: [PC],
      stack_words: ["0x40201234", "0x40100f00"],
      fault_address: "0x00000010",
    },
  ],
  "ESP8266 exception, told by the SDK first": [
    `Fatal exception 29(StoreProhibitedCause):\nepc1=0x42001a10, epc2=0x00000000, epc3=0x00000000\n\n${esp8266Crash()}`,
    { reason: "Exception 29 (StoreProhibited)", frames: [PC] },
  ],
  "ESP8266 watchdog": [
    esp8266Crash(NO_ELF, "Soft WDT reset\n\nException (4):\nepc1=0x42001a10 epc2=0x00000000"),
    { kind: "watchdog", frames: [PC] },
  ],
  "ESP8266 assert": [
    `User exception (panic/abort/assert)\n${esp8266Crash(NO_ELF, "Panic fan.ino:7 void loop(): Assertion 'ok' failed.")}`,
    { kind: "assert", frames: [{ function: "void loop()", file: "fan.ino", line: 7 }] },
  ],
  "ESP8266 abort": [esp8266Crash(NO_ELF, "Abort called"), { kind: "abort" }],
  "Zephyr on Arm": [logged(ZEPHYR_LOG, dumps.ZEPHYR_ARM), ZEPHYR_ARM],
  "Zephyr, minimal log": [logged("E: ", dumps.ZEPHYR_ARM), ZEPHYR_ARM],
  "Zephyr, no log": [dumps.ZEPHYR_ARM, ZEPHYR_ARM],
  "Zephyr on RISC-V": [
    logged(ZEPHYR_LOG, dumps.zephyrRiscv()),
    { reason: "Store/AMO access fault", frames: [PC, ...RETURNS], fault_address: "0x10" },
  ],
  "Zephyr assert": [
    `ASSERTION FAIL [n > 0] @ src/main.c:33\n\tno samples\nE: r0/a1:  0x00000004\nE: >>> ZEPHYR FATAL ERROR 4: Kernel panic on CPU 0\nE: Halting system\n`,
    {
      kind: "assert",
      reason: "ASSERTION FAIL [n > 0] @ src/main.c:33: no samples",
      frames: [{ file: "src/main.c", line: 33 }],
    },
  ],
  "Zephyr stack overflow": [">>> ZEPHYR FATAL ERROR 2: Stack overflow on CPU 0\n", { kind: "stack_overflow" }],
  "Linux on x86": [logged(STAMP, dumps.LINUX_X86), LINUX_X86],
  "Linux with no times": [dumps.LINUX_X86, LINUX_X86],
  "Linux with callers": [logged("[   12.345678][  T212] ", dumps.LINUX_X86), LINUX_X86],
  "Linux protection fault": [
    logged(
      STAMP,
      `general protection fault, maybe for address 0xdead000000000100: 0000 [#1] SMP\n${dumps.LINUX_X86_TRACE}`,
    ),
    { kind: "oops", frames: LINUX_X86.frames, fault_address: "0xdead000000000100" },
  ],
  "Linux, any other trap": [
    logged(STAMP, `stack segment: 0000 [#1] SMP\n${dumps.LINUX_X86_TRACE}`),
    { kind: "oops", reason: "stack segment: 0000", frames: LINUX_X86.frames },
  ],
  "Linux on arm64, ending in a panic": [
    logged(STAMP, dumps.LINUX_ARM64),
    {
      kind: "oops",
      reason: expect.stringMatching(/^Unable to handle.*then kernel panic: Oops: Fatal exception in interrupt$/),
      frames: [{ function: "fan_irq" }, { function: "handle_irq_event" }],
    },
  ],
  "Linux on Arm": [
    logged(STAMP, dumps.LINUX_ARM),
    { frames: [{ function: "fan_store" }, { function: "kernfs_fop_write_iter" }, { function: "vfs_write" }] },
  ],
  "Linux panic": [
    logged(STAMP, dumps.LINUX_PANIC),
    {
      kind: "panic",
      reason: "VFS: Unable to mount root fs on unknown-block(0,0)",
      frames: [{ function: "panic" }, { function: "mount_block_root" }],
    },
  ],
  "U-Boot on Arm": [
    dumps.U_BOOT_ARM,
    { kind: "panic", reason: "data abort", frames: [{ address: "0x00079100" }, { address: "0x00079054" }] },
  ],
};

const HEALTHY: Record<string, string> = {
  "the default task watchdog": dumps.ESP_WATCHDOG_WARNING,
  "a check that does not abort": `ESP_ERROR_CHECK_WITHOUT_ABORT ${ERROR_CHECK}`,
  "a Linux warning": logged(
    STAMP,
    `------------[ cut here ]------------\nWARNING: CPU: 1 PID: 212 at fan.c:9 fan_probe+0x15/0x40\n${dumps.LINUX_X86_TRACE}`,
  ),
  "a user program's fault": `${STAMP}traps: app[91] general protection fault ip:55d0 sp:7ffc error:0\n`,
  "error logs": `E (52) app: assert failed: 0 of 12\n${ZEPHYR_LOG}no memory\nInternal error: retrying\nException (3):\n`,
  "an unset hash": "I (204) cpu_start: ELF file SHA256:  0000000000000000...\n",
};

function detect(...chunks: string[]) {
  const detector = new CrashDetector();
  return [...chunks.flatMap((chunk) => detector.push(chunk, 0)), ...detector.settle()];
}

describe("one crash is one finding that spans its dump", () => {
  test.each(Object.entries(CASES))("%s", (_name, [dump, crash]) => {
    const found = detect(`tick=1\n${dump}tick=2\n`);
    expect(found).toMatchObject([{ type: "crash", from: 7, to: 7 + dump.length, crash }]);
    expect(detect(...`tick=1\n${dump}tick=2\n`)).toStrictEqual(found);
  });

  test.each(Object.entries(CASES))("%s, twice", (_name, [dump, crash]) => {
    const between = "tick\n".repeat(6);
    expect(detect(dump + between + dump)).toMatchObject([{ crash }, { from: dump.length + between.length, crash }]);
  });
});

test.each(Object.entries(HEALTHY))("%s is no crash", (_name, text) => {
  expect(detect(text)).toEqual([]);
});

test("any mixture gives the same findings however it is cut", () => {
  const whole = [...Object.values(CASES).map(([dump]) => dump), ...Object.values(HEALTHY)];
  const piece = fc.oneof(
    fc.constantFrom(...whole, dumps.espBoot(), dumps.ESP_DOWNLOAD),
    fc.tuple(fc.constantFrom(...whole), fc.nat(600)).map(([text, cut]) => text.slice(0, cut)),
    fc.tuple(fc.constantFrom("x", "温度 🌡\n", "\n", "E: \n"), fc.nat(20_000)).map(([text, n]) => text.repeat(n)),
  );
  const sizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 40 }), fc.integer({ min: 1, max: 9000 })), {
    minLength: 1,
  });
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 8 }), sizes, (pieces, lengths) => {
      const text = pieces.join("");
      const chunks: string[] = [];
      for (let at = 0; at < text.length; at += chunks[chunks.length - 1].length) {
        chunks.push(text.slice(at, at + lengths[chunks.length % lengths.length]));
      }
      const found = detect(text);
      expect(detect(...chunks)).toStrictEqual(found);
      for (const { from, to } of found) expect(to - from).toBeLessThanOrEqual(64_000);
    }),
    { numRuns: 60 },
  );
});
