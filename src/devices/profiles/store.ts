import { existsSync, readFileSync } from "node:fs";
import { mkdir, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, isAbsolute, join } from "node:path";
import { parse, stringify } from "smol-toml";
import * as z from "zod";
import { BenchError, codeOf, invalidArgument, limitExceeded, messageOf } from "../../base/errors.ts";
import { withFileLock } from "../../base/file-lock.ts";
import { LIMITS } from "../../base/limits.ts";
import { readTomlFile } from "../../base/toml-file.ts";
import { type Version, withComments } from "./comments.ts";
import { fileSchema, type Profile, type ProfileFile, SCHEMA_VERSION } from "./schema.ts";

function configFolder(): string {
  const { XDG_CONFIG_HOME, APPDATA } = process.env;
  if (XDG_CONFIG_HOME && isAbsolute(XDG_CONFIG_HOME)) return XDG_CONFIG_HOME;
  if (process.platform === "win32") return APPDATA || join(homedir(), "AppData", "Roaming");
  return join(homedir(), process.platform === "darwin" ? "Library/Application Support" : ".config");
}

export function defaultProfilesPath(program = "benchwire"): string {
  return join(configFolder(), program, "profiles.toml");
}

function readFile(path: string): ProfileFile {
  try {
    return readTomlFile(path, fileSchema) ?? fileSchema.parse({});
  } catch (error) {
    throw new BenchError(
      "profiles_unreadable",
      messageOf(error),
      "The file was left as it is. Correct it, move it away, or choose another with --profiles-path. Ports open without it.",
      error,
    );
  }
}

/** Reading needs no lock, because the file is only ever replaced whole. */
export function readProfiles(path: string): Profile[] {
  return readFile(path).profile;
}

/** Serialises the file and parses it again, since one bad value would make every profile unreadable. */
function textOf(file: ProfileFile, earlier: Version): string {
  try {
    const bare = stringify({ ...file, schema_version: SCHEMA_VERSION });
    const text = withComments(earlier, { text: bare, names: file.profile.map(({ name }) => name) });
    fileSchema.parse(parse(text));
    return text;
  } catch (error) {
    const problem = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
    throw invalidArgument(`A profile cannot hold this: ${problem}`, "Correct the value. Nothing was changed.");
  }
}

async function replaceFile(path: string, text: string): Promise<void> {
  if (Buffer.byteLength(text) > LIMITS.configBytes) {
    throw limitExceeded(
      `${path} would be larger than ${LIMITS.configBytes} bytes.`,
      "Delete profiles you no longer use.",
    );
  }
  const mode = (await stat(path).catch(() => undefined))?.mode ?? 0o600;
  // The temporary file has a fixed name, which the lock makes safe, so crashes leave at most one behind.
  const temporary = `${path}.tmp`;
  await rm(temporary, { force: true });
  await writeFile(temporary, text, { mode, flag: "wx", flush: true });
  await rename(temporary, path);
}

/** Lets `change` edit the current profiles in place, under the lock. If it throws, nothing is written. */
export async function changeProfiles<T>(path: string, change: (profiles: Profile[]) => T | Promise<T>): Promise<T> {
  try {
    await mkdir(dirname(path), { recursive: true });
    // Write to the link's target, so that a link into someone's dotfiles stays a link.
    const real = await realpath(path).catch(() => path);
    return await withFileLock(`${real}.lock`, async () => {
      const file = readFile(real);
      const before = JSON.stringify(file);
      const earlier = {
        text: existsSync(real) ? readFileSync(real, "utf8") : "",
        names: file.profile.map(({ name }) => name),
      };
      const result = await change(file.profile);
      if (JSON.stringify(file) !== before) await replaceFile(real, textOf(file, earlier));
      return result;
    });
  } catch (error) {
    if (error instanceof BenchError || codeOf(error) === undefined) throw error;
    throw new BenchError(
      "profiles_unwritable",
      `${path} cannot be written: ${messageOf(error)}`,
      "Check the folder's permissions and free space, or choose another file with --profiles-path.",
      error,
    );
  }
}
