/** Most severe first. */
export const LOG_LEVELS = ["error", "warn", "info", "debug", "verbose"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

const NAMES: Record<LogLevel, string[]> = {
  error: ["e", "err", "error", "fatal", "crit", "critical"],
  warn: ["w", "wrn", "warn", "warning"],
  info: ["i", "inf", "info", "notice"],
  debug: ["d", "dbg", "debug"],
  verbose: ["v", "verbose", "trace"],
};
const BY_NAME = new Map(LOG_LEVELS.flatMap((level) => NAMES[level].map((name) => [name, level] as const)));
const WORD = [...BY_NAME.keys()].filter((name) => name.length > 1).join("|");

/** Only this much of a line is searched for a level. A level word further on is part of the message. */
const HEAD_CHARS = 80;
/** Times, dates and bracketed tags. */
const TIMESTAMPS = String.raw`(?:[\d\s:.,/TZ+|-]|\[[^[\]]*\])*?`;

const LEVEL_PATTERNS = [
  // ESP-IDF, with ticks or the time of day: "I (312) wifi: ..."
  /^([EWIDV]) \(\d[\d:. -]*\) /,
  // Zephyr's minimal mode, but not a reading such as "I: 0.52 A"
  /^([EWID]): (?!-?[\d.]+ ?\w{0,3}$)/,
  // Arduino-ESP32 and ESPHome: "[  1042][E][main.cpp:20] ..."
  /^(?:\[[\d :.]+\])?\[([EWIDV])\]/,
  // "[ERROR] ...", "Warning: ...", and Zephyr's "[00:00:05.373,000] <err> os: ...", perhaps after its shell's prompt
  new RegExp(String.raw`^(?:\w+:~\$ )?${TIMESTAMPS}(?:[[<] *(${WORD}) *[\]>]|(${WORD}):)`, "i"),
  // A level with no punctuation must be in capitals, or any sentence that starts with "Error" would match.
  new RegExp(String.raw`^${TIMESTAMPS}(${WORD.toUpperCase()})(?:\s|$)`),
];

/** The level that a line of clean text states, if any. */
export function levelOf(line: string): LogLevel | undefined {
  const head = line.slice(0, HEAD_CHARS);
  for (const pattern of LEVEL_PATTERNS) {
    const match = pattern.exec(head);
    if (match) return BY_NAME.get((match[1] ?? match[2] ?? "").toLowerCase());
  }
  return undefined;
}
