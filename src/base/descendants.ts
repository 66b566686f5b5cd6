// Tells the programs that a Benchwire server started, and all that they start, from a person's own. A daemon can leave
// its parent, its session and its environment, so each system uses something inherited that cannot be put down.
import { readFileSync } from "node:fs";
import { assignToJob, createJob, openProcess } from "./job-object.ts";
import { closeHandle, kernel32Function } from "./kernel32.ts";
import { libcFunction } from "./libc.ts";
import { listProcesses, type ProcessEntry } from "./process-table.ts";

interface Lineage {
  mark(): void;
  /** True if any of `pids` descends from a server, or has ended. */
  includesDescendant(pids: number[], servers: number[]): boolean;
}

/** For each of `pids`: that process, its parent, and so on, as far as they can be seen. Empty if it has ended. */
function ancestries(pids: number[], table: ProcessEntry[]): ProcessEntry[][] {
  const byPid = new Map(table.map((entry) => [entry.pid, entry]));
  return pids.map((pid) => {
    const chain = new Set<ProcessEntry>();
    for (let entry = byPid.get(pid); entry && !chain.has(entry); entry = byPid.get(entry.parent)) chain.add(entry);
    return [...chain];
  });
}

const prlimit = libcFunction("int prlimit64(int pid, int resource, const void *limits, void *old)");
const RLIMIT_LOCKS = 10;
const MARKED_LOCK_LIMIT = 2_000_000_000;

function hardLockLimit(pid: number): number | undefined {
  try {
    const limit = /^Max file locks +\S+ +(\d+)/m.exec(readFileSync(`/proc/${pid}/limits`, "latin1"))?.[1];
    return Number(limit ?? Number.POSITIVE_INFINITY);
  } catch {
    return undefined;
  }
}

let personsLimit: number | undefined;

/** The limit of a person's shell, which is unlimited unless an administrator has set one. */
function unmarkedLockLimit(): number {
  if (personsLimit === undefined) {
    const inherited = hardLockLimit(process.pid) ?? MARKED_LOCK_LIMIT;
    personsLimit = inherited === MARKED_LOCK_LIMIT ? Number.POSITIVE_INFINITY : inherited;
  }
  return personsLimit;
}

/**
 * The mark is a lowered hard limit on file locks. Linux has not enforced that limit since 2.4.25, only root can raise
 * it again, and it outlives the server. A subreaper would lose its orphans when it ends.
 */
const linux: Lineage = {
  mark() {
    const limit = BigInt(Math.max(0, Math.min(MARKED_LOCK_LIMIT, unmarkedLockLimit() - 1)));
    prlimit(0, RLIMIT_LOCKS, new Uint8Array(BigUint64Array.of(limit, limit).buffer), null);
  },
  includesDescendant(pids) {
    const isMarked = ({ pid }: ProcessEntry): boolean =>
      pid === process.pid || (hardLockLimit(pid) ?? -1) < unmarkedLockLimit();
    // Ancestors count too, because sudo resets limits.
    return ancestries(pids, listProcesses()).some((chain) => chain.length === 0 || chain.some(isMarked));
  },
};

const procPidInfo = libcFunction("int proc_pidinfo(int pid, int flavor, uint64_t arg, void *buffer, int size)");
/** From xnu's proc_info_private.h. The structure begins with the ID of the resource coalition. */
const COALITION_INFO = { flavor: 20, bytes: 40 };

function coalitionOf(pid: number): bigint {
  const info = Buffer.alloc(COALITION_INFO.bytes);
  procPidInfo(pid, COALITION_INFO.flavor, 0, info, info.length);
  return info.readBigUInt64LE();
}

/**
 * macOS has no mark that a server could set. But launchd gives each app that it starts a new coalition, which children
 * inherit. So a child of launchd that is in a server's coalition, and newer than that server, may be its orphan.
 */
const macOs: Lineage = {
  mark() {},
  includesDescendant(pids, serverPids) {
    const table = listProcesses();
    const servers = table.filter(({ pid }) => serverPids.includes(pid));
    const descendsFrom = (server: ProcessEntry, entry: ProcessEntry): boolean =>
      entry === server ||
      (entry.parent === 1 && entry.started >= server.started && coalitionOf(entry.pid) === coalitionOf(server.pid));
    return ancestries(pids, table).some(
      (chain) => chain.length === 0 || chain.some((entry) => servers.some((server) => descendsFrom(server, entry))),
    );
  },
};

const openJob = kernel32Function("intptr_t __stdcall OpenJobObjectW(uint32_t access, int inherit, str16 name)");
const isInJob = kernel32Function("int __stdcall IsProcessInJob(intptr_t process, intptr_t job, void *result)");
const CURRENT_PROCESS = -1;
const JOB_OBJECT_QUERY = 0x4;
/** An elevated process grants only the limited right to query it, and Wine wants the full one. */
const MAXIMUM_ALLOWED = 0x0200_0000;

const jobName = (serverPid: number): string => `benchwire-programs-${serverPid}`;

function isInServersJob(pid: number, serverPid: number): boolean {
  const job = openJob(JOB_OBJECT_QUERY, 0, jobName(serverPid));
  if (!job) return false;
  const handle = openProcess(MAXIMUM_ALLOWED, 0, pid);
  const inside = new Int32Array(1);
  const known = handle !== 0 && isInJob(handle, job, inside) !== 0;
  if (handle) closeHandle(handle);
  closeHandle(job);
  return !known || inside[0] !== 0;
}

/** The mark is a named job object. A new job allows no breakaway, so every descendant stays in it. */
const windows: Lineage = {
  mark() {
    if (!assignToJob(createJob(null, jobName(process.pid)), CURRENT_PROCESS))
      throw new Error("Windows did not let this process join a job object");
  },
  includesDescendant: (pids, servers) => pids.some((pid) => servers.some((server) => isInServersJob(pid, server))),
};

const lineage = process.platform === "win32" ? windows : process.platform === "linux" ? linux : macOs;
let marked = false;

/** Call before starting a program. It marks this process, so that every later child inherits the mark. */
export function markDescendants(): void {
  if (!marked) lineage.mark();
  marked = true;
}

/**
 * Whether any of `pids` descends from this process or from one of `otherServers`. Linux knows the descendants of every
 * server, also of one that has ended. A process that is gone counts as a descendant.
 */
export function includesDescendant(pids: number[], otherServers: number[]): boolean {
  return lineage.includesDescendant(pids, [process.pid, ...otherServers]);
}
