// What a caller may hand to gdb. It is checked before the core is halted.
import { BenchError, invalidArgument } from "../base/errors.ts";
import { irreversibleInCommand, irreversibleInLine } from "../guard/irreversible/commands.ts";

/** `=`, `+=`, `<<=` and the like, but no comparison. */
const ASSIGNMENT = /(?:<<|>>|[-+*/%&|^])=|(?<![=!<>])=(?!=)/;

/** They would wait for more lines, take gdb away from the board, or only pause our QEMU. gdb accepts the start of a name for the whole. */
const UNUSABLE =
  /^(?:(?:q|qui?t?|exit|k|kill?|r|run?|start[i]?|tar(?:get)?|det(?:ach)?|disc(?:onnect)?|attach|(?:exec-|core-)?file|load|define|document|commands|while|if)(?![\w-])|(?:py|python|pi|python-interactive|guile|mon\w* +system_reset)$)/;

/** Commands that reach only the chip. `frame apply` and `thread apply` would run any other command. */
const ON_CHIP = new RegExp(
  `^(?:${[
    "(?:i|info|x|p|print|output|printf|echo|call|ptype|whatis|bt|backtrace|where|l|list|disassemble|up|down)(?=$|[ /])",
    "(?:s|step|n|next|si|stepi|ni|nexti|finish|until|advance|c|continue|return|jump)(?=$| )",
    "(?:b|break|tbreak|hbreak|watch|rwatch|awatch|delete)(?=$| )",
    "(?:f|frame|thread)(?: +\\d+)?$",
    "set +(?:var |variable |[$*{])",
    "mon(?:itor)? +(?:m[dw][bhwd]|reg|targets|version|info|flash (?:banks|info)|stm32\\w+ (?:lock|unlock|options?_(?:read|write)))(?: +\\w+)*$",
  ].join("|")})`,
);

/** The text with its string and character literals blanked out. Positions stay as they are. */
function withoutLiterals(text: string): string {
  return text.replace(/"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)'/g, (literal) => " ".repeat(literal.length));
}

function checkOneLine(argument: string, text: string): void {
  if (/[\x00-\x08\x0a-\x1f]/.test(text))
    throw invalidArgument(`Each item of ${argument} must be one line.`, "Give several items instead.");
}

/** gdb's own functions all start so, and `$_shell` is one. A literal is no excuse: each language quotes its own way. */
function usesGdbFunction(text: string): boolean {
  return text.includes("$_");
}

/** Why this expression may not be evaluated for looking, if it may not. gdb itself refuses calls. */
export function whyNotReadOnly(expression: string): string | undefined {
  if (usesGdbFunction(expression)) return "gdb's own $_ functions and variables are not available.";
  const code = withoutLiterals(expression);
  return ASSIGNMENT.test(code) || /\+\+|--/.test(code) ? "This would write. Use `set`, or == to compare." : undefined;
}

export function checkReadOnly(argument: string, expression: string): void {
  checkOneLine(argument, expression);
  const reason = whyNotReadOnly(expression);
  if (reason) throw invalidArgument(`${argument} cannot be ${JSON.stringify(expression)}.`, reason);
}

/** What an assignment writes to. */
export function targetOf(assignment: string): string {
  checkOneLine("set", assignment);
  const target = assignment.slice(0, ASSIGNMENT.exec(withoutLiterals(assignment))?.index ?? 0).trim();
  if (target && !usesGdbFunction(assignment)) return target;
  throw invalidArgument(`set cannot be ${JSON.stringify(assignment)}.`, 'Give an assignment, such as "gain = 3".');
}

export function checkCommand(command: string, onChipOnly: boolean): void {
  checkOneLine("commands", command);
  const line = command.trim();
  if (onChipOnly && (!ON_CHIP.test(line) || usesGdbFunction(line))) {
    throw new BenchError(
      "denied",
      `${JSON.stringify(line)} is refused: with a guard, or without spawn, gdb may not reach the host's shell or files.`,
      "Use commands that act on the chip, by their full names: info, x, print, call, backtrace, disassemble, step, set var.",
    );
  }
  if (UNUSABLE.test(line)) {
    throw invalidArgument(
      `${JSON.stringify(line)} cannot be used here.`,
      "debug attaches and detaches by itself, and a command is one line. Use `flash` to load firmware, and `reset` to run it again.",
    );
  }
}

/** What these assignments and commands do that can never be undone, a sentence each. */
export function irreversibleEffects(assignments: string[], commands: string[]): string[] {
  const written = [...assignments, ...commands].flatMap((text) => {
    const [target = "", value] = text.split(ASSIGNMENT);
    const addresses = value === undefined ? [] : (target.match(/\b0x[\da-f]+/gi) ?? []);
    return addresses.flatMap((address) => irreversibleInCommand(["mww", address, value?.trim() ?? ""]));
  });
  const run = commands.flatMap((line) => irreversibleInLine(line.replace(/^\s*!/, "")));
  return [...new Set([...written, ...run].map(({ effect }) => effect))];
}
