import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { readText } from "./project-files.ts";

export function configValue(path: string, name: string): string | undefined {
  return RegExp(`^CONFIG_${name}="?([^"\\r\\n]+)`, "m").exec(readText(path))?.[1]?.trim();
}

/** The ESP-IDF that wrote the file last. CONFIG_IDF_INIT_VERSION is no use here: it names the one that wrote it first. */
export function configVersion(path: string): string | undefined {
  return /^# .*\(ESP-IDF\) (\d+\.\d+\.\d+) Project Configuration/m.exec(readText(path))?.[1];
}

interface TargetChange {
  directory: string;
  sdkconfig: string;
  from: string | undefined;
  to: string;
  idf(...args: string[]): Promise<void>;
}

/**
 * idf.py keeps only one old sdkconfig, so two changes of target lose the user's settings. Here each chip's file is
 * set aside under its own name and comes back with that chip. Returns what the user should know.
 */
export async function changeTargetKeepingConfig({
  directory,
  sdkconfig,
  from,
  to,
  idf,
}: TargetChange): Promise<string[]> {
  const [aside, waiting] = [join(directory, savedName(from)), join(directory, savedName(to))];
  const original = existsSync(sdkconfig) ? readFileSync(sdkconfig) : undefined;
  const restored = existsSync(waiting);
  if (original) {
    if (existsSync(aside)) renameSync(aside, freeName(aside));
    writeFileSync(aside, original, { flag: "wx", flush: true });
  }
  try {
    if (restored) {
      await idf("fullclean");
      write(sdkconfig, readFileSync(waiting));
      await idf(`-DIDF_TARGET=${to}`, "reconfigure");
    } else await idf("--preview", "set-target", to);
  } catch (error) {
    if (original) {
      write(sdkconfig, original);
      rmSync(aside);
    } else rmSync(sdkconfig, { force: true });
    throw error;
  }
  if (restored) rmSync(waiting);
  return [
    ...(original
      ? [`The previous sdkconfig is kept as ${savedName(from)}${from ? `, and returns with target ${from}` : ""}.`]
      : []),
    ...(restored ? [`The sdkconfig last used for ${to} is back.`] : []),
  ];
}

function savedName(chip: string | undefined): string {
  return `sdkconfig.${(chip ?? "unknown").replace(/\W/g, "_")}.saved`;
}

function freeName(path: string): string {
  let number = 1;
  while (existsSync(`${path}.${number}`)) number++;
  return `${path}.${number}`;
}

function write(path: string, content: Buffer): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, { flush: true });
}
