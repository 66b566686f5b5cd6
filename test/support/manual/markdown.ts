import { existsSync, readdirSync } from "node:fs";

export interface Block {
  /** The first word after the opening fence. */
  language: string;
  /** The second word, if any. */
  mark?: string;
  body: string;
  /** Where the body starts in the page. */
  offset: number;
  line: number;
  /** The headings before the block, the page's title first. */
  headings: string[];
}

const FENCED = /^```(\S*) ?(\S*)\n(.*?)^```$/dgms;

/** The page with its code blocks blanked, so that offsets stay as they are. */
export function proseOf(page: string): string {
  return page.replace(FENCED, (block) => block.replace(/[^\n]/g, " "));
}

export function headingsOf(page: string): string[] {
  return [...proseOf(page).matchAll(/^#+ (.+)$/gm)].map(([, heading]) => heading);
}

export function blocksOf(page: string): Block[] {
  return [...page.matchAll(FENCED)].map(({ 1: language, 2: mark, 3: body, index, indices }) => ({
    language,
    mark: mark || undefined,
    body,
    offset: indices[3][0],
    line: page.slice(0, index).split("\n").length,
    headings: headingsOf(page.slice(0, index)),
  }));
}

/** The Markdown files directly in a folder, as paths from the repository's root. */
export function pagesIn(folder: string): string[] {
  const names = existsSync(folder) ? readdirSync(folder) : [];
  return names.filter((name) => name.endsWith(".md")).map((name) => `${folder}/${name}`);
}
