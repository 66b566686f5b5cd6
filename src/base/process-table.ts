import { execFileSync } from "node:child_process";
import { closeSync, openSync, readdirSync, readSync } from "node:fs";
import { libcFunction } from "./libc.ts";

export interface ProcessEntry {
  pid: number;
  parent: number;
  session: number;
  /** The start time, in the system's own unit. It tells a process from a later one that has the same `pid`. */
  started: number;
  /** Whether the process has the `Mark` in its environment. Always false except on Linux. */
  marked: boolean;
}

/** A `NAME=value` that a program is started with, and so passes on to its children. */
export interface Mark {
  variable: string;
  /** `os.uptime()` when the mark was made. Older processes cannot have it, so their environment is not read. */
  uptime: number;
}

const getsid = libcFunction("int getsid(int pid)");
const TICKS_PER_SECOND = 100;
const KTHREADD = 2;
const MAX_LISTINGS = 4;
const MAX_EXEC_WAIT_MS = 50;
/** Indexes into the fields that follow the name in proc_pid_stat(5). */
const STAT = { state: 0, parent: 1, session: 3, threads: 17, started: 19, memory: 20, codeAddress: 23 };

let buffer: Buffer | undefined;

/** The pids in Linux's /proc, less the kernel's own threads, which are most of them and run no program. */
export function userPids(): string[] {
  // In a container, pid 2 is an ordinary process. A kernel may lack `children`, and its threads are then listed.
  const isKernel = readProcFile(KTHREADD, "stat").toString("latin1").startsWith(`${KTHREADD} (kthreadd) S 0 `);
  const children = isKernel ? readProcFile(KTHREADD, `task/${KTHREADD}/children`).toString("latin1") : "";
  const threads = new Set(children.match(/\d+(?= )/g));
  return readdirSync("/proc").filter((name) => /^\d/.test(name) && !threads.has(name));
}

/** Every running process. Zombies are left out. POSIX only. */
export function listProcesses(mark?: Mark): ProcessEntry[] {
  if (process.platform !== "linux") return listWithPs();
  const seen = new Set<string>();
  const entries: ProcessEntry[] = [];
  // List until nothing is new: a daemon's parent may fork and exit between the listing and the read of its entry.
  for (let listing = 0; listing < MAX_LISTINGS; listing++) {
    const fresh = userPids().filter((name) => !seen.has(name));
    if (fresh.length === 0) break;
    for (const name of fresh) {
      seen.add(name);
      const entry = readEntry(Number(name), mark);
      if (entry) entries.push(entry);
    }
  }
  return entries;
}

function readEntry(pid: number, mark: Mark | undefined): ProcessEntry | undefined {
  const stat = readStat(pid);
  const state = stat[STAT.state];
  // A zombie that has other threads counts as running, because they still hold its files.
  if (!state || ("ZX".includes(state) && Number(stat[STAT.threads]) <= 1)) return undefined;
  const started = Number(stat[STAT.started]);
  const marked =
    mark !== undefined &&
    started >= (mark.uptime - 1) * TICKS_PER_SECOND &&
    readEnvironment(pid).includes(`${mark.variable}\0`);
  return { pid, parent: Number(stat[STAT.parent]), session: Number(stat[STAT.session]), started, marked };
}

/** Retries while the process is in the middle of exec, when it has memory but neither code nor an environment. */
function readEnvironment(pid: number): Buffer {
  for (let waitedMs = 0; waitedMs < MAX_EXEC_WAIT_MS; waitedMs++) {
    const environment = readProcFile(pid, "environ");
    if (environment.length > 0) return environment;
    const stat = readStat(pid);
    if (stat[STAT.codeAddress] !== "0" || stat[STAT.memory] === "0") break;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
  }
  return readProcFile(pid, "environ");
}

function readStat(pid: number): string[] {
  const text = readProcFile(pid, "stat").toString("latin1");
  return text.slice(text.lastIndexOf(")") + 2).split(" ", STAT.codeAddress + 1);
}

/** Reads a /proc file in one call, for a consistent view. Empty if it cannot be read. The next call reuses the buffer. */
function readProcFile(pid: number, name: string): Buffer {
  buffer ??= Buffer.allocUnsafe(256 * 1024);
  let fd: number | undefined;
  try {
    fd = openSync(`/proc/${pid}/${name}`, "r");
    return buffer.subarray(0, readSync(fd, buffer));
  } catch {
    return buffer.subarray(0, 0);
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

function listWithPs(): ProcessEntry[] {
  const table = execFileSync("/bin/ps", ["-A", "-o", "pid=", "-o", "ppid=", "-o", "state=", "-o", "lstart="], {
    encoding: "latin1",
    env: { LC_ALL: "C" },
  });
  return table.split("\n").flatMap((line) => {
    const [pid, parent, state, ...date] = line.trim().split(/ +/);
    if (!state || state.startsWith("Z")) return [];
    try {
      // macOS's ps does not print sessions.
      const session = getsid(Number(pid));
      return [
        { pid: Number(pid), parent: Number(parent), session, started: Date.parse(date.join(" ")), marked: false },
      ];
    } catch {
      return [];
    }
  });
}
