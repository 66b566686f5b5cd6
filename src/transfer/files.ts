import { accessSync, constants, existsSync, statSync } from "node:fs";
import { mkdir, open, readFile, rm, stat } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { BenchError, codeOf, invalidArgument, limitExceeded, messageOf } from "../base/errors.ts";
import { resolveInside } from "../base/paths.ts";

export interface OutgoingFile {
  name: string;
  data: Buffer;
  modified: Date;
}

/** The largest file. It is held in memory, and takes over an hour and a half at 115200 baud. */
export const MAX_TRANSFER_BYTES = 64 * 1024 * 1024;

export function checkSize(what: string, bytes: number): void {
  if (bytes <= MAX_TRANSFER_BYTES) return;
  throw limitExceeded(
    `${what} is over the limit of ${MAX_TRANSFER_BYTES / 1024 / 1024} MiB for a transfer.`,
    "Compress or split it, or move it over a network.",
  );
}

/** The real path of a file that can be sent. */
export function resolveSource(projectDir: string, path: string): string {
  const file = resolveInside(projectDir, path);
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats) throw new BenchError("file_not_found", `There is no ${path}.`, `Give a path from ${projectDir}.`);
  if (!stats.isFile()) throw invalidArgument(`${path} is not a regular file.`, "Name one file.");
  checkSize(path, stats.size);
  try {
    accessSync(file, constants.R_OK);
  } catch (error) {
    throw fileError(path, error);
  }
  return file;
}

/** The real path of a file that does not exist and can be made. */
export function resolveTarget(projectDir: string, path: string): string {
  const file = resolveInside(projectDir, path);
  if (/[/\\]$/.test(path)) throw invalidArgument(`${path} names a folder.`, "Add the name that the file is to have.");
  if (existsSync(file)) throw fileExists(path);
  let folder = dirname(file);
  while (!existsSync(folder) && dirname(folder) !== folder) folder = dirname(folder);
  try {
    accessSync(folder, constants.W_OK);
  } catch (error) {
    throw fileError(path, error);
  }
  return file;
}

export async function loadSource(projectDir: string, path: string): Promise<OutgoingFile> {
  const file = resolveSource(projectDir, path);
  try {
    return { name: basename(path), data: await readFile(file), modified: (await stat(file)).mtime };
  } catch (error) {
    throw fileError(path, error);
  }
}

export async function saveTarget(projectDir: string, path: string, data: Buffer): Promise<void> {
  // Resolve the path again: folders and links may have changed during a long download.
  const file = resolveTarget(projectDir, path);
  let created = false;
  try {
    await mkdir(dirname(file), { recursive: true });
    const handle = await open(file, "wx");
    created = true;
    await handle.writeFile(data).finally(() => handle.close());
  } catch (error) {
    if (created) await rm(file, { force: true });
    throw codeOf(error) === "EEXIST" ? fileExists(path) : fileError(path, error);
  }
}

function fileExists(path: string): BenchError {
  return new BenchError("file_exists", `${path} exists, and a download overwrites nothing.`, "Name a new file.");
}

function fileError(path: string, cause: unknown): BenchError {
  return new BenchError("file_error", `${path}: ${messageOf(cause)}`, "Check permissions and free space.", cause);
}
