import { randomUUID } from "node:crypto";
import { lstatSync } from "node:fs";
import { link, lstat, open, readdir, rm } from "node:fs/promises";
import { isAbsolute, join, resolve } from "node:path";
import { BenchError, codeOf, invalidArgument, limitExceeded, messageOf } from "../base/errors.ts";
import { withFileLock } from "../base/file-lock.ts";
import { makeOwnFolder } from "../base/paths.ts";

export interface CaptureQuotas {
  maxFileBytes: number;
  maxTotalBytes: number;
  maxFiles: number;
}

export interface Capture {
  /** The new file. */
  path: string;
  /** Its size. */
  bytes_written: number;
  /** How many files the capture folder holds now. */
  files_used: number;
  /** Their size together. */
  total_bytes_used: number;
  /** The file is complete, but the folder could not be synced. */
  durability_warning?: string;
}

export const DEFAULT_CAPTURE_QUOTAS: CaptureQuotas = {
  /** @limit One capture, unless `--capture-max-file-bytes` is given. @past Refused. */
  maxFileBytes: 16 * 1024 * 1024,
  /** @limit The capture folder, unless `--capture-max-total-bytes` is given. @past Refused. */
  maxTotalBytes: 256 * 1024 * 1024,
  /** @limit Files in the capture folder, unless `--capture-max-files` is given. @past Refused. */
  maxFiles: 256,
};

/** Working files use serial-mcp's prefix, so that neither server counts the other's working files in a folder they share. */
const RESERVED_PREFIX = ".serial-mcp-";
const LOCK_FILE = `${RESERVED_PREFIX}captures.lock`;
/** @limit A capture's name. @past Refused with `invalid_argument`. */
const MAX_NAME_CHARACTERS = 120;
const PORTABLE_NAME = new RegExp(`^[A-Za-z0-9][A-Za-z0-9._-]{0,${MAX_NAME_CHARACTERS - 1}}$`);
const WINDOWS_DEVICE = /^(?:CON|PRN|AUX|NUL|COM[1-9]|LPT[1-9])\./i;
const WRITE_BYTES = 64 * 1024;
const GIT_IGNORE = ".gitignore";

/** The one folder that `export` may write to. A capture appears whole or not at all, and replaces nothing. */
export class CaptureFolder {
  private readonly directory: string;
  private readonly quotas: CaptureQuotas;

  constructor(directory: string, quotas: CaptureQuotas) {
    if (!isAbsolute(directory)) throw badFolder(directory, "is not an absolute path");
    // `resolve` drops a trailing slash, which would make lstat follow a link.
    this.directory = resolve(directory);
    this.quotas = quotas;
    this.checkFolder();
  }

  /** The project's own capture folder, which is made if need be. Git ignores all of it. */
  static inProject(projectDir: string, quotas: CaptureQuotas): CaptureFolder {
    try {
      return new CaptureFolder(makeOwnFolder(projectDir, "captures"), quotas);
    } catch (error) {
      if (error instanceof BenchError) throw error;
      const hint = "Ask the user to start the server with --capture-dir DIR, or with -C in a writable project.";
      const message = `Cannot make ${join(projectDir, ".benchwire", "captures")}: ${messageOf(error)}`;
      throw new BenchError("capture_failed", message, hint, error);
    }
  }

  /** `extensions` are the endings allowed, such as ".jsonl". */
  async write(file: string, extensions: readonly string[], content: AsyncIterable<Buffer>): Promise<Capture> {
    checkName(file, extensions);
    this.checkFolder();
    const temporary = join(this.directory, `${RESERVED_PREFIX}capture-${randomUUID()}`);
    try {
      // This check only refuses early. The one that counts is in `commit`, under the lock.
      await this.checkQuotas(file, 0);
      const bytes = await this.store(temporary, content);
      return await withFileLock(join(this.directory, LOCK_FILE), () => this.commit(temporary, file, bytes));
    } catch (error) {
      if (!(error instanceof Error && "syscall" in error)) throw error;
      throw new BenchError(
        "capture_failed",
        `Cannot write ${file} in ${this.directory}: ${error.message}`,
        "Check that the capture folder is writable, has space, and is on a file system with hard links (not FAT).",
        error,
      );
    } finally {
      // A failure to delete the working file must not hide the result. Quotas ignore that file.
      await rm(temporary, { force: true }).catch(() => undefined);
    }
  }

