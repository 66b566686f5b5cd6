import type { CrashKind } from "../journal/crash.ts";
import type { Line } from "./line.ts";
import { loaderFailureIn } from "./loader-failures.ts";
import type { RecentLines } from "./recent-lines.ts";

/** One boot passes through some of these, in this order. */
export const STAGE = { rom: 0, firstLoader: 1, loader: 2, system: 3 } as const;

export interface Banner {
  stage: number;
  reason?: string;
  deepSleep?: boolean;
  /** The reset reason is itself evidence of a crash. */
  fault?: CrashKind;
  /** The ROM waits for a flasher instead of starting the firmware. */
  download?: boolean;
  /** The boot may have been asked for, or be a wake from sleep. It counts towards a boot loop only after a crash. */
  mayBeDeliberate?: boolean;
  /** The banner continues the previous boot, even though its stage has already been seen. */
  sameBoot?: boolean;
}

/** Returns the lines before the banner, nearest first, with their prompts and including blank ones. */
type LinesBefore = (count: number) => string[];

interface BannerFormat {
  markers: string[];
  pattern: RegExp;
  /** Lines that the same stage prints first. */
  leadIn?: RegExp;
  read(match: RegExpExecArray, before: LinesBefore, leadIn: string[]): Banner | undefined;
}

/** The names of reset reasons vary by chip, but all contain these words. RTCWDT_BROWN_OUT_RESET is a brownout. */
const ESP32_FAULTS: [RegExp, CrashKind][] = [
  [/BROWN_?OUT|_BOD_/, "brownout"],
  [/WDT/, "watchdog"],
  [/LOCKUP/, "lockup"],
];

function readEsp32Rom([, reason = "", mode = ""]: RegExpExecArray, before: LinesBefore): Banner {
  const named = ESP32_FAULTS.find(([words]) => words.test(reason))?.[1];
  // A ROM that finds no image waits for its own watchdog. No firmware ran, so none crashed.
  const fault = named === "watchdog" && loaderFailureIn(before(4).reverse().join("\n")) ? undefined : named;
  // Early ESP32 silicon resets once more by watchdog when it powers up or wakes, before it has loaded anything.
  const previous = reason === "RTCWDT_RTC_RESET" ? before(8).find((text) => /rst:0x|^entry 0x/.test(text)) : undefined;
  return {
    stage: STAGE.rom,
    reason,
    fault,
    deepSleep: reason.includes("SLEEP"),
    download: mode.includes("DOWNLOAD"),
    mayBeDeliberate: /USB|JTAG/.test(reason) || mode.includes("DOWNLOAD"),
    sameBoot: /\((?:POWERON|DEEPSLEEP)_RESET\)/.test(previous ?? ""),
  };
}

const ESP8266_CAUSES: Record<string, string> = {
  1: "power-on",
  2: "reset pin, restart or wake",
  4: "hardware watchdog",
};

function readEsp8266Rom([, cause = "", mode]: RegExpExecArray): Banner {
  return {
    stage: STAGE.rom,
    reason: ESP8266_CAUSES[cause] ?? `rst cause ${cause}`,
    fault: cause === "4" ? "watchdog" : undefined,
    download: mode === "1",
    mayBeDeliberate: cause === "2",
  };
}

