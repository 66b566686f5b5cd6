import { homedir } from "node:os";
import * as z from "zod";
import { maskCredentials } from "./credentials.ts";
import { invalidArgument, reportOf } from "./errors.ts";

const BLANKS = " \t\r\n";
const OPERATORS = "|&;<>`";

/**
 * Splits a command as a POSIX shell would, expanding nothing but a leading `~`.
 * On Windows a backslash is an ordinary character, so that paths can be typed as they are.
 */
export function splitCommand(command: string, platform: NodeJS.Platform = process.platform): string[] {
  const text = command.trimStart();
  const escapes = platform !== "win32";
  const words: string[] = [];
  let word: string | undefined;
  let quote: string | undefined;
  let afterLineEnd = false;
  const append = (part: string): void => {
    if (afterLineEnd) throw needsShell("a line break", command, platform);
    word = (word ?? "") + part;
  };

  for (let at = 0; at < text.length; at++) {
    const char = text.charAt(at);
    const next = text.charAt(at + 1);
    if (char === quote) quote = undefined;
    else if (quote === "'") append(char);
    else if (char === "\\" && escapes && (next === "\n" || text.startsWith("\r\n", at + 1))) {
      at = text.indexOf("\n", at);
    } else if (char === "\\" && escapes && next !== "" && (!quote || '"\\$`'.includes(next))) {
      append(next);
      at++;
    } else if (quote) append(char);
    else if (char === "'" || char === '"') {
      quote = char;
      append("");
    } else if (BLANKS.includes(char)) {
      if (word !== undefined) words.push(word);
      word = undefined;
      afterLineEnd ||= char === "\n";
    } else if (OPERATORS.includes(char)) throw needsShell(next === char ? char + next : char, command, platform);
    else if (char === "$" && next === "(") throw needsShell("$(", command, platform);
    else if (char === "~" && word === undefined && `/${BLANKS}${escapes ? "" : "\\"}`.includes(next)) append(homedir());
    else append(char);
  }

  if (quote) {
    throw invalidArgument(`The command has a ${quote} that is never closed.`, "Close the quote, or quote it in turn.");
  }
  if (word !== undefined) words.push(word);
  if (!words[0]) throw invalidArgument("The command is empty.", "Give a program and its arguments, such as `bash`.");
  return words;
}

/** A command in a configuration file: one string, quoted as for `spawn`, or a list with a string for each argument. */
export const commandSchema = z.preprocess(
  (value, context) => {
    if (typeof value !== "string") return value;
    try {
      return splitCommand(value);
    } catch (error) {
      const { message, hint } = reportOf(error);
      context.addIssue({ code: "custom", message: `${message} ${hint}` });
      return z.NEVER;
    }
  },
  z
    .array(z.string(), { error: 'Expected a command, such as "make all" or ["make", "all"]' })
    .refine((words) => Boolean(words[0]), "The first string names the program to run"),
);

/** The command that runs `script` in the system's shell, quoted for `splitCommand`. */
export function inShell(script: string, platform: NodeJS.Platform = process.platform): string {
  return platform === "win32"
    ? `cmd /c '${script.replaceAll("'", `'"'"'`)}'`
    : `sh -c '${script.replaceAll("'", "'\\''")}'`;
}

function needsShell(operator: string, command: string, platform: NodeJS.Platform): Error {
  return invalidArgument(
    `The command has ${operator} outside quotes, but no shell is run.`,
    `Run it in one: ${inShell(maskCredentials(command).trim(), platform)}`,
  );
}

/**
 * The exact command line for cmd.exe, which does not quote as other programs do: for a .cmd or .bat file, whose
 * arguments stay text, and for `cmd /c SCRIPT`, whose script stays as written. Undefined for any other program.
 */
export function batchInvocation(
  program: string,
  args: string[],
  platform: NodeJS.Platform = process.platform,
): { program: string; commandLine: string } | undefined {
  if (platform !== "win32") return undefined;
  const [flag = "", script, ...more] = args;
  if (/(?:^|[\\/])cmd\.exe$/i.test(program) && /^\/[ck]$/i.test(flag) && script && more.length === 0)
    return { program, commandLine: `/s ${flag} "${script}"` };
  if (!/\.(cmd|bat)$/i.test(program)) return undefined;
  const words = [program, ...args].map(quoteForCmd).join(" ");
  return { program: process.env.ComSpec ?? "cmd.exe", commandLine: `/d /e:on /v:off /s /c "${words}"` };
}

function quoteForCmd(word: string): string {
  if (/[\r\n]/.test(word)) {
    throw invalidArgument("A batch file cannot take an argument with a line break.", "Remove the line break.");
  }
  if (/^[\w.:/\\@+-]+$/.test(word)) return word;
  const escaped = word
    .replace(/\\+/g, (run, at: number) => ((word[at + run.length] ?? '"') === '"' ? run + run : run))
    .replaceAll('"', '""')
    // cmd has no escape for %. An empty slice of %cd% after the % keeps it from starting a variable's name.
    .replaceAll("%", "%%cd:~,%");
  return `"${escaped}"`;
}

/** A command as one line, with quotes round the words that have spaces. */
export function joinCommand(command: readonly string[]): string {
  return command.map((word) => (/\s/.test(word) ? `'${word.replaceAll("'", "'\\''")}'` : word)).join(" ");
}