  private checkFolder(): void {
    let stats: ReturnType<typeof lstatSync>;
    try {
      stats = lstatSync(this.directory);
    } catch (error) {
      throw badFolder(this.directory, codeOf(error) === "ENOENT" ? "does not exist" : `fails: ${messageOf(error)}`);
    }
    if (stats.isSymbolicLink()) throw badFolder(this.directory, "is a symbolic link");
    if (!stats.isDirectory()) throw badFolder(this.directory, "is not a folder");
  }

  private async store(path: string, content: AsyncIterable<Buffer>): Promise<number> {
    const handle = await open(path, "wx", 0o600);
    try {
      let bytes = 0;
      let written = 0;
      const pending: Buffer[] = [];
      for await (const piece of content) {
        bytes += piece.length;
        if (bytes > this.quotas.maxFileBytes) {
          throw limitExceeded(
            `The capture is larger than the ${this.quotas.maxFileBytes} bytes allowed for one file.`,
            "Export a shorter span with `since` and `before`, or raise --capture-max-file-bytes.",
          );
        }
        pending.push(piece);
        if (bytes - written < WRITE_BYTES) continue;
        await handle.writeFile(Buffer.concat(pending.splice(0)));
        written = bytes;
      }
      await handle.writeFile(Buffer.concat(pending));
      await handle.sync();
      return bytes;
    } finally {
      await handle.close();
    }
  }

  private async commit(temporary: string, file: string, bytes: number): Promise<Capture> {
    const usage = await this.checkQuotas(file, bytes);
    const path = join(this.directory, file);
    try {
      // Unlike rename, link fails when the name is taken, even by a dangling link.
      await link(temporary, path);
    } catch (error) {
      throw codeOf(error) === "EEXIST" ? alreadyThere(file) : error;
    }
    return { path, bytes_written: bytes, ...usage, ...(await this.syncFolder()) };
  }

  /** Returns what the folder would hold with this file added. Throws if the name is taken or a quota is passed. */
  private async checkQuotas(file: string, bytes: number): Promise<Pick<Capture, "files_used" | "total_bytes_used">> {
    const entries = (await readdir(this.directory)).filter(
      (entry) => !entry.startsWith(RESERVED_PREFIX) && entry !== GIT_IGNORE,
    );
    if (entries.includes(file)) throw alreadyThere(file);
    let files = 1;
    let total = bytes;
    for (const entry of entries) {
      const stats = await lstat(join(this.directory, entry)).catch((error: unknown) => {
        if (codeOf(error) !== "ENOENT") throw error;
      });
      if (!stats?.isFile()) continue;
      files++;
      total += stats.size;
    }
    const { maxFiles, maxTotalBytes } = this.quotas;
    if (files > maxFiles) {
      throw limitExceeded(
        `${this.directory} holds ${files - 1} files, and ${maxFiles} are allowed.`,
        "Ask the user to remove old captures, or to raise --capture-max-files.",
      );
    }
    if (total > maxTotalBytes) {
      throw limitExceeded(
        `${this.directory} would hold ${total} bytes, and ${maxTotalBytes} are allowed.`,
        "Export a shorter span, or ask the user to remove old captures or raise --capture-max-total-bytes.",
      );
    }
    return { files_used: files, total_bytes_used: total };
  }

  private async syncFolder(): Promise<Pick<Capture, "durability_warning">> {
    if (process.platform === "win32") return {};
    try {
      const handle = await open(this.directory, "r");
      await handle.sync().finally(() => handle.close());
      return {};
    } catch (error) {
      return { durability_warning: `The capture is complete, but may not survive a power cut: ${messageOf(error)}` };
    }
  }
}

function checkName(file: string, extensions: readonly string[]): void {
  const refuse = (reason: string): BenchError =>
    invalidArgument(
      `The file name ${JSON.stringify(file.slice(0, 140))} ${reason}.`,
      `Give a bare name such as boot-1${extensions[0]}.`,
    );
  if (!PORTABLE_NAME.test(file)) {
    throw refuse(
      `must be 1 to ${MAX_NAME_CHARACTERS} letters, digits, dots, underscores or hyphens, starting with a letter or digit`,
    );
  }
  if (!extensions.some((extension) => file.endsWith(extension))) throw refuse(`must end in ${extensions.join(" or ")}`);
  if (WINDOWS_DEVICE.test(file)) throw refuse("is a device on Windows");
}

function alreadyThere(file: string): BenchError {
  return new BenchError("file_exists", `${file} already exists, and is never overwritten.`, "Choose another name.");
}

function badFolder(directory: string, reason: string): BenchError {
  return invalidArgument(
    `The capture folder ${directory} ${reason}.`,
    "Give --capture-dir the absolute path of an existing folder that is not a symbolic link.",
  );
}
