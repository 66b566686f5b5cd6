import { createHash } from "node:crypto";
import { type BigIntStats, chmodSync, readdirSync, readFileSync, realpathSync, statfsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join, resolve } from "node:path";
import { invalidArgument } from "../base/errors.ts";
import { isFolder } from "../base/find-program.ts";
import { makeFolder } from "../base/paths.ts";
import { replaceFile } from "../base/replace-file.ts";
import { usableStem } from "../connection/connections.ts";

const DRIVE = /^[a-z]:/i;

/** The project's one path, without links and in the letter case that the disk has. */
export function projectFolder(given = "."): string {
  if (!isFolder(given)) throw invalidArgument(`The project folder ${resolve(given)} does not exist.`, "Check -C.");
  const path = realpathSync(given).replace(DRIVE, (drive) => drive.toUpperCase());
  const onDisk = realpathSync.native(path);
  // Only the case is taken: Windows also turns a mapped drive into a network path, in which cmd.exe cannot run.
  return onDisk.toLowerCase() === path.toLowerCase() ? onDisk : path;
}

function userStateFolder(): string {
  const { XDG_STATE_HOME, LOCALAPPDATA } = process.env;
  if (XDG_STATE_HOME) return XDG_STATE_HOME;
  if (process.platform === "win32") return LOCALAPPDATA ?? join(homedir(), "AppData", "Local");
  return process.platform === "darwin"
    ? join(homedir(), "Library", "Application Support")
    : join(homedir(), ".local", "state");
}

export const defaultStateRoot = (): string => resolve(userStateFolder(), "benchwire");

const RECORD_FILE = "project.json";
const OVERLAYFS = 0x794c7630;
/** FAT and exFAT keep birth times to 10 ms, and make up inode numbers at each mount. */
const COARSE_TIME_NS = 10_000_000n;

/** What a folder keeps when it is renamed, and a copy lacks. Inode numbers alone are reused at once. */
interface FolderIdentity {
  device: string;
  inode: string;
  born_ns: string;
}

/** `project.json` in a state folder: the project folder that it belongs to. */
interface ProjectRecord extends Partial<FolderIdentity> {
  path: string;
  /** The path that the state folder is named after. 0.1.0 stored paths below it. */
  first_path: string;
}

export interface ProjectState {
  folder: string;
  firstPath: string;
}

/** Whether the system gives another time as the birth time. A folder whose true times would differ confirms it. */
function hasMadeUpBirth({ birthtimeNs, ctimeNs, mtimeNs }: BigIntStats): boolean {
  // Where a sandbox forbids statx, Node gives the change time. /proc has no birth time of its own.
  if (process.platform === "linux") return birthtimeNs === ctimeNs && statSync("/proc").birthtimeMs !== 0;
  if (process.platform !== "win32" || birthtimeNs !== mtimeNs) return false;
  // Wine gives the modification time.
  const system = statSync(process.env.SystemRoot ?? "C:\\Windows");
  return system.birthtimeMs === system.mtimeMs;
}

/** Undefined for a folder that is gone, and where the file system keeps no birth times. */
function identityOf(folder: string): FolderIdentity | undefined {
  if (!isFolder(folder)) return undefined;
  const stats = statSync(folder, { bigint: true });
  if (stats.birthtimeNs === 0n || hasMadeUpBirth(stats)) return undefined;
  return { device: String(stats.dev), inode: String(stats.ino), born_ns: String(stats.birthtimeNs) };
}

/** Whether two paths lead to one folder, as they can through a bind mount or with other letter case. */
export function isSameFolder(one: string, other: string): boolean {
  if (one === other) return true;
  const [a, b] = [one, other].map(identityOf);
  return a !== undefined && a.inode === b?.inode && a.born_ns === b.born_ns;
}

/** A folder from a container's image gets a new birth time at its first change. This makes that change now. */
function copyUpFromImage(folder: string): boolean {
  try {
    if (statfsSync(folder).type !== OVERLAYFS) return false;
    const { mode, birthtimeMs } = statSync(folder);
    chmodSync(folder, mode);
    return statSync(folder).birthtimeMs !== birthtimeMs;
  } catch {
    // A folder that we may not change keeps its birth time.
    return false;
  }
}

function belongsTo(record: ProjectRecord, path: string, identity: FolderIdentity): boolean {
  if (record.born_ns !== identity.born_ns) return false;
  if (record.path === path) {
    const remounted = record.device !== identity.device || BigInt(identity.born_ns) % COARSE_TIME_NS === 0n;
    return record.inode === identity.inode || remounted;
  }
  // A file system's snapshot has the same identity on another device, while the original is still in its place.
  const original = identityOf(record.path);
  const isSnapshot = original?.born_ns === identity.born_ns && original.device !== identity.device;
  return record.inode === identity.inode && !isSnapshot;
}

function readRecord(folder: string): ProjectRecord | undefined {
  try {
    const record: ProjectRecord = JSON.parse(readFileSync(join(folder, RECORD_FILE), "utf8"));
    return typeof record.path === "string" && typeof record.first_path === "string" ? record : undefined;
  } catch {
    // 0.1.0 wrote none, and a damaged one is written anew.
    return undefined;
  }
}

function writeRecord(folder: string, record: ProjectRecord, create: boolean): void {
  try {
    if (create) makeFolder(folder, 0o700);
    replaceFile(join(folder, RECORD_FILE), JSON.stringify(record), 0o600);
  } catch {
    // The folder is not made yet, or the disk fails, which the journal reports.
  }
}

function chooseStateFolder(projectDir: string, root: string): { folder: string; identity?: FolderIdentity } {
  const digest = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 12);
  const namedAfter = (path: string): string =>
    resolve(root, `${usableStem(basename(path), "project").slice(0, 24)}-${digest(path)}`);
  // 0.1.0 named the folder after the path as it was given, and VS Code gives the drive in lower case.
  const spellings = [projectDir, projectDir.replace(DRIVE, (drive) => drive.toLowerCase())];
  const named = spellings.map(namedAfter).find(isFolder) ?? namedAfter(projectDir);
  const identity = identityOf(projectDir);
  const record = readRecord(named);
  if (!identity || (record && belongsTo(record, projectDir, identity))) return { folder: named, identity };
  if (copyUpFromImage(projectDir)) return { folder: named, identity: identityOf(projectDir) };

  const owned = (isFolder(root) ? readdirSync(root) : []).flatMap((name) => {
    const other = readRecord(resolve(root, name));
    return other && belongsTo(other, projectDir, identity) ? [{ folder: resolve(root, name), path: other.path }] : [];
  });
  const found = owned.find(({ path }) => path === projectDir) ?? owned[0];
  const free = record?.born_ns === undefined ? named : `${named}-${digest(identity.inode + identity.born_ns)}`;
  return { folder: found?.folder ?? free, identity };
}

/**
 * Where a project's journals and other state are kept. The folder is named after the project's first path, and is never
 * moved or removed: running servers and stored events hold paths into it. A renamed project finds it by its record.
 */
export function projectState(
  projectDir: string,
  { root = defaultStateRoot(), create = false }: { root?: string; create?: boolean },
): ProjectState {
  const { folder, identity } = chooseStateFolder(projectDir, root);
  const stored = readRecord(folder);
  const record = { ...stored, path: projectDir, first_path: stored?.first_path ?? projectDir, ...identity };
  if (JSON.stringify(record) !== JSON.stringify(stored)) writeRecord(folder, record, create);
  return { folder, firstPath: record.first_path };
}