function wasAskedFor(before: LinesBefore): boolean {
  return before(6).some((text) => /[>#$] ?(?:reset|(?:kernel )?reboot(?: \w+)?)$|reboot: Restarting system/.test(text));
}

function readUBoot(_match: RegExpExecArray, before: LinesBefore): Banner | undefined {
  // Tell a boot from the output of `version`, which Enter repeats. A boot prints an empty line first. `version` answers
  // right under the prompt, or one line lower in old releases.
  const [previous = "", earlier = ""] = before(2);
  const isAnswer = previous === "" ? /[>#$] ?ver[a-z]{0,4}$/.test(earlier) : /[>#$](?: |$)/.test(previous);
  return isAnswer ? undefined : { stage: STAGE.loader, mayBeDeliberate: wasAskedFor(before) };
}

function readLinux(_match: RegExpExecArray, before: LinesBefore): Banner | undefined {
  const isAnswer = /\b(?:dmesg|cat|grep|head|journalctl|logread)\b/.test(before(1)[0] ?? "");
  return isAnswer ? undefined : { stage: STAGE.system };
}

function readZephyr(_match: RegExpExecArray, before: LinesBefore): Banner {
  // Older MCUboot prints Zephyr's banner too, before it starts the application.
  const sameBoot = before(3).some((text) => text.includes("Jumping to the first image slot"));
  return { stage: STAGE.system, sameBoot, mayBeDeliberate: wasAskedFor(before) };
}

/** nRF Connect SDK prints the application's own name first. MCUboot and the SDK's name are banners by themselves. */
function readNamedApplication(match: RegExpExecArray, before: LinesBefore, leadIn: string[]): Banner | undefined {
  const heading = leadIn.find((text) => text.includes("*** Booting ")) ?? before(2).join();
  return /Booting (?:MCUboot|Zephyr OS|nRF Connect SDK) /.test(heading) ? undefined : readZephyr(match, before);
}

const BANNERS: BannerFormat[] = [
  {
    markers: ["),boot:0x"],
    pattern: /rst:0x[0-9a-f]{1,2} \((\w{1,40})\),boot:0x[0-9a-f]+(.*)/,
    leadIn: /ets [A-Z][a-z]{2} [ \d]\d \d{4} \d\d:\d\d:\d\d$|ESP-ROM:[\w-]{1,60}$|^Build:[A-Z][a-z]{2} /,
    read: readEsp32Rom,
  },
  { markers: [",rst cause:"], pattern: /,rst cause:(\d{1,2}), boot mode:\((\d)/, read: readEsp8266Rom },
  {
    // Over native USB the ROM's lines are often gone before the port is back.
    markers: ["2nd stage bootloader"],
    pattern: /boot: ESP-IDF \S{1,80} 2nd stage bootloader/,
    read: () => ({ stage: STAGE.firstLoader, mayBeDeliberate: true }),
  },
  {
    markers: ["U-Boot SPL 20"],
    pattern: /U-Boot SPL 20\d\d\.\d\d\S{0,100} \(/,
    leadIn: /U-Boot TPL 20|^Trying to boot from BOOTROM|^Returning to boot ROM/,
    read: (_match, before) => ({ stage: STAGE.firstLoader, mayBeDeliberate: wasAskedFor(before) }),
  },
  {
    markers: ["U-Boot 20", "U-Boot 1."],
    pattern: /^U-Boot (?:20\d\d|1)\.\d\S{0,100} .{0,80}?\(?\w{3} [ \d]?\d \d{4}/,
    read: readUBoot,
  },
  {
    markers: ["** Booting "],
    pattern: /\*\*\* Booting MCUboot /,
    read: (_match, before) => ({ stage: STAGE.loader, mayBeDeliberate: wasAskedFor(before) }),
  },
  { markers: ["** Booting "], pattern: /\*\*\* Booting (?:Zephyr OS|nRF Connect SDK) /, read: readZephyr },
  {
    markers: ["** Using Zephyr OS"],
    pattern: /\*\*\* Using Zephyr OS /,
    leadIn: /\*\*\* (?:Using |Booting (?!MCUboot |Zephyr OS |nRF Connect SDK ))/,
    read: readNamedApplication,
  },
  {
    markers: ["This is RIOT!"],
    pattern: /main\(\): This is RIOT! \(Version: /,
    read: (_match, before) => ({ stage: STAGE.system, mayBeDeliberate: wasAskedFor(before) }),
  },
  {
    markers: ["Linux version "],
    pattern: /^Linux version \d+\.\d+\S{0,100} \(/,
    leadIn: /Booting Linux on physical CPU|microcode updated early/,
    read: readLinux,
  },
];

export const BANNER_MARKERS: string[] = BANNERS.flatMap((format) => format.markers);

/** Returns the banner that this line completes, and where it begins, which is never before `floor`. */
export function readBanner(line: Line, history: RecentLines, floor: number): (Banner & { from: number }) | undefined {
  for (const { pattern, leadIn, read } of BANNERS) {
    const match = pattern.exec(line.text);
    if (!match) continue;
    const first = leadIn ? history.leadIn(line, floor, (text) => leadIn.test(text)) : [];
    const { from } = first[0] ?? line;
    const before: LinesBefore = (count) => {
      const texts: string[] = [];
      for (const earlier of history.linesBefore(from))
        if (texts.push((earlier.prompt + earlier.text).trimEnd()) === count) break;
      return texts;
    };
    const banner = read(
      match,
      before,
      first.map(({ text }) => text),
    );
    return banner && { ...banner, from };
  }
  return undefined;
}
