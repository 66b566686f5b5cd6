export const code = (text) => `\`${text}\``;
export const codes = (texts) => texts.map(code).join(", ");
export const link = (title, text = title) => `[${text}](#${title.toLowerCase().replaceAll(" ", "-")})`;

/** Escapes what Markdown would take for emphasis or HTML. Descriptions are plain text, apart from `code`. */
export const prose = (text) => text.replace(/`[^`]*`|[*<]/g, (found) => (found.length > 1 ? found : `\\${found}`));

const row = (cells) => `| ${cells.map((cell) => prose(String(cell)).replaceAll("|", "\\|")).join(" | ")} |`;

/** A table, or nothing if it has no rows. An empty cell stands for a missing comment, so write "-" for none. */
export const table = (head, rows) =>
  rows.length > 0 ? [head, head.map(() => "---"), ...rows].map(row).join("\n") : "";

/** Joins nested lists of paragraphs, and drops the empty ones. */
export function page(title, ...blocks) {
  const notice = "<!-- Made by `npm run docs` from the code and its comments. Edit those, not this page. -->";
  return `${[`# ${title}`, ...blocks.flat(Infinity), notice].filter(Boolean).join("\n\n")}\n`;
}

/** The table rows that have an empty cell, each after its heading. */
export function blankRows(text) {
  return text.split(/^#+ /m).flatMap((section) => {
    const [heading, ...lines] = section.split("\n");
    return lines.filter((line) => line.includes("|  |")).map((line) => `${heading}: ${line}`);
  });
}
