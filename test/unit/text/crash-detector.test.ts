import fc from "fast-check";
import { RE2JS } from "re2js";
import { describe, expect, test } from "vitest";
import { CrashDetector, type Finding } from "../../../src/crash/detector.ts";
import { projectFormat, requiredText } from "../../../src/crash/formats/project.ts";
import { MarkerSearch } from "../../../src/crash/marker-search.ts";
import { ESP_DOWNLOAD, espBoot, LINUX_X86, logged, xtensaPanic } from "../../support/crash-dumps.ts";

const UNFINISHED = xtensaPanic().split("\n\n\nELF")[0];
const RESTART = espBoot("0xc (RTC_SW_CPU_RST)");
const U_BOOT = "U-Boot 2024.01 (Jan 08 2024 - 15:37:48 +0000)\n";
const LINUX = "[    0.000000] Booting Linux on physical CPU 0x0\n[    0.000000] Linux version 6.6.8 (me@pc) #1 SMP\n";
const ZEPHYR = "*** Booting Zephyr OS build v3.7.0 ***\n";
const USING = "*** Using nRF Connect SDK v2.7.0 ***\n*** Using Zephyr OS v3.6.99 ***\n";
const NAMED = `*** Booting Pump v1.2.0 ***\n${USING}`;
const esp8266Boot = (cause: number, mode = 3) => ` ets Jan  8 2013,rst cause:${cause}, boot mode:(${mode},6)\n`;

function names(findings: Finding[]): string[] {
  return findings
    .filter(({ type }) => type !== "elf_hash")
    .map((it) => (it.type === "crash" ? it.crash.kind : it.type));
}

/** Pushes each text `gapMs` after the one before. */
function run(texts: string[], gapMs = 500, detector = new CrashDetector()): string[] {
  return names([...texts.flatMap((text, turn) => detector.push(text, turn * gapMs)), ...detector.settle()]);
}

describe("a dump is complete", () => {
  test("at its end marker", () => {
    const detector = new CrashDetector();
    expect(detector.push(xtensaPanic().slice(0, -1), 0)).toEqual([]);
    expect(detector.settleMs).toBeGreaterThan(0);
    expect(names(detector.push("\n", 0))).toEqual(["panic"]);
    expect(detector.settleMs).toBeUndefined();
  });

  test("at the next boot", () => {
    expect(new CrashDetector().push(`${UNFINISHED}\n${RESTART}`, 0)).toMatchObject([
      { type: "crash", from: 0, to: UNFINISHED.length + 1 },
      { type: "boot", from: UNFINISHED.length + 1 },
      { type: "elf_hash" },
    ]);
  });

  test("when other output goes on", () => {
    expect(new CrashDetector().push(LINUX_X86 + "tick\n".repeat(6), 0)).toMatchObject([{ to: LINUX_X86.length }]);
  });

  test("when the next begins", () => {
    expect(run([LINUX_X86, LINUX_X86, UNFINISHED, "\n", xtensaPanic()])).toEqual(["oops", "oops", "panic", "panic"]);
  });

  test("at silence, with its unfinished last line but not a prompt", () => {
    const detector = new CrashDetector();
    detector.push(UNFINISHED, 0);
    expect(detector.settle()).toMatchObject([{ to: UNFINISHED.length, crash: { frames: { length: 3 } } }]);
    detector.push(`\n${LINUX_X86}# `, 0);
    expect(detector.settle()).toMatchObject([{ to: UNFINISHED.length + 1 + LINUX_X86.length }]);
    expect(detector.settle()).toEqual([]);
  });

  test.each(["3fc8f200: 0x42001a10 0x42001a12\n", "x"])("at its limit, when %j never ends", (filler) => {
    const found = new CrashDetector().push(`abort() was called at PC 0x42001d00\n${filler.repeat(70_000)}`, 0);
    expect(names(found)).toEqual(["abort"]);
    expect(found[0].to).toBeLessThanOrEqual(64_000);
    expect(JSON.stringify(found).length).toBeLessThan(1500);
  });

  test("but not at a few foreign lines inside it", () => {
    const dump = xtensaPanic().replace("Backtrace", "I (9) other: core 0 talks\nBacktrace");
    expect(new CrashDetector().push(dump, 0)).toMatchObject([{ to: dump.length, crash: { frames: { length: 3 } } }]);
  });
});

test("a crash is found at the end of a very long line", () => {
  expect(run([".".repeat(50_000), xtensaPanic()])).toEqual(["panic"]);
});

