import { closeSync, constants, fstatSync, openSync, renameSync, writeSync } from "node:fs";
import { basename, dirname, relative } from "node:path";
import { invalidArgument, messageOf } from "../base/errors.ts";
import { makeFolder, resolveInside } from "../base/paths.ts";
import { keepOutOfGit } from "./git-ignore.ts";

/** @limit The file of `log_path`. @past It becomes `NAME.log.1`, replacing the one before. */
const MAX_FILE_BYTES = 256 * 1024 * 1024;
const FLUSH_MS = 20;
const APPEND =
  constants.O_WRONLY | constants.O_CREAT | constants.O_APPEND | constants.O_NOFOLLOW | constants.O_NONBLOCK;

/** Resolves `log_path`. It must end in .log, so that a device's text is never appended to source or configuration. */
export function logFileIn(project: string, path: string): string {
  const file = resolveInside(project, path);
  if (/\.log$/i.test(file)) return file;
  throw invalidArgument(
    `log_path ${relative(project, file)} does not end in .log.`,
    "Name a .log file in the project.",
  );
}

/** A copy of a connection's clean lines for `tail -f`. A failure is only reported, because the journal still has the text. */
export class LogMirror {
  readonly path: string;
  private fd: number | undefined;
  private size = 0;
  private unwritten = "";
  private timer: NodeJS.Timeout | undefined;
  private failing = false;
  private readonly report: (problem: string) => void;

  constructor(path: string, report: (problem: string) => void) {
    this.path = path;
    this.report = report;
    this.flush();
  }

  append(text: string): void {
    this.unwritten += text;
    this.timer ??= setTimeout(() => this.flush(), FLUSH_MS);
  }

  flush(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    const text = this.unwritten;
    this.unwritten = "";
    try {
      if (this.size > MAX_FILE_BYTES) {
        this.closeFile();
        renameSync(this.path, `${this.path}.1`);
      }
      this.fd ??= this.openFile();
      if (text) this.size += writeSync(this.fd, text);
      this.failing = false;
    } catch (error) {
      if (!this.failing) this.report(`${this.path} cannot be written (${messageOf(error)}). The journal has the text.`);
      this.failing = true;
    }
  }

  close(): void {
    this.flush();
    this.closeFile();
  }

  private openFile(): number {
    makeFolder(dirname(this.path));
    const fd = openSync(this.path, APPEND, 0o600);
    this.size = fstatSync(fd).size;
    try {
      if (basename(dirname(this.path)) === "logs") keepOutOfGit(this.path);
    } catch (error) {
      this.report(`Git cannot be told to ignore ${this.path} (${messageOf(error)}).`);
    }
    return fd;
  }

  private closeFile(): void {
    if (this.fd !== undefined) closeSync(this.fd);
    this.fd = undefined;
    this.size = 0;
  }
}
