const PROMPT = "uart:~$ ";
const COLUMNS = 80;

/**
 * The output of Zephyr's shell, after subsys/shell. Each method returns the pieces that the shell writes one by one,
 * so a caller can put a pause between any two.
 */
export class ZephyrShell {
  echo = true;
  private typed = "";
  private logged = 0;

  prompt(): string[] {
    return [`\x1b[1;32m${PROMPT}\x1b[m`];
  }

  /** Erases the prompt and what is typed, prints a line, and draws both again. */
  print(line: string): string[] {
    const shown = this.echo ? this.typed : "";
    const length = PROMPT.length + shown.length;
    const [left, up] = [length % COLUMNS, Math.floor(length / COLUMNS)];
    const erase = `${left ? `\x1b[${left}D` : ""}${up ? `\x1b[${up}A` : ""}\x1b[J`;
    return [erase, line.slice(0, 24), `${line.slice(24)}\r\n`, ...this.prompt(), wrapped(shown, PROMPT.length)];
  }

  log(): string[] {
    return this.print(`[00:00:${String(this.logged % 60).padStart(2, "0")}.000,000] <inf> app: tick ${this.logged++}`);
  }

  type(text: string): string[] {
    const column = PROMPT.length + this.typed.length;
    this.typed += text;
    return this.echo ? [wrapped(text, column)] : [];
  }

  /** Enter: the command's output, and a new prompt. */
  enter(answer: string): string[] {
    this.typed = "";
    return ["\r\n", `${answer}\r\n`, ...this.prompt()];
  }
}

/** The shell ends each full row itself. */
function wrapped(text: string, column: number): string {
  return [...text].map((character, at) => ((column + at + 1) % COLUMNS ? character : `${character}\r\n`)).join("");
}