describe("boots", () => {
  test("a healthy ESP32 gives one boot, from its first line, and its hash", () => {
    expect(new CrashDetector().push(`old\n${espBoot()}`, 0)).toMatchObject([
      { type: "boot", from: 4, reason: "POWERON", expected: false, deep_sleep: false },
      { type: "elf_hash", prefix: "5d41c0ffe" },
    ]);
  });

  test.each([
    ["SPL, U-Boot and Linux", `U-Boot SPL 2024.01 (Jan 08 2024)\n\n\n${U_BOOT}Starting kernel ...\n${LINUX}`],
    ["Linux", LINUX],
    ["an old U-Boot", "U-Boot 1.1.4 (Mar  3 2015 - 10:00:00)\n"],
    ["Zephyr on an ESP32", espBoot() + ZEPHYR],
    ["MCUboot", `*** Booting MCUboot v2.1.0 ***\n${ZEPHYR}`],
    ["old MCUboot", `${ZEPHYR}I: Jumping to the first image slot\n${ZEPHYR}`],
    ["an nRF Connect application", NAMED],
    ["an nRF Connect application after MCUboot", `*** Booting MCUboot v2.1.0 ***\n${USING}I: Jumping\n${NAMED}`],
    ["nRF Connect SDK", `*** Booting nRF Connect SDK v2.7.0 ***\n*** Using Zephyr OS v3.6.99 ***\n`],
    ["RIOT", "main(): This is RIOT! (Version: 2024.10)\n"],
    ["an ESP8266", esp8266Boot(2)],
    ["an ESP32 whose ROM was missed", "I (30) boot: ESP-IDF v5.3.1 2nd stage bootloader\n"],
    [
      "an early ESP32's second reset",
      "rst:0x1 (POWERON_RESET),boot:0x13 (SPI)\nets Jun  8 2016 00:22:57\n\nrst:0x10 (RTCWDT_RTC_RESET),boot:0x13 (SPI)\n",
    ],
  ])("%s boots once", (_name, text) => {
    expect(new CrashDetector().push(text, 0)[0]).toMatchObject({ type: "boot", from: 0 });
    expect(run([text])).toEqual(["boot"]);
    expect(run([text, "tick\n".repeat(9), text])).toEqual(["boot", "boot"]);
  });

  test.each([
    `=> version\n${U_BOOT}=> \n${U_BOOT}`,
    `U-Boot> version\n\n${U_BOOT}`,
    `ver=${U_BOOT}`,
    `# dmesg\n${LINUX}`,
    "# cat /proc/version\nLinux version 6.6.8 (me@pc) #1 SMP\n",
  ])("%j is no boot", (text) => {
    expect(run([text])).toEqual([]);
  });

  test("only the next boot is expected, and its reset reason is no crash", () => {
    const detector = new CrashDetector();
    const boot = espBoot("0x10 (RTCWDT_RTC_RST)");
    detector.expectBoot();
    expect(detector.push(boot, 0)).toMatchObject([{ type: "boot", expected: true }, { type: "elf_hash" }]);
    expect(detector.push(boot, 0)).toMatchObject([{ crash: { kind: "watchdog" } }, { expected: false }, {}]);
  });

  test("a reset reason is a crash only when no dump told of it", () => {
    expect(run([espBoot("0x7 (TG0WDT_SYS_RST)")])).toEqual(["watchdog", "boot"]);
    expect(run(["invalid header: 0xffffffff\n", espBoot("0x7 (TG0WDT_SYS_RST)")])).toEqual(["boot"]);
    expect(run([esp8266Boot(4)])).toEqual(["watchdog", "boot"]);
    const brownout = espBoot("0xf (BROWNOUT_RST)");
    expect(run([brownout])).toEqual(["brownout", "boot"]);
    expect(run(["Brownout detector was triggered\n", brownout])).toEqual(["brownout", "boot"]);
  });

  test.each([
    ["0xf (RTCWDT_BROWN_OUT_RESET)", "brownout"],
    ["0xf (LP_BOD_SYS)", "brownout"],
    ["0x1a (CPU_LOCKUP)", "lockup"],
  ])("rst:%s is a %s", (reason, kind) => {
    expect(run([espBoot(reason)])).toEqual([kind, "boot"]);
  });

  test.each(["\n", ""])("a watchdog's reset has the address that the ROM saved, ended by %j", (end) => {
    const detector = new CrashDetector();
    const text = `rst:0x8 (TG1WDT_SYS_RST),boot:0x8 (SPI_FAST_FLASH_BOOT)\nSaved PC:0x42001234${end}`;
    expect([...detector.push(text, 0), ...detector.settle()]).toMatchObject([
      { to: text.length, crash: { kind: "watchdog", frames: [{ address: "0x42001234" }] } },
      { type: "boot" },
    ]);
  });

  test("download mode is told once each time", () => {
    expect(run([ESP_DOWNLOAD, ESP_DOWNLOAD])).toEqual(["boot", "download_mode", "boot", "download_mode"]);
    expect(run(["waiting for download\n"])).toEqual(["download_mode"]);
    expect(run([esp8266Boot(2, 1)])).toEqual(["boot", "download_mode"]);
    expect(run(["I (5) ota: waiting for download\n"])).toEqual([]);
  });
});

