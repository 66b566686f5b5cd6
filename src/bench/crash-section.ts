import * as z from "zod";
import { messageOf } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import type { CrashFormat } from "../crash/format.ts";
import { CRASH_GROUPS, projectFormat } from "../crash/formats/project.ts";
import { linePattern } from "../guard/section.ts";

/** @limit `[[crash]]` patterns. @past Refused with `invalid_config`. */
const MAX_PATTERNS = 16;
/**
 * Every line of output is searched, and the time for each character grows with the compiled size.
 * @limit Steps of a compiled `[[crash]]` pattern.
 * @past `invalid_config`.
 */
const MAX_PROGRAM_SIZE = 500;

function mistakeIn(source: string): string | undefined {
  try {
    const regex = linePattern(source, false);
    const unknown = Object.keys(regex.namedGroups()).find((name) => !CRASH_GROUPS.includes(name));
    if (unknown) return `has a group named "${unknown}". The names are ${CRASH_GROUPS.join(", ")}`;
    if (regex.test("")) return "matches an empty line, so any output could be a crash";
    if (/(?<!\\)\\n|\n/.test(regex.pattern().replace(/\[\^[^\]]*\]/g, ""))) return "must match within one line";
    return regex.programSize() > MAX_PROGRAM_SIZE ? "is too large. Use smaller counted repeats" : undefined;
  } catch (error) {
    return `is not a valid RE2 regex, which has no lookaround or backreferences: ${messageOf(error)}`;
  }
}

const pattern = z
  .string()
  .max(LIMITS.patternLength)
  .superRefine((source, context) => {
    const message = mistakeIn(source);
    if (message) context.addIssue({ code: "custom", message });
  });

/** The `[[crash]]` entries of benchwire.toml. */
export const crashSection = z
  .array(
    z.strictObject({
      /**
       * An RE2 regex for one line, tried with and without its log prefix. Its groups are optional: `reason`, `pc`,
       * `lr`, `address`, `file` and `line`. Cortex-M registers on the lines that follow are read too.
       */
      pattern,
    }),
  )
  .max(MAX_PATTERNS);

type CrashSection = z.output<typeof crashSection>;
const compiled = new WeakMap<CrashSection, CrashFormat>();

/** Compiles each version of the file once, since every chunk of output asks. */
export function crashFormatOf(section: CrashSection | undefined): CrashFormat | undefined {
  if (!section?.length) return undefined;
  if (!compiled.has(section))
    compiled.set(section, projectFormat(section.map((entry) => linePattern(entry.pattern, false))));
  return compiled.get(section);
}
