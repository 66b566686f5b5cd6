import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { CrashDetector } from "../../../src/crash/detector.ts";
import { MatchStream } from "../../../src/text/match-stream.ts";
import * as dumps from "../../support/crash-dumps.ts";
import * as runtimes from "../../support/runtime-dumps.ts";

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

const { traceback, mbedError, PYTHON_BANNER } = runtimes;
const BUS_FAULT = {
  kind: "fault",
  reason: "HardFault: bus error on a data access (PRECISERR)",
  frames: [{ address: "0x08001100" }, { address: "0x08001235", role: "link" }],
  fault_address: "0x00000010",
};
const RUST_PLACE = { file: "src/main.rs", line: 12 };
const PYTHON = {
  kind: "exception",
  reason: "OSError: [Errno 19] ENODEV",
  frames: [
    { function: "read", file: "lib/bme.py", line: 31 },
    { function: "<module>", line: 7 },
  ],
};
const LED_FRAMES = [{ function: "led_set" }, { function: "led_probe" }];
const each = (name: string, texts: string[], crash: object) =>
  Object.fromEntries(texts.map((text, index) => [`${name} ${index + 1}`, [text, crash] as [string, object]]));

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
  "Zephyr's CPU exception": [dumps.ZEPHYR_ARM.replace("25: Unknown error", "0: CPU exception"), ZEPHYR_ARM],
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
  "U-Boot on RISC-V": [
    "Unhandled exception: Load access fault\nEPC: 87f51100 RA: 87f51054 TVAL: 00000010\nEPC: 80201100 RA: 80201054 reloc adjusted\n",
    { reason: "Load access fault", frames: [{ address: "0x80201100" }, {}], fault_address: "0x00000010" },
  ],
  "the default task watchdog": [
    `${dumps.ESP_WATCHDOG_WARNING.trimEnd()}\n`,
    { kind: "watchdog", reason: "Task watchdog not reset in time by IDLE0 (CPU 0)", survived: true, frames: [{}, {}] },
  ],
  "esp_system_abort()": [
    xtensaAbort("Undefined behavior of type shift_out_of_bounds"),
    { kind: "abort", reason: "Undefined behavior of type shift_out_of_bounds", frames: XTENSA_FRAMES },
  ],
  "ESP-IDF 2": [
    xtensaAbort("Guru Meditation Error of type LoadProhibited occurred on core  1. Exception was unhandled."),
    { reason: "LoadProhibited", core: 1, frames: XTENSA_FRAMES },
  ],
  "a C++ exception on ESP-IDF": [
    xtensaAbort(`terminate called after throwing an instance of 'std::out_of_range'\n  what():  vector::at\n${ABORT}`),
    { kind: "abort", reason: expect.stringMatching(/out_of_range': vector::at$/), frames: XTENSA_FRAMES },
  ],
  "Linux on MIPS": [
    logged(STAMP, runtimes.LINUX_MIPS),
    { kind: "oops", frames: LED_FRAMES, fault_address: "0x00000020", task: "appd" },
  ],
  "Linux on MIPS, unaligned and without names": [
    runtimes.LINUX_MIPS.replace(/.*\nOops/, "Unhandled kernel unaligned access").replace(
      /(\w{8})(>\])? led_.*/g,
      "$1$2 0x$1",
    ),
    { frames: [{ address: "0x83001010" }, { address: "0x83002020" }], fault_address: "0x00000020" },
  ],
  "Linux on RISC-V": [
    logged(STAMP, runtimes.LINUX_RISCV),
    { reason: "Oops - load access fault", frames: LED_FRAMES, fault_address: "0x0000000000000020" },
  ],
  "a Linux soft lockup": [
    `watchdog: BUG: soft lockup - CPU#1 stuck for 22s! [insmod:212]\n${dumps.LINUX_X86_TRACE}`,
    { kind: "watchdog", survived: true, frames: LINUX_X86.frames },
  ],
  "Pico SDK": ["*** PANIC ***\n\nno free channel\n", { kind: "panic", reason: "no free channel" }],
  "Mbed's fault": [`${runtimes.MBED_FAULT}\n\n${mbedError("Fault exception")}`, { ...BUS_FAULT, task: "main" }],
  "Mbed's fault in a release build": [runtimes.MBED_FAULT, BUS_FAULT],
  "Mbed's assert": [
    mbedError("Assertion failed: n > 0", "File: ./main.cpp+21\n"),
    {
      kind: "assert",
      frames: [
        { file: "./main.cpp", line: 21 },
        { address: "0x8002a3d", role: "return" },
      ],
    },
  ],
  "esp-backtrace": [
    runtimes.ESP_BACKTRACE,
    { reason: "no sensor", frames: [RUST_PLACE, { address: "0x42000100" }, { address: "0x42000200" }] },
  ],
  "esp-hal's exception": [
    runtimes.ESP_BACKTRACE.replace(
      "no sensor",
      "[ProCpu] Exception 'Load access fault (5)' mepc=0x42000010, mtval=0x00000004",
    ),
    { reason: "Load access fault (5)", frames: [{ address: "0x42000010" }, {}, {}], fault_address: "0x00000004" },
  ],
  "Rust on ESP-IDF": [
    xtensaAbort(`thread 'main' panicked at src/main.rs:12:5:\nno sensor\n${ABORT}`),
    { kind: "panic", reason: "no sensor", task: "main", frames: [RUST_PLACE, ...XTENSA_FRAMES] },
  ],
  ...each(
    "Rust",
    [
      "panicked at 'no sensor', src/main.rs:12:5\n",
      "thread 'main' (2) panicked at src/main.rs:12:5:\nno sensor\nnote: run with `RUST_BACKTRACE=1` to display\n",
      "1.250000 [ERROR] panicked at src/main.rs:12:5: no sensor\n",
      "ERROR panicked at 'no sensor'\n└─ app::main @ src/main.rs:12\n",
    ],
    { kind: "panic", reason: "no sensor", frames: [RUST_PLACE] },
  ),
  MicroPython: [traceback() + PYTHON_BANNER, PYTHON],
  CircuitPython: [`${traceback(undefined, "code.py")}\nCode done running.\n`, PYTHON],
  "a Python thread": [
    `Unhandled exception in thread started by <function poll at 0x3ffe5000>\n${traceback()}`,
    { ...PYTHON, survived: true },
  ],
  "CircuitPython's safe mode": [
    "You are in safe mode because:\nCircuitPython core code crashed hard. Whoops!\nHeap allocation when VM not running.\nPlease file an issue.\nPress reset to exit safe mode.\n",
    { kind: "panic", reason: "Safe mode: Heap allocation when VM not running." },
  ],
  ...each(
    "a stack overflow hook",
    [
      "Stack overflow in task: pump\n",
      "*** STACK OVERFLOW: pump ***\n",
      "[FreeRTOS] ERROR: stack overflow detected in task 'pump'!\n",
      "Task pump caused a stack overflow!\n",
      "vApplicationStackOverflowHook: pump\n",
    ],
    { kind: "stack_overflow", task: "pump" },
  ),
  ...each("a malloc hook", ["Malloc failed!\n", "FreeRTOS: malloc failed, free heap 24\n"], { kind: "abort" }),
  ...each(
    "an assert",
    [
      'assertion "n > 0" failed: file "src/pump.c", line 9, function: run\n',
      "ASSERT! Line 9, file src/pump.c\n",
      "configASSERT failed at src/pump.c:9\n",
      "*** assertion failed: n > 0, file src/pump.c, line 9\n",
      "Assertion failed: (n > 0), function run, file src/pump.c, line 9.\n",
      'Assertion "pbuf is null" failed at line 9 in src/pump.c\n',
      "Wrong parameters value: file src/pump.c on line 9\n",
    ],
    { kind: "assert", frames: [{ file: "src/pump.c", line: 9 }] },
  ),
  "newlib's assert on Zephyr": [
    `assertion "n" failed: file "pump.c", line 9\nabort()\n${logged(ZEPHYR_LOG, dumps.ZEPHYR_ARM.replace(/^.*?r0/s, "r0"))}`,
    { kind: "assert", task: "sensor", frames: [{ file: "pump.c", line: 9 }, ...ZEPHYR_ARM.frames] },
  ],
  "NuttX's fault": [
    runtimes.NUTTX_FAULT,
    { ...BUS_FAULT, task: "pump", frames: [{ address: "0x08001100" }, { address: "0x08001234" }, {}] },
  ],
  "NuttX's assert": [
    "_assert: Assertion failed n > 0: at file: pump.c:9 task: pump process: pump 0x8004001\nup_dump_register: EPC: 80001100\n",
    {
      kind: "assert",
      reason: "Assertion failed: n > 0",
      frames: [{ file: "pump.c", line: 9 }, { address: "0x80001100" }],
    },
  ],
  "NuttX on RISC-V": [
    "riscv_exception: EXCEPTION: Load access fault. MCAUSE: 00000005, EPC: 80001100, MTVAL: 00000010\nup_assert: Assertion failed at file:riscv_exception.c line: 89 task: init\n",
    { reason: "Load access fault", task: "init", fault_address: "0x00000010", frames: [{ address: "0x80001100" }] },
  ],
  "RIOT's fault": [runtimes.RIOT_FAULT, { ...BUS_FAULT, task: "main" }],
  "RIOT's assert": [
    "main.c:9 => *** RIOT kernel panic:\nFAILED ASSERTION.\n\n*** rebooting...\n",
    { kind: "assert", frames: [{ file: "main.c", line: 9 }] },
  ],
  ...each("a firmware's own handler", runtimes.OWN_HANDLERS, BUS_FAULT),
  "a handler with no registers": ["!!! Hard Fault !!!\n", { kind: "fault", reason: "HardFault", frames: [] }],
  "a handler with one address": [
    "<error> hardfault: HARD FAULT at 0x00029798\n",
    { frames: [{ address: "0x00029798" }] },
  ],
};

