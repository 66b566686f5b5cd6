import { closeSync, constants, fstatSync, ftruncateSync, openSync, readSync, writeSync } from "node:fs";
import { BenchError, codeOf, messageOf } from "../../base/errors.ts";
import { type LogQuery, type LogResult, readLog } from "../../connection/log/log.ts";
import { storedOutput } from "../../connection/output.ts";
import type { Block, JournalReader } from "../../journal/records.ts";

const BLOCK_BYTES = 64 * 1024;

function unusable(file: string, reason: string): BenchError {
  return new BenchError("path_not_allowed", `${file} cannot be used as a log: ${reason}.`, "Name another .log file.");
}

/**
 * Returns undefined if the file does not exist. The flags keep a pipe from blocking, and a tty from becoming our
 * terminal.
 */
function openLog(file: string, access: number): { fd: number; size: number } | undefined {
  let fd: number;
  try {
    fd = openSync(file, access | constants.O_NOFOLLOW | constants.O_NONBLOCK | constants.O_NOCTTY);
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw unusable(file, messageOf(error));
  }
  const stats = fstatSync(fd);
  const sharesContent = access !== constants.O_RDONLY && stats.nlink > 1;
  if (stats.isFile() && !sharesContent) return { fd, size: stats.size };
  closeSync(fd);
  throw unusable(file, stats.isFile() ? "it is a hard link to another file" : "it is not a regular file");
}

function* blocksOf(fd: number, from: number, to: number): Generator<Block> {
  for (let offset = Math.max(0, from); offset < to; offset += BLOCK_BYTES) {
    const bytes = Buffer.alloc(Math.min(BLOCK_BYTES, to - offset));
    yield { offset, bytes: bytes.subarray(0, readSync(fd, bytes, { position: offset })) };
  }
}

/**
 * Searches a text file as if it were a journal without times or events. Returns undefined if the file does not exist.
 */
export async function readLogFile(
  file: string,
  query: Pick<LogQuery, "lines" | "grep" | "ignore_case" | "last_n" | "max_bytes">,
  signal: AbortSignal,
): Promise<LogResult | undefined> {
  const log = openLog(file, constants.O_RDONLY);
  if (!log) return undefined;
  const journal: JournalReader = {
    name: file,
    start: 0,
    end: log.size,
    problems: [],
    heldFrom: (offset) => offset,
    blocks: (from, to) => blocksOf(log.fd, from, Math.min(to, log.size)),
    records: () => [],
    recordsAndCalls: () => [],
    eventsNewestFirst: () => [],
    offsetAt: () => log.size,
    stampAt: () => undefined,
  };
  try {
    return await readLog([storedOutput(journal)], query, signal);
  } finally {
    closeSync(log.fd);
  }
}

/** Returns a log's size, or throws if the log cannot be written to. */
export function writableLogSize(file: string): number {
  const log = openLog(file, constants.O_RDWR);
  if (log) closeSync(log.fd);
  return log?.size ?? 0;
}

/** Removes the first `length` bytes in place, so that processes that append to the file or follow it can continue. */
export function dropLogStart(file: string, length: number): void {
  const log = openLog(file, constants.O_RDWR);
  if (!log) return;
  try {
    for (const { offset, bytes } of blocksOf(log.fd, length, log.size))
      writeSync(log.fd, bytes, 0, bytes.length, offset - length);
    ftruncateSync(log.fd, Math.max(0, log.size - length));
  } finally {
    closeSync(log.fd);
  }
}
