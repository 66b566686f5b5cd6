import { createRequire } from "node:module";
import { stripVTControlCharacters } from "node:util";
import type { RE2JS } from "re2js";
import { invalidArgument, limitExceeded, messageOf } from "../../base/errors.ts";
import type { ParserSpec } from "../framing-spec.ts";
import type { Parser } from "./parser.ts";
import { withPrompts } from "./parser.ts";

const PROMPT_TYPES = new Map([
  ["$", "user"],
  ["#", "root"],
  [">", "generic"],
]);

/** A longer line is never taken for a prompt. */
const MAX_LINE_CHARACTERS = 1024;
/** Time per character grows with the compiled size, and counted repeats multiply it. */
const MAX_PROGRAM_SIZE = 2000;

function compile(pattern: string): RE2JS {
  const engine: { RE2JS: typeof RE2JS } = createRequire(import.meta.url)("re2js");
  try {
    return engine.RE2JS.compile(pattern);
  } catch (error) {
    throw invalidArgument(
      `custom_prompt is not a usable regex: ${messageOf(error)}.`,
      "Use RE2 syntax, which has no lookaround or backreferences, and escape characters such as $ and (.",
    );
  }
}

export function shellPromptParser({ custom_prompt }: ParserSpec): Parser {
  const custom = custom_prompt === undefined ? undefined : compile(custom_prompt);
  if (custom && custom.programSize() > MAX_PROGRAM_SIZE) {
    throw limitExceeded(`custom_prompt compiles to over ${MAX_PROGRAM_SIZE} steps.`, "Use smaller counted repeats.");
  }

  function read(line: string): object | undefined {
    if (line.length > MAX_LINE_CHARACTERS) return undefined;
    const prompt = stripVTControlCharacters(line);
    const type = custom?.test(prompt) ? "custom" : PROMPT_TYPES.get(prompt.trimEnd().slice(-1));
    return type ? { parser: "shell_prompt", prompt, prompt_type: type } : undefined;
  }

  return {
    parse: (payload) => read(payload.toString()),
    adapt: (framing) => withPrompts(framing, (unfinished) => read(unfinished) !== undefined),
  };
}
