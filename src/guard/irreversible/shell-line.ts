/**
 * A word, an operator or a comment. Brackets and commas only separate words, so that a Tcl block and a Python list
 * read as commands too. A quote that is never closed runs to the end of the line.
 */
const TOKEN = /#.*|\$\(|\|\|?|[;&`\r\n]|(?:"(?:\\.|[^"\\])*"?|'[^']*'?|\\.|\$(?!\()|[^\s;&|`(){}[\],<>"'$])+/g;
const QUOTING = /"((?:\\.|[^"\\])*)"?|'([^']*)'?|\\([ "'])/g;
const OPERATOR = /^(?:\$\(|\|\|?|[;&`\r\n])$/;
const BEFORE_PROGRAM = /^(?:\w+=.*|sudo|time|if|then|else|do|while|!)$/s;
const PRINTS = /^(?:echo|printf)$/;
/** These show or search their arguments, and never run them. */
const SHOWS_TEXT =
  /^(?:[efz]?grep|rg|ag|ack|findstr|select-string|echo|printf|print|cat|less|more|head|tail|sed|awk|wc|sort|uniq|cut|tr|tee|ls|diff|git|gh|man|info|apropos|help|usage|\?|which|whereis|type|history|printenv|vim?|nano)$/;
const DEVICE_FILE = /^\/dev\/(?:tty.|cu\.|serial\/|tcp\/)/;
/** Enough for `ssh host "sh -c 'openocd -c ...'"`. */
const MAX_DEPTH = 4;

/** `C:\bin\ESPEFUSE.exe` and `./espefuse.py` are both `espefuse`. */
export function programName(word: string): string {
  const name = word.slice(Math.max(word.lastIndexOf("/"), word.lastIndexOf("\\")) + 1);
  return name.toLowerCase().replace(/\.(?:exe|py|bat|cmd|sh)$/, "");
}

const programOf = (words: string[]): string => programName(words.find((word) => !BEFORE_PROGRAM.test(word)) ?? "");

function unquote(word: string): string {
  return word.replace(QUOTING, (_, double?: string, single?: string, escaped?: string) =>
    double === undefined ? (single ?? escaped ?? "") : double.replace(/\\(["\\])/g, "$1"),
  );
}

/** The command itself unless it only shows text, and the commands in its arguments, as with `sh -c` or `openocd -c`. */
export function commandsInWords(words: string[], feedsProgram = false, depth = 0): string[][] {
  const program = programOf(words);
  const typesElsewhere = PRINTS.test(program) && (feedsProgram || words.some((word) => DEVICE_FILE.test(word)));
  const runs = typesElsewhere || !SHOWS_TEXT.test(program);
  const scripts = depth < MAX_DEPTH ? words.filter((word) => (runs ? /\s/.test(word) : word.includes("$("))) : [];
  const inner = scripts.flatMap((script) =>
    commandsInLine(runs ? script.replace(/^-[\w-]+=|\\[rn](?![\w.-]*[\\/])/g, "\n") : script, depth + 1),
  );
  return runs ? [words, ...inner] : inner;
}

/** Every command that a shell might run for this line, each as its words. It reads any text, and expands nothing. */
export function commandsInLine(line: string, depth = 0): string[][] {
  let words: string[] = [];
  const commands = [{ words, piped: false }];
  for (const [token] of line.matchAll(TOKEN)) {
    if (OPERATOR.test(token)) {
      words = [];
      commands.push({ words, piped: token === "|" });
    } else if (!token.startsWith("#")) words.push(unquote(token));
  }
  return commands.flatMap((command, at) => {
    const next = commands[at + 1];
    return commandsInWords(
      command.words,
      Boolean(next?.piped) && !SHOWS_TEXT.test(programOf(next?.words ?? [])),
      depth,
    );
  });
}