const MENTIONS = [
  "HardFault handler installed",
  "hardfault count: 0",
  "Last reset: HardFault",
  "previous crash:\nHardFault pc=0x08001100 lr=0x08001235 CFSR=0x8200",
  "I (5) app: last panic: Guru Meditation Error: Core  0 panic'ed (LoadProhibited)",
  "E (9) i2c: bus fault\nretrying",
  "CFSR=0x00000000 HFSR=0x00000000",
  "memory manager ready",
  "[cpu] halted due to debug-request, current mode: Handler HardFault\nxPSR: 0x01000003 pc: 0x08000abc msp: 0x20000ff0",
  "Stack overflow checking enabled",
  "stack overflow: 0",
  "task pump: no stack overflow",
  "rx buffer overflow",
  "E (9) http: malloc failed",
  "malloc failed for 4096 bytes, retrying",
  "assert ok at src/pump.c:9",
  "    Assertion failed at src/main.c:12: pump_test_rate: (rate not equal to 3)",
  "Assertion failed: (1) == (2), file pump.ino, line 12.",
  "the user panicked at the alarm",
  "press *** PANIC *** to stop",
  "You are in safe mode because:\nYou pressed the reset button during boot.\nPress reset to exit safe mode.",
  "Backtrace: 0x400d1000:0x3ffb0000 0x400d2000:0x3ffb0020",
];

