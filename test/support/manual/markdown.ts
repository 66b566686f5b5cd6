import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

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

/** The anchors that GitHub gives a page's headings. A heading that repeats gets -1, -2 and so on. */
function anchorsOf(page: string): string[] {
  const slugs = headingsOf(page).map((heading) =>
    heading
      .replace(/\]\([^)]*\)/g, "")
      .replace(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-")
      .toLowerCase(),
  );
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((other) => other === slug).length;
    return earlier ? `${slug}-${earlier}` : slug;
  });
}

/** A page's relative links, with the file that each leads to. */
export function linksOf(path: string): { link: string; file: string; anchor?: string }[] {
  const prose = proseOf(readFileSync(path, "utf8")).replace(/`[^`\n]*`/g, "");
  return [...prose.matchAll(/\]\((?!\w+:)(([^)#]*)(?:#([^)]*))?)\)/g)].map(([, link, target, anchor]) => ({
    link,
    file: target ? join(dirname(path), target) : path,
    anchor,
  }));
}

/** The links of a page that lead to no file or to no heading, each as "PAGE: LINK". */
export function brokenLinksOf(path: string): string[] {
  return linksOf(path)
    .filter(
      ({ file, anchor }) => !existsSync(file) || (anchor && !anchorsOf(readFileSync(file, "utf8")).includes(anchor)),
    )
    .map(({ link }) => `${path}: ${link}`);
}
