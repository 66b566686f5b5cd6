import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { type ReadResourceResult, type Resource, ResourceNotFoundError } from "@modelcontextprotocol/server";
import { isFolder } from "../../base/find-program.ts";
import { nearestName } from "../../base/nearest.ts";
import { packagePath } from "../../base/package-root.ts";
import { MANUAL_URI } from "./uris.ts";

const FOLDERS = ["start", "guides", "reference"];
const SINGLE_PAGES = ["troubleshooting.md"];
const DESCRIPTION_LENGTH = 160;
const LONG_PAGE_LENGTH = 12_000;
/** Code comes first, so that nothing inside it is taken for a link or a heading. */
const CODE_OR_LINK = /^```[\s\S]*?^```|`[^`\n]*`|!?\[((?:[^[\]]|\[[^[\]]*\]|\[\[[^[\]]*\]\])*)\]\(([^\s)]+)\)/gm;
const CODE_OR_HEADING = /^```[\s\S]*?^```|^(#{1,6}) (.*)$/gm;

const mimeTypeOf = (page: string): string => (page.endsWith(".json") ? "application/schema+json" : "text/markdown");

/** The anchor that GitHub gives a heading. */
const anchorOf = (heading: string): string =>
  heading
    .toLowerCase()
    .replace(/[^\p{L}\p{N}_ -]/gu, "")
    .replaceAll(" ", "-");

/** The title of a page, and the first sentence of its first paragraph. */
function summaryOf(markdown: string): Pick<Resource, "title" | "description"> {
  const paragraphs = markdown.replace(/^```[\s\S]*?^```|<!--[\s\S]*?-->/gm, "").split(/\n\s*\n/);
  const opening = paragraphs.map((each) => each.trim()).find((each) => /^[^#|>!-]/.test(each)) ?? "";
  const plain = opening.replace(CODE_OR_LINK, (code, label) => label ?? code).replace(/\s+/g, " ");
  const sentence = /^.*?\.(?= |$)/.exec(plain)?.[0] ?? plain;
  const short = sentence.length > DESCRIPTION_LENGTH ? `${sentence.slice(0, DESCRIPTION_LENGTH - 1)}…` : sentence;
  const advice = markdown.length > LONG_PAGE_LENGTH ? " It is long: add #HEADING to the URI for one section." : "";
  return { title: /^# (.*)$/m.exec(markdown)?.[1], description: short + advice };
}

/** The part of a page under the heading that has this anchor, or else one that starts with it. */
function sectionOf(markdown: string, anchor: string, uri: string): string {
  const headings = [...markdown.matchAll(CODE_OR_HEADING)].flatMap(({ 1: marks, 2: title = "", index }) =>
    marks ? [{ level: marks.length, anchor: anchorOf(title), index }] : [],
  );
  const first =
    headings.find((each) => each.anchor === anchor) ?? headings.find((each) => each.anchor.startsWith(anchor));
  if (!first) {
    const anchors = headings.map((each) => `#${each.anchor}`).join(", ");
    throw new ResourceNotFoundError(uri, `The page has no such section. It has: ${anchors}.`);
  }
  const next = headings.find(({ level, index }) => index > first.index && level <= first.level);
  return markdown.slice(first.index, next?.index);
}

/** The pages of the installed package's `docs` folder, as resources. Only a listed page can be read. */
export class Manual {
  private readonly folder: string;
  /** Paths from `folder`, with forward slashes. */
  private readonly pages: string[];

  constructor(folder = packagePath("docs")) {
    this.folder = folder;
    const pagesIn = (name: string): string[] =>
      (isFolder(join(folder, name)) ? readdirSync(join(folder, name)) : [])
        .filter((file) => /\.(?:md|json)$/.test(file))
        .sort()
        .map((file) => `${name}/${file}`);
    this.pages = [...FOLDERS.flatMap(pagesIn), ...SINGLE_PAGES.filter((page) => existsSync(join(folder, page)))];
  }

  list(): Resource[] {
    return this.pages.map((page) => ({
      uri: MANUAL_URI + page,
      name: page,
      ...(page.endsWith(".md")
        ? summaryOf(this.textOf(page))
        : { title: posix.basename(page), description: "The JSON Schema of benchwire.toml." }),
      mimeType: mimeTypeOf(page),
    }));
  }

  /** A URI with an anchor gives only that section. */
  read(uri: string): ReadResourceResult {
    const [page = "", anchor] = uri.slice(MANUAL_URI.length).split("#");
    if (!this.pages.includes(page)) {
      const nearest = nearestName(page, this.pages);
      const advice = nearest ? `The nearest is ${MANUAL_URI}${nearest}.` : "This installation has no docs folder.";
      throw new ResourceNotFoundError(uri, `The manual has no such page. ${advice}`);
    }
    const whole = this.textOf(page);
    const text = page.endsWith(".md")
      ? this.withUsableLinks(page, anchor ? sectionOf(whole, anchor.toLowerCase(), uri) : whole)
      : whole;
    return { contents: [{ uri, mimeType: mimeTypeOf(page), text }] };
  }

  private textOf(page: string): string {
    return readFileSync(join(this.folder, page), "utf8").replaceAll("\r\n", "\n");
  }

  /** A link to a page becomes its URI, and one to another installed file becomes its path. Others keep only their words. */
  private withUsableLinks(page: string, markdown: string): string {
    return markdown.replace(CODE_OR_LINK, (all, label: string, target: string | undefined) => {
      if (target === undefined || /^[a-z]+:/i.test(target)) return all;
      const [file, anchor] = target.split("#");
      const linked = file ? posix.join(posix.dirname(page), file) : page;
      if (this.pages.includes(linked)) return `[${label}](${MANUAL_URI}${linked}${anchor ? `#${anchor}` : ""})`;
      const path = join(this.folder, linked);
      return existsSync(path) ? `[${label}](<${path}>)` : label;
    });
  }
}