const HEALTHY: Record<string, string> = {
  ...Object.fromEntries(MENTIONS.map((text) => [text, `${text}\n`])),
  "a mistake at the REPL": `>>> import bme\n${traceback(undefined, "<stdin>")}>>> \n${PYTHON_BANNER}`,
  "Ctrl-C in main.py": traceback("KeyboardInterrupt: ") + PYTHON_BANNER,
  "an exception that was caught and printed": `${traceback()}retrying\n`,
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
    expect(detect(dump + between + dump.replaceAll("12.345678", "13.345678"))).toMatchObject([
      { crash },
      { from: dump.length + between.length, crash },
    ]);
  });
});

describe("prefixes, colours and redrawn prompts change nothing", () => {
  const crashesIn = (text: string) =>
    detect(new MatchStream(80).push({ bytes: Buffer.from(text), offset: 0 }).text).map(
      (found) => found.type === "crash" && found.crash,
    );
  const prefixed = (prefix: string) => (dump: string) => logged(prefix, dump);
  const redrawn = (prompt: string, erase: string) => (dump: string) =>
    prompt + logged(erase, dump).replaceAll("\n", `\r\n${prompt}`);

  test.each([
    ["a console server's time", prefixed("[2025-01-31 12:00:00.123] ")],
    ["an ISO time", prefixed("2025-01-31T12:00:00.123+01:00 ")],
    ["the Arduino IDE's time", prefixed("12:00:00.123 -> ")],
    ["syslog", prefixed("Fri Jan 31 12:00:00 2025 kern.alert kernel: ")],
    ["a port's name", prefixed("[ttyUSB0] 1738324800.123 ")],
    ["colours", (dump: string) => dumps.onTheWire(dump, true)],
    ["Zephyr's shell", redrawn("uart:~$ ", "\x1b[8D\x1b[J")],
    ["a shell with typed text", redrawn("uart:~$ kernel upt", "\x1b[18D\x1b[J")],
    ["a prompt of the firmware's own", redrawn("my board> ", "\r\x1b[K")],
  ])("%s", (_name, decorate) => {
    for (const [name, [dump]] of Object.entries(CASES))
      expect(crashesIn(decorate(dump)), name).toEqual(crashesIn(dump));
  });
});

test("a traceback from main.py that only silence follows is a crash, with a doubt", () => {
  expect(detect(traceback())).toMatchObject([
    { crash: { ...PYTHON, warning: expect.stringContaining("still running") } },
  ]);
  expect(detect(`${traceback()}root@gw:~# `)).toEqual([]);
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
