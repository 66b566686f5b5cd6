// The [[crash]] patterns of benchwire.toml.
import type { RE2JS } from "re2js";
import type { Crash, Frame } from "../../journal/crash.ts";
import { faultIn, hasRegisters } from "../fault-registers.ts";
import { type CrashFormat, printedFrame } from "../format.ts";

export const CRASH_GROUPS = ["reason", "pc", "lr", "address", "file", "line"];

/** Registers are printed in hex, with or without 0x. Anything else is left out. */
function addressOf(text: string | undefined): string | undefined {
  const digits = /^(?:0x)?([\da-f]{1,16})$/i.exec(text?.trim() ?? "")?.[1];
  return digits && `0x${digits.toLowerCase()}`;
}

/** A pattern may be written for the line as printed or for the line without its prefixes. */
function groupsIn(patterns: RE2JS[], texts: string[]): Record<string, string | undefined> {
  for (const pattern of patterns) {
    for (const matcher of texts.map((text) => pattern.matcher(text))) {
      if (!matcher.find()) continue;
      return Object.fromEntries(
        Object.keys(pattern.namedGroups()).map((name) => [name, matcher.group(name) ?? undefined]),
      );
    }
  }
  return {};
}

function parse(patterns: RE2JS[], dump: string, raw: string): Crash {
  const [opening = "", printed = ""] = [dump, raw].map((text) => text.split("\n")[0]?.trimEnd());
  const groups = groupsIn(patterns, [opening, printed]);
  const fault = faultIn(dump);
  const [pc, lr] = [addressOf(groups.pc), addressOf(groups.lr)];
  const counter: Frame[] = pc ? [{ address: pc }] : fault.frames.filter(({ role }) => !role);
  const link: Frame[] = lr ? [{ address: lr, role: "link" }] : fault.frames.filter(({ role }) => role);
  const reason = groups.reason?.trim() || opening;
  const status = fault.reason.split(": ")[1];
  return {
    kind: "panic",
    reason: status ? `${reason}: ${status}` : reason,
    frames: [...printedFrame(groups), ...counter, ...link],
    fault_address: addressOf(groups.address) ?? fault.fault_address,
  };
}

/** The longest plain text that every match of a pattern has. Where that is not plain to see, it is "". */
export function requiredText(source: string): string {
  if (/\(\?[a-zA-Z]*i|\\Q/.test(source)) return "";
  // A dot stands for each escape, class and group, and for each character that may be absent.
  let plain = source
    .replace(/\\(?:[pPx]\{[^}]*\}|x..|[pP].|\d+|.)/g, ".")
    .replace(/\[\^?\]?(?:\[:\^?\w+:\]|[^\]])*\]/g, ".");
  while (/\([^()]*\)/.test(plain)) plain = plain.replace(/\([^()]*\)/g, ".");
  if (plain.includes("|")) return "";
  const runs = plain.replace(/.(?:[?*]|\{[^}]*\})/gu, ".").split(/[.+?^$]/);
  return runs.reduce((longest, run) => (run.length > longest.length ? run : longest));
}

/** A line that matches opens a dump, to which the registers printed under it belong. */
export function projectFormat(patterns: RE2JS[]): CrashFormat {
  const matches = (line: string): boolean => patterns.some((pattern) => pattern.test(line));
  return {
    markers: patterns.map((pattern) => requiredText(pattern.pattern())),
    opens: (line, raw) => matches(line) || (raw !== line && matches(raw.trimEnd())),
    continues: (line) => hasRegisters(line) && !matches(line),
    maxUnrelatedLines: 2,
    abortsNext: true,
    parse: (dump, { raw }) => parse(patterns, dump, raw),
  };
}
