import { closeSync, constants, openSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { BenchError, codeOf } from "./errors.ts";
import { libcFunction } from "./libc.ts";

/** The system drops the lock when its process dies, so there is no stale lock to wait out. */
export interface FileLock {
  /** Safe to call twice. */
  release(): void;
}

const flock = libcFunction("int flock(int fd, int operation)");
const LOCK_EX_NB = 2 | 4;
/** libuv's UV_FS_O_EXLOCK: on Windows, open with no sharing. */
const WINDOWS_EXCLUSIVE = 0x10000000;
const RETRY_MS = 10;

/** Locks an open file or device until it is closed; false if another holds the lock. POSIX only. */
export function tryLockDescriptor(fd: number): boolean {
  try {
    flock(fd, LOCK_EX_NB);
    return true;
  } catch (error) {
    if (codeOf(error) === "EAGAIN") return false;
    throw error;
  }
}

/** Locks a file, creating it if need be. Returns undefined if it is locked already, even by this process. */
export function tryLockFile(path: string): FileLock | undefined {
  const windows = process.platform === "win32";
  let fd: number;
  try {
    fd = openSync(
      path,
      constants.O_RDWR | constants.O_CREAT | (windows ? WINDOWS_EXCLUSIVE : constants.O_NOFOLLOW),
      0o600,
    );
  } catch (error) {
    if (codeOf(error) === "EBUSY") return undefined;
    throw error;
  }
  let held = true;
  const release = (): void => {
    if (held) closeSync(fd);
    held = false;
  };
  try {
    if (windows || tryLockDescriptor(fd)) return { release };
  } catch (error) {
    release();
    throw error;
  }
  release();
  return undefined;
}

export async function withFileLock<T>(path: string, work: () => T | Promise<T>, timeoutMs = 10_000): Promise<T> {
  const deadline = performance.now() + timeoutMs;
  let lock = tryLockFile(path);
  while (!lock) {
    if (performance.now() > deadline) {
      throw new BenchError(
        "lock_timeout",
        `${path} has been locked for ${timeoutMs / 1000} s.`,
        "Another server is using it. Try again, or end that server.",
      );
    }
    await sleep(RETRY_MS);
    lock = tryLockFile(path);
  }
  try {
    return await work();
  } finally {
    lock.release();
  }
}
