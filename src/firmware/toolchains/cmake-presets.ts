import { type } from "node:os";
import { basename, dirname, resolve } from "node:path";
import * as z from "zod";
import { query } from "./programs.ts";
import { entriesOf, readJson } from "./project-files.ts";

const configurePreset = z.object({
  name: z.string(),
  inherits: z.union([z.string(), z.array(z.string())]).default([]),
  binaryDir: z.string().optional(),
  generator: z.string().optional(),
  environment: z.record(z.string(), z.string().nullable()).default({}),
});
const presetsFile = z.object({
  include: z.array(z.string()).default([]),
  configurePresets: z.array(configurePreset).default([]),
});
type Preset = z.infer<typeof configurePreset> & { file: string };

/** Bounds variables that refer to each other. CMake lists no preset of such a file. */
const MAX_DEPTH = 16;

/** CMake does the listing, because it also weighs `hidden` and `condition`. */
export async function presetNames(
  cmake: string,
  kind: "configure" | "build",
  directory: string,
  signal: AbortSignal,
): Promise<string[]> {
  const names: string[] = [];
  if (presetFiles(directory).length === 0) return names;
  await query([cmake, `--list-presets=${kind}`], { cwd: directory, signal }, (line) => {
    names.push(...(/^ +"(.+?)"/.exec(line)?.slice(1) ?? []));
  });
  return names;
}

export function presetFiles(directory: string): string[] {
  return entriesOf(directory, /^CMake(?:User)?Presets\.json$/);
}

/** A preset's `binaryDir`, which no CMake command prints before it configures. */
export function presetFolder(directory: string, name: string): string | undefined {
  const presets = new Map<string, Preset>();
  const files = new Set(presetFiles(directory));
  for (const file of files) {
    const { include = [], configurePresets = [] } = readJson(file, presetsFile) ?? {};
    for (const path of include) files.add(resolve(dirname(file), expand(path, file, [])));
    for (const preset of configurePresets) presets.set(preset.name, { ...preset, file });
  }

  /** The preset and its ancestors, in the order in which their fields count. */
  function lineage(presetName: string, depth = 0): Preset[] {
    const preset = depth < MAX_DEPTH ? presets.get(presetName) : undefined;
    return preset ? [preset, ...[preset.inherits].flat().flatMap((parent) => lineage(parent, depth + 1))] : [];
  }

  function expand(text: string, file: string, chain: Preset[], depth = 0): string {
    const macros: Record<string, string | undefined> = {
      sourceDir: directory,
      sourceParentDir: dirname(directory),
      sourceDirName: basename(directory),
      presetName: name,
      generator: chain.find(({ generator }) => generator)?.generator,
      hostSystemName: type().replace("Windows_NT", "Windows"),
      fileDir: dirname(file),
      dollar: "$",
    };
    return text.replace(/\$(|env|penv)\{([^}]+)\}/g, (_, space: string, key: string) => {
      if (space === "") return macros[key] ?? "";
      const own = space === "env" ? chain.find(({ environment }) => key in environment)?.environment[key] : undefined;
      return typeof own === "string" && depth < MAX_DEPTH
        ? expand(own, file, chain, depth + 1)
        : (process.env[key] ?? "");
    });
  }

  const chain = lineage(name);
  const owner = chain.find(({ binaryDir }) => binaryDir);
  return owner?.binaryDir && resolve(directory, expand(owner.binaryDir, owner.file, chain));
}
