import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join, parse, resolve, sep } from "node:path";
import { entriesOf, readText } from "./project-files.ts";

/** Bounds the expansion of a `${…}` that refers to itself. PlatformIO reports that mistake when it builds. */
const MAX_EXPANSIONS = 100;
const MAX_FOLDER_DEPTH = 8;

/** What PlatformIO knows of the options that Benchwire reads, beyond their text in the file. */
const OPTIONS = new Map<string, { oldName?: string; variable?: string; isList?: boolean; usual?(): string }>([
  ["platformio.default_envs", { oldName: "env_default", variable: "PLATFORMIO_DEFAULT_ENVS", isList: true }],
  ["platformio.core_dir", { oldName: "home_dir", variable: "PLATFORMIO_CORE_DIR", usual: usualCoreFolder }],
  ["platformio.packages_dir", { variable: "PLATFORMIO_PACKAGES_DIR", usual: () => `\${platformio.core_dir}/packages` }],
  ["platformio.workspace_dir", { variable: "PLATFORMIO_WORKSPACE_DIR", usual: () => `\${PROJECT_DIR}/.pio` }],
  ["platformio.build_dir", { variable: "PLATFORMIO_BUILD_DIR", usual: () => `\${platformio.workspace_dir}/build` }],
  ["platformio.test_dir", { variable: "PLATFORMIO_TEST_DIR", usual: () => "test" }],
  ["env.monitor_speed", { oldName: "monitor_baud" }],
]);

/** On Windows, PlatformIO prefers a folder at the root of the home's drive, if there is one. */
export function usualCoreFolder(): string {
  const atRoot = join(parse(homedir()).root, ".platformio");
  return process.platform === "win32" && existsSync(atRoot) ? atRoot : join(homedir(), ".platformio");
}

/** platformio.ini with its `extra_configs`, `extends` and `${…}`, parsed here because pio is slow to start. */
export class PlatformioIni {
  private readonly sections = new Map<string, Map<string, string>>();
  private readonly directory: string;

  constructor(directory: string) {
    this.directory = directory;
    const files = new Set([join(directory, "platformio.ini")]);
    for (const file of files) {
      this.read(readText(file));
      for (const pattern of this.list("platformio", "extra_configs")) {
        for (const match of glob(resolve(directory, pattern.replace(/^~/, homedir())))) files.add(match);
      }
    }
  }

  environments(): string[] {
    return [...this.sections.keys()].filter((name) => name.startsWith("env:")).map((name) => name.slice(4));
  }

  get(section: string, option: string, budget = { left: MAX_EXPANSIONS }): string | undefined {
    const text = this.unexpanded(section, option)?.replace(/(?<!\$)\$PROJECT_HASH/g, () => `\${PROJECT_HASH}`);
    return text?.replace(/\$\{(?:([^.}()]+)\.)?([^}]+)\}/g, (whole, from, name) => {
      if (budget.left-- <= 0) return "";
      if (from === "sysenv") return process.env[name] ?? "";
      if (from === "this" && name === "__env__") return section.slice("env:".length);
      if (from) return this.get(from === "this" ? section : from, name, budget) ?? "";
      if (name === "PROJECT_DIR") return this.directory;
      const hash = createHash("sha1").update(this.directory).digest("hex").slice(0, 10);
      return name === "PROJECT_HASH" ? `${basename(this.directory)}-${hash}` : whole;
    });
  }

  list(section: string, option: string): string[] {
    return splitList(this.get(section, option));
  }

  /** One of the `*_dir` options of [platformio], as an absolute path. */
  folder(option: string): string {
    return resolve(this.directory, (this.get("platformio", option) ?? "").replace(/^~/, homedir()));
  }

  /** A variable replaces the file's value, but adds to a list. An option's old name stands for its new one. */
  private unexpanded(section: string, option: string): string | undefined {
    const scope = `${section.split(":")[0]}.`;
    const known = [...OPTIONS].find(
      ([key, { oldName }]) => key === scope + option || (key.startsWith(scope) && oldName === option),
    );
    if (!known) return this.written(section, [option]);
    const [key, { oldName, variable, isList, usual }] = known;
    const written = this.written(section, [key.slice(scope.length), oldName]);
    const exported =
      variable && (process.env[variable] || (oldName && process.env[`PLATFORMIO_${oldName.toUpperCase()}`]));
    if (exported) return isList && written ? `${written}\n${exported}` : exported;
    return written ?? usual?.();
  }

  /** The last section named by `extends` wins, and [env] is tried after them all. [DEFAULT] is part of each. */
  private written(section: string, names: (string | undefined)[]): string | undefined {
    const pending = section.startsWith("env:") ? ["env", section] : [section];
    const visited = new Set<string>();
    for (let name = pending.pop(); name !== undefined; name = pending.pop()) {
      if (visited.has(name)) continue;
      visited.add(name);
      const options = this.sections.get(name);
      const found =
        options && [...options, ...(this.sections.get("DEFAULT") ?? [])].find(([key]) => names.includes(key));
      if (found) return found[1].replaceAll("%%", "%");
      pending.push(...splitList(options?.get("extends")));
    }
    return undefined;
  }

  private read(text: string): void {
    let options = new Map<string, string>();
    let last: { key: string; indent: number } | undefined;
    for (const whole of text.split(/\r?\n/)) {
      const line = whole.replace(/(?:^|\s)[;#].*/, "").trim();
      if (!line) continue;
      const indent = whole.search(/\S/);
      const section = /^\[(.+)\]/.exec(line)?.[1];
      const separator = line.search(/[=:]/);
      if (last && indent > last.indent) options.set(last.key, `${options.get(last.key)}\n${line}`);
      else if (section) {
        options = this.sections.get(section) ?? new Map();
        this.sections.set(section, options);
        last = undefined;
      } else if (separator > 0) {
        last = { key: line.slice(0, separator).trim().toLowerCase(), indent };
        options.set(last.key, line.slice(separator + 1).trim());
      }
    }
  }
}

export function splitList(value = ""): string[] {
  return value
    .split(value.includes("\n") ? "\n" : ", ")
    .map((item) => item.trim())
    .filter(Boolean);
}

function glob(pattern: string): string[] {
  const { root } = parse(pattern);
  let paths = [root];
  for (const part of pattern.slice(root.length).split(sep)) {
    const name = RegExp(
      `^(?!\\.)${part
        .replace(/[^\w*?]/g, "\\$&")
        .replace(/\*+/g, ".*")
        .replaceAll("?", ".")}$`,
    );
    paths = paths.flatMap((path) => {
      if (part === "**") return withSubfolders(path, MAX_FOLDER_DEPTH);
      return /[*?]/.test(part) ? entriesOf(path, name).reverse() : [join(path, part)];
    });
  }
  return paths;
}

function withSubfolders(path: string, depth: number): string[] {
  return [path, ...(depth > 0 ? entriesOf(path, /^[^.]/).flatMap((entry) => withSubfolders(entry, depth - 1)) : [])];
}
