import { existsSync, realpathSync } from "node:fs";
import { isAbsolute, join, relative, resolve, sep } from "node:path";
import { entriesOf, readText } from "../toolchains/project-files.ts";
import { configValue } from "../toolchains/sdkconfig.ts";
import type { Place, Search } from "./finding.ts";

const MAX_ENTERED = 32;
const MAX_CACHED = 10_000;
/** A search reads files, so a build with endless messages gets only this many. */
const MAX_SEARCHES = 100;
/** Folders of a project that tools generate or download into. An edit there does not last. */
const NOT_OWN =
  /^(?:build(?:[-_][^\\/]*)?|cmake-build-[^\\/]*|managed_components|\.pio|\.embuild)[\\/]|^target[\\/](?:[^\\/]+[\\/])?(?:debug|release)[\\/]/;

/** Windows opens forward slashes too, and they need no escape in a reply or a command. */
const slashed = (path: string): string => path.replaceAll(sep, "/");

/** A path that the project can open: relative if it is inside, and otherwise absolute. */
export function isInside(file: string): boolean {
  return !isAbsolute(file) && file.split(/[\\/]/)[0] !== "..";
}

/** True for a file that the user writes. */
export function isOwn(file: string | undefined): boolean {
  return file !== undefined && isInside(file) && !NOT_OWN.test(file) && !file.startsWith("<");
}

/** Finds the project's files that a build's messages speak of. */
export class ProjectPaths {
  private readonly directory: string;
  /** Tools print the real path of a project that is reached through a link. */
  private readonly roots: string[];
  private readonly cache = new Map<string, string>();
  private entered: string[] = [];
  private searches = 0;

  constructor(directory: string) {
    this.directory = directory;
    this.roots = [directory, realpathSync(directory)];
  }

  /** Notes a folder that make enters. It is kept after make leaves: stderr may be read later than stdout. */
  enter(folder: string): void {
    this.entered = [folder, ...this.entered.filter((other) => other !== folder)].slice(0, MAX_ENTERED);
    this.cache.clear();
  }

  /** The path from the project, or the absolute one for a file outside. One that cannot be found stays as printed. */
  openable(file: string, compilesIn = "build"): string {
    const key = `${compilesIn}\n${file}`;
    const path = this.cache.get(key) ?? this.find(file, compilesIn);
    if (this.cache.size >= MAX_CACHED) this.cache.clear();
    this.cache.set(key, path);
    return path;
  }

  /** The text with the project's folder left out of its paths. */
  shortened(text: string): string {
    // On Windows, CMake prints forward slashes, and other tools mix both kinds.
    const prefixes = this.roots.flatMap((root) => (root === sep ? [] : [root + sep, `${root}/`, `${slashed(root)}/`]));
    return prefixes.reduce((rest, prefix) => rest.replaceAll(` ${prefix}`, " "), text);
  }

  search({ among, text, line, orFirstFile }: Search): Place | undefined {
    if (this.searches++ >= MAX_SEARCHES) return undefined;
    const files = this.filesOf(among).filter((file) => existsSync(file));
    const [first] = files;
    if (!first) return undefined;
    if (!text) return { file: this.openable(first), ...(line && { line }) };
    const matches = files.flatMap((file) =>
      readText(file)
        .split("\n")
        .flatMap((row, index) => (text.test(row) && !/^\s*#(?! CONFIG_)/.test(row) ? [{ file, line: index + 1 }] : [])),
    );
    const found = matches.find((match) => match.line === line) ?? matches[0] ?? (orFirstFile && { file: first });
    return found ? { ...found, file: this.openable(found.file) } : undefined;
  }

  private find(file: string, compilesIn: string): string {
    const bases = isAbsolute(file) ? ["."] : [...this.entered, ".", compilesIn];
    const path = bases.map((base) => resolve(this.directory, base, file)).find((candidate) => existsSync(candidate));
    if (!path && !isAbsolute(file)) return file;
    return this.roots.map((root) => slashed(relative(root, path ?? file))).find(isInside) ?? path ?? file;
  }

  private filesOf(among: Search["among"]): string[] {
    const at = (...parts: string[]): string => join(this.directory, ...parts);
    const named = (name: RegExp, ...folders: string[]): string[] =>
      folders.flatMap((folder) => entriesOf(at(folder), name));
    if (typeof among === "object") {
      if ("source" in among)
        return [".", "src", "main"].map((folder) => resolve(this.directory, folder, this.openable(among.source)));
      return [at(among.component, "CMakeLists.txt"), at("components", among.component, "CMakeLists.txt")];
    }
    if (among === "overlay") return named(/\.(?:overlay|dtsi?|keymap)$/, ".", "boards", "socs");
    if (among === "manifest")
      return [at("main"), ...named(/^[^.]/, "components"), at()].map((folder) => join(folder, "idf_component.yml"));
    const defaults = [at("sdkconfig.defaults"), ...named(/^sdkconfig\.defaults\./, "."), at("sdkconfig")];
    if (among === "config") return [...defaults, at("prj.conf"), ...named(/\.conf$/, ".", "boards", "socs")];
    const chosen = defaults.reverse().map((file) => configValue(file, "PARTITION_TABLE_CUSTOM_FILENAME"));
    return [resolve(this.directory, chosen.find(Boolean) ?? "partitions.csv")];
  }
}
