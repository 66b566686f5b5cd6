import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type * as z from "zod";

// These readers treat a broken file as absent. It belongs to the toolchain, which reports the mistake itself.

export function readText(path: string): string {
  try {
    return new TextDecoder().decode(readFileSync(path));
  } catch {
    return "";
  }
}

export function parseJson<T>(text: string, schema: z.ZodType<T>): T | undefined {
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

export function readJson<T>(path: string, schema: z.ZodType<T>): T | undefined {
  return parseJson(readText(path), schema);
}

/** The paths of a folder's entries that match, highest version first. */
export function entriesOf(folder: string, name: RegExp): string[] {
  try {
    return readdirSync(folder)
      .filter((entry) => name.test(entry))
      .sort((a, b) => b.localeCompare(a, "en", { numeric: true }))
      .map((entry) => join(folder, entry));
  } catch {
    return [];
  }
}

export function cmakeCacheEntry(buildFolder: string, name: string): string | undefined {
  return RegExp(`^${name}:\\w+=(.+)$`, "m").exec(readText(join(buildFolder, "CMakeCache.txt")))?.[1];
}

/** The plain values and the lists of plain values in a YAML file's block mappings, by their keys joined with "/". */
export interface Yaml {
  values: Map<string, string>;
  lists: Map<string, string[]>;
}

export function readYaml(path: string): Yaml {
  const yaml: Yaml = { values: new Map(), lists: new Map() };
  const parents: { indent: number; key: string }[] = [];
  const plain = (text: string): string =>
    text
      .replace(/\s#.*/, "")
      .trim()
      .replace(/^(["'])(.*)\1$/, "$2");
  const currentKey = (): string => parents.map(({ key }) => key).join("/");
  for (const line of readText(path).split(/\r?\n/)) {
    const item = /^ *-( .*)$/.exec(line)?.[1];
    if (item) yaml.lists.set(currentKey(), [...(yaml.lists.get(currentKey()) ?? []), plain(item)]);
    const [, spaces = "", key, rest = ""] = /^( *)["']?([\w.][\w.-]*)["']? *:(\s.*)?$/.exec(line) ?? [];
    if (!key) continue;
    while ((parents.at(-1)?.indent ?? -1) >= spaces.length) parents.pop();
    parents.push({ indent: spaces.length, key });
    if (plain(rest)) yaml.values.set(currentKey(), plain(rest));
  }
  return yaml;
}

export function baudOf(value: unknown): number | undefined {
  const baud = Number(value);
  return Number.isInteger(baud) && baud > 0 ? baud : undefined;
}

export interface TargetMemory {
  recall(): string | undefined;
  keep(target: string): void;
}

/** Remembers the last target named, for PlatformIO and Arduino, until the project's own default changes. */
export function targetMemory(folder: string, projectDefault = ""): TargetMemory {
  const path = join(folder, "benchwire.target");
  return {
    recall() {
      const [target, defaultThen] = readText(path).split(/\r?\n/);
      return target && defaultThen === projectDefault ? target : undefined;
    },
    keep(target) {
      mkdirSync(folder, { recursive: true });
      writeFileSync(path, `${target}\n${projectDefault}\n`);
    },
  };
}
