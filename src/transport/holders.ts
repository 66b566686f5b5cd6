import { execFile } from "node:child_process";
import { closeSync, constants, lstatSync, readdirSync, readFileSync, readlinkSync, readSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { setImmediate as nextTurn } from "node:timers/promises";
import { codeOf } from "../base/errors.ts";
import { libcFunction } from "../base/libc.ts";
import { userPids } from "../base/process-table.ts";

export interface Holder {
  pid: number;
  command: string;
}

const LSOF_TIMEOUT_MS = 5000;
/** /proc is in memory and far quicker to read directly, so the scan runs on the event loop in slices. */
const SLICE_MS = 2;

type Found = (device: string, holder: Holder) => void;

/** Ignores a failed read of /proc: the process may have ended, or belong to another user. */
function unlessGone<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

async function scanProc(devices: Set<string>, found: Found): Promise<void> {
  let sliceEnd = performance.now() + SLICE_MS;
  for (const pid of userPids()) {
    for (const fd of unlessGone(() => readdirSync(`/proc/${pid}/fd`)) ?? []) {
      const target = unlessGone(() => readlinkSync(`/proc/${pid}/fd/${fd}`));
      if (target && devices.has(target)) {
        const command = commandOf(Number(pid));
        if (command) found(target, { pid: Number(pid), command });
      }
      if (performance.now() > sliceEnd) {
        await nextTurn();
        sliceEnd = performance.now() + SLICE_MS;
      }
    }
  }
}

export function nameHolders(holders: Holder[]): string {
  return holders
    .map(({ command, pid }) => `${command} (pid ${pid}${pid === process.pid ? ", this server" : ""})`)
    .join(", ");
}

/** The program's name only: its arguments may hold a password. */
export function commandOf(pid: number): string | undefined {
  return unlessGone(() => readFileSync(`/proc/${pid}/comm`, "utf8").trimEnd());
}

async function askLsof(devices: Set<string>, found: Found): Promise<void> {
  // lsof exits with 1 when any of the files is not open, so only its output counts.
  const output = await new Promise<string>((resolve) => {
    const args = ["-w", "+c", "0", "-F", "pcn", "--", ...devices];
    execFile("/usr/sbin/lsof", args, { timeout: LSOF_TIMEOUT_MS }, (_error, stdout) => resolve(stdout));
  });
  let pid = 0;
  let command = "";
  for (const line of output.split("\n")) {
    const value = line.slice(1);
    if (line[0] === "p") pid = Number(value);
    else if (line[0] === "c") command = value;
    else if (line[0] === "n") found(value, { pid, command });
  }
}

/** Who has each path open, as far as this user may see. Every given path is a key. Opens no port. */
export async function holdersOf(paths: string[]): Promise<Map<string, Holder[]>> {
  if (process.platform === "win32") return new Map(paths.map((path) => [path, []]));
  const resolved = await Promise.all(paths.map((path) => realpath(path).catch(() => undefined)));
  const devices = new Set(resolved.filter((device) => device !== undefined));
  const byDevice = new Map<string | undefined, Holder[]>();
  if (devices.size > 0) {
    await (process.platform === "darwin" ? askLsof : scanProc)(devices, (device, holder) => {
      const holders = byDevice.get(device) ?? [];
      if (holders.at(-1)?.pid !== holder.pid) holders.push(holder);
      byDevice.set(device, holders);
    });
  }
  return new Map(paths.map((path, index) => [path, byDevice.get(resolved[index]) ?? []]));
}

/** A program that makes a pty, as socat does, keeps its other end open without reading there. */
function mayRead(pid: number, device: string): boolean {
  const files = (unlessGone(() => readdirSync(`/proc/${pid}/fd`)) ?? []).map((fd) => {
    const link = `/proc/${pid}/fd/${fd}`;
    // The link's own mode says how the file was opened.
    return unlessGone(() => ({ target: readlinkSync(link), readable: lstatSync(link).mode & constants.S_IRUSR }));
  });
  if (device.startsWith("/dev/pts/") && files.some((file) => file?.target.endsWith("/ptmx"))) return false;
  return files.some((file) => file?.target === device && file.readable);
}

/**
 * Other programs that can read a port which this server has open. Locks do not keep out one that was there first, and
 * each byte goes to only one reader. Linux only.
 */
export async function otherReadersOf(path: string): Promise<Holder[]> {
  if (process.platform !== "linux") return [];
  const device = await realpath(path).catch(() => path);
  const holders = (await holdersOf([device])).get(device) ?? [];
  return holders.filter(({ pid }) => pid !== process.pid && mayRead(pid, device));
}

const inotifyInit = libcFunction("int inotify_init1(int flags)");
const inotifyWatch = libcFunction("int inotify_add_watch(int fd, const char *path, uint32_t mask)");
const O_CLOEXEC = 0x80000;
const IN_OPEN = 0x20;

/** Linux reports every open, also that of a program too quick to be seen holding the port. */
export function watchOpens(path: string): { any(): boolean; close(): void } {
  if (process.platform !== "linux") return { any: () => false, close: () => {} };
  const fd = inotifyInit(constants.O_NONBLOCK | O_CLOEXEC);
  const events = Buffer.alloc(4096);
  try {
    inotifyWatch(fd, path, IN_OPEN);
  } catch (error) {
    closeSync(fd);
    throw error;
  }
  const any = (): boolean => {
    try {
      return readSync(fd, events) > 0;
    } catch (error) {
      if (codeOf(error) === "EAGAIN") return false;
      throw error;
    }
  };
  return { any, close: () => closeSync(fd) };
}
