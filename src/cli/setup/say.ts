export function printLines(...lines: string[]): void {
  process.stdout.write(`${lines.join("\n")}\n`);
}

export function indented(text: string, spaces = 2): string {
  return text.trimEnd().replace(/^(?=.)/gm, " ".repeat(spaces));
}
