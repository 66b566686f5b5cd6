/** A call or a command of a page, and the reply that the page shows for it. */
export interface Exchange {
  request: string;
  reply: string;
}

/** How a request's line starts, by the language of its block. */
export const PROMPTS = { mcp: "→ ", console: "$ " };

type Language = keyof typeof PROMPTS;

/** A request goes on while its next line is indented: after a comma in a call, or after a backslash in a command. */
const REQUEST = { mcp: /^→ ((?:.*,\n(?= ))*.*)\n/m, console: /^\$ ((?:.*\\\n)*.*)\n/m };

export function exchangesOf(language: Language, body: string): Exchange[] {
  const [before, ...parts] = body.split(REQUEST[language]);
  if (before !== "") throw new Error(`A ${language} block must start with "${PROMPTS[language]}".`);
  return parts.flatMap((request, index) => (index % 2 ? [] : [{ request, reply: tidied(parts[index + 1]) }]));
}

export function bodyOf(language: Language, exchanges: Exchange[]): string {
  const texts = exchanges.map(({ request, reply }) => `${PROMPTS[language]}${request}\n${reply && `${reply}\n`}`);
  return texts.join(language === "mcp" ? "\n" : "");
}

export function callOf(request: string): { tool: string; args: object } {
  const [, tool, json] = /^(\S+)\s*(.*)$/s.exec(request);
  return { tool, args: JSON.parse(json || "{}") };
}

/** Editors drop the spaces at the end of a line, and a reader cannot see them. */
export function tidied(text: string): string {
  return text.replace(/[ \t\r]+$/gm, "").trimEnd();
}

/** What differs from one run, machine or compiler to the next. */
const VARYING = [
  // Durations, offsets and process ids, as a field of JSON or of the command line's outline.
  /(?<=(?:"|^ *)(\w+_ms|ms|from|next|start|end|offset|pid)(?:":|: ))[\d.]+/gm,
  /(?<=\(pid |^\S* ?\S* ?-- \w+ at )\d+/gm,
  /\b\d+(\.\d+)? m?s\b/g,
  /\d{4}-\d\d-\d\d[T ][\d:.]+Z?|\d{8}T\d+Z|\b\d\d:\d\d:\d\d(\.\d+)?/g,
  // Code addresses, approval tokens, loopback ports and the name of the project's state folder.
  /(?<=(?:"address":"|\baddress: ))0x[\da-f]+/g,
  /(?<="token":")[^"]+/g,
  /(?<=127\.0\.0\.1:)\d+/g,
  /(?<=\/benchwire\/firmware-)\w+/g,
];

/** Whether the old firmware prints anything before `flash` replaces it depends on how long the build takes. */
const SKIPPED_BY_FLASH = /(?<="stage":"boot".*),"skipped":\d+/g;

export function masked(reply: string, varying: RegExp[] = []): string {
  const steady = reply.replaceAll(SKIPPED_BY_FLASH, "");
  return [...varying, ...VARYING].reduce((text, pattern) => text.replaceAll(pattern, "…"), steady);
}
