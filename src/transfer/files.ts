import { accessSync, constants, existsSync, statSync } from "node:fs";
import { copyFile, type FileHandle, mkdir, mkdtemp, open, readFile, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { crc32 } from "node:zlib";
import { BenchError, codeOf, invalidArgument, limitExceeded, messageOf } from "../base/errors.ts";
import { resolveInside } from "../base/paths.ts";

export interface OutgoingFile {
  name: string;
  data: Buffer;
  modified: Date;
}

/** The largest file takes over an hour and a half at 115200 baud. @limit A transferred file. @past Refused. */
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

const SCAN_BYTES = 64 * 1024;

/** A file that is sent piece by piece, so that its size costs no memory. */
export class Upload {
  readonly name: string;
  readonly size: number;
  readonly executable: boolean;
  /** Known after `scan`. */
  crc32 = 0;
  private readonly handle: FileHandle;
  private readonly judged: Buffer | undefined;
  private readonly buffer = Buffer.alloc(SCAN_BYTES);

  private constructor(name: string, handle: FileHandle, stats: { size: number; mode: number }, judged?: Buffer) {
    this.name = name;
    this.size = judged?.length ?? stats.size;
    this.executable = (stats.mode & constants.S_IXUSR) !== 0;
    this.handle = handle;
    this.judged = judged;
  }

  /** `judged` is the content that a guard has seen. It is sent even if the file has changed since. */
  static async open(projectDir: string, path: string, judged?: Buffer): Promise<Upload> {
    const handle = await open(resolveSource(projectDir, path));
    return new Upload(basename(path), handle, await handle.stat(), judged);
  }

  /** Up to `length` bytes, which the next read overwrites. */
  async read(at: number, length: number): Promise<Buffer> {
    const count = Math.min(length, SCAN_BYTES, this.size - at);
    if (this.judged) return this.judged.subarray(at, at + count);
    const { bytesRead } = await this.handle.read(this.buffer, 0, count, at);
    if (bytesRead === count) return this.buffer.subarray(0, count);
    throw new BenchError("file_error", `${this.name} shrank while it was being sent.`, "Start again.");
  }

  /** Reads the whole file once, before it is sent. A change after this fails the device's checksum. */
  async scan(use: (bytes: Buffer) => void): Promise<void> {
    this.crc32 = 0;
    for (let at = 0; at < this.size; at += SCAN_BYTES) {
      const bytes = await this.read(at, SCAN_BYTES);
      this.crc32 = crc32(bytes, this.crc32);
      use(bytes);
    }
  }

  close(): Promise<void> {
    return this.handle.close();
  }
}

/** A file that arrives piece by piece. It stays outside the project until it is whole. */
export class Download {
  size = 0;
  crc32 = 0;
  private readonly file: string;
  private readonly handle: FileHandle;

  private constructor(file: string, handle: FileHandle) {
    this.file = file;
    this.handle = handle;
  }

  static async open(): Promise<Download> {
    const file = join(await mkdtemp(join(tmpdir(), "benchwire-")), "download");
    return new Download(file, await open(file, "wx"));
  }

  async append(bytes: Buffer): Promise<void> {
    this.size += bytes.length;
    checkSize("The download", this.size);
    this.crc32 = crc32(bytes, this.crc32);
    await this.handle.appendFile(bytes).catch((error: unknown) => {
      throw fileError(this.file, error);
    });
  }

  async saveAs(projectDir: string, path: string): Promise<void> {
    const target = resolveTarget(projectDir, path);
    try {
      await mkdir(dirname(target), { recursive: true });
      await copyFile(this.file, target, constants.COPYFILE_EXCL);
    } catch (error) {
      throw codeOf(error) === "EEXIST" ? fileExists(path) : fileError(path, error);
    }
  }

  async close(): Promise<void> {
    await this.handle.close();
    await rm(dirname(this.file), { recursive: true, force: true });
  }
}

function fileExists(path: string): BenchError {
  return new BenchError("file_exists", `${path} exists, and a download overwrites nothing.`, "Name a new file.");
}

function fileError(path: string, cause: unknown): BenchError {
  return new BenchError("file_error", `${path}: ${messageOf(cause)}`, "Check permissions and free space.", cause);
}