describe("boot loops", () => {
  const times = (count: number, text: string) => Array<string>(count).fill(text);
  const loops = (found: string[]) => found.filter((name) => name === "boot_loop").length;

  test("are told once, and again after the board has recovered", () => {
    expect(loops(run(times(2, RESTART)))).toBe(0);
    expect(loops(run(times(20, RESTART)))).toBe(1);
    expect(loops(run(times(5, NAMED)))).toBe(1);
    expect(loops(run([...times(5, RESTART), ...times(30, "tick\n"), ...times(5, RESTART)]))).toBe(2);
  });

  test("carry the crash that drives them", () => {
    const found = new CrashDetector().push((xtensaPanic() + RESTART).repeat(3), 0);
    expect(names(found)).toEqual(["panic", "boot", "panic", "boot", "panic", "boot_loop", "boot"]);
    expect(found.at(-3)).toMatchObject({
      crash: { reason: expect.stringContaining("StoreProhibited"), frames: { length: 3 } },
    });
  });

  test.each([
    ["deep-sleep wakes", espBoot("0x5 (DSLEEP)"), 500],
    ["an ESP8266's wakes", esp8266Boot(2), 500],
    ["resets over USB", espBoot("0x15 (USB_UART_CHIP_RESET)"), 500],
    ["typed resets", `=> reset\nresetting ...\n\n\n${U_BOOT}`, 500],
    ["restarts 11 s apart", RESTART, 11_000],
  ])("%s are none", (_name, text, gapMs) => {
    expect(run(times(6, text), gapMs)).toEqual(times(6, "boot"));
  });

  test("our own resets are none", () => {
    const detector = new CrashDetector();
    for (let turn = 0; turn < 6; turn++) {
      detector.expectBoot();
      expect(run([espBoot()], 0, detector)).toEqual(["boot"]);
    }
  });

  test("a wake is marked", () => {
    expect(new CrashDetector().push(espBoot("0x5 (DEEPSLEEP_RESET)"), 0)[0]).toMatchObject({ deep_sleep: true });
  });
});

describe("an oops from the kernel's log", () => {
  const oops = logged("[   12.345678] ", LINUX_X86);
  const ticks = "tick\n".repeat(6);

  test("is no second crash, however it is printed", () => {
    expect(run([oops, ticks, oops])).toEqual(["oops"]);
    expect(run([oops, `root@gw:~# dmesg -t\n${ticks}${LINUX}`, LINUX_X86, "root@gw:~# "])).toEqual(["oops"]);
    expect(run([oops, "/ # dmesg | tail -n 18\n", oops.slice(oops.indexOf("[   12.345678] Oops"))])).toEqual(["oops"]);
  });

  test("that was not seen when it happened is told as survived", () => {
    const found = new CrashDetector().push(
      `# dmesg\n${oops}${ticks}# ${logged("[   99.000000] ", LINUX_X86)}${ticks}`,
      0,
    );
    expect(found.map((it) => it.type === "crash" && it.crash.survived)).toEqual([true, undefined]);
  });

  test("is a new crash after a boot", () => {
    expect(run([oops, LINUX, oops])).toEqual(["oops", "boot", "oops"]);
  });
});

test("a handler that prints its heading for ever is reported at once", () => {
  expect(names(new CrashDetector().push("HardFault!\n".repeat(2), 0))).toEqual(["fault"]);
});

test("the marker search finds the line that indexOf does, in any letter case", () => {
  const markers = ["abababa", "bbaabbaab", "aaaabbbbbbbb"];
  const search = new MarkerSearch(markers);
  const text = fc.array(fc.constantFrom("a", "b", "B", "\n", "\u00e1", ...markers), { maxLength: 30 });
  fc.assert(
    fc.property(text, fc.nat(20), (parts, from) => {
      const haystack = parts.join("");
      const hits = markers.map((marker) => haystack.toLowerCase().indexOf(marker, from)).filter((at) => at >= 0);
      const lineAt = (index: number) => (index < 0 ? -1 : haystack.slice(0, index).split("\n").length);
      expect(lineAt(search.in(haystack)(from))).toBe(lineAt(hits.length > 0 ? Math.min(...hits) : -1));
    }),
  );
});

test("a project's pattern finds each line that it matches, though only lines with its plain text are tried", () => {
  expect(requiredText("^FATAL: (?<reason>.*) at (?<pc>0x[0-9a-f]+)")).toBe("FATAL: ");
  const atom = fc.constantFrom("x", "y", "xy", "(x|yy)", "[x(]", "\\x79", "(?i)X", "(?:x(y))", ".");
  const piece = fc
    .tuple(atom, fc.constantFrom("", "", "?", "*", "+", "{0,2}", "+?", "|"))
    .map((parts) => parts.join(""));
  const lines = fc.array(fc.string({ unit: fc.constantFrom("x", "y", "z"), minLength: 1, maxLength: 6 }));
  fc.assert(
    fc.property(fc.array(piece, { minLength: 1, maxLength: 4 }), lines, (pieces, texts) => {
      const pattern = RE2JS.compile(pieces.join(""));
      const format = projectFormat([pattern]);
      const found = run([texts.map((text) => `${text}\n`).join("")], 0, new CrashDetector(() => format));
      expect(found).toHaveLength(texts.filter((text) => pattern.test(text)).length);
    }),
  );
});
