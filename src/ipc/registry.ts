import { randomBytes } from "node:crypto";
import { chmodSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";

/** A server's entry in its project's `run` folder. Every version must be able to read it. */
export interface Listing {
  file: string;
  address: string;
  pid: number;
  project: string;
  shared: boolean;
  /** True if the bench runs inside a program that uses the library. */
  embedded?: boolean;
}

/** A socket path may have 103 bytes on macOS, and 107 on Linux. */
const MAX_SOCKET_PATH = 103;
const OWN_FOLDER = "benchwire-socket-";

const runFolder = (stateDir: string): string => join(stateDir, "run");

/** Returns a path in the folder for sockets, listings and locks, which only its owner can enter. */
export function runFile(stateDir: string, name: string): string {
  mkdirSync(runFolder(stateDir), { recursive: true, mode: 0o700 });
  chmodSync(runFolder(stateDir), 0o700);
  return join(runFolder(stateDir), name);
}

function addressFor(stem: string): string {
  if (process.platform === "win32") return `\\\\.\\pipe\\benchwire-${randomBytes(16).toString("hex")}`;
  if (Buffer.byteLength(`${stem}.sock`) <= MAX_SOCKET_PATH) return `${stem}.sock`;
  // Use /tmp, because TMPDIR can be too long as well.
  return join(mkdtempSync(`/tmp/${OWN_FOLDER}`), "socket");
}

/** A listing gets a random name, because servers in different containers can have the same pid. */
export function newListing(stateDir: string, project: string, shared: boolean): Listing {
  const stem = runFile(stateDir, randomBytes(4).toString("hex"));
  return { file: `${stem}.json`, address: addressFor(stem), pid: process.pid, project, shared };
}

export function publish({ file, ...listing }: Listing): void {
  writeFileSync(file, JSON.stringify(listing), { mode: 0o600 });
}

export function withdraw({ file, address }: Listing): void {
  rmSync(file, { force: true });
  if (process.platform === "win32") return;
  if (basename(dirname(address)).startsWith(OWN_FOLDER)) rmSync(dirname(address), { recursive: true, force: true });
  else rmSync(address, { force: true });
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}

export function listings(stateDir: string): Listing[] {
  return namesIn(runFolder(stateDir))
    .filter((name) => name.endsWith(".json"))
    .flatMap((name) => {
      const file = join(runFolder(stateDir), name);
      try {
        return [{ ...JSON.parse(readFileSync(file, "utf8")), file }];
      } catch {
        // The listing's server is still writing it, or has just removed it.
        return [];
      }
    });
}

/** Returns the listings of the other projects in the same state folder. */
export function listingsElsewhere(stateDir: string): Listing[] {
  const root = dirname(stateDir);
  return namesIn(root).flatMap((name) => (name === basename(stateDir) ? [] : listings(join(root, name))));
}
