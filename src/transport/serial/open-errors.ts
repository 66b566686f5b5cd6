import { execFile } from "node:child_process";
import { access, constants, stat } from "node:fs/promises";
import { promisify } from "node:util";
import { BenchError, codeOf, invalidArgument, messageOf } from "../../base/errors.ts";
import { commandOf, type Holder, holdersOf, nameHolders } from "../holders.ts";
import { lockersOf } from "./posix-device.ts";

const LOOKUP_TIMEOUT_MS = 2000;
const GROUP_READ_WRITE = 0o060;

export function portNotFound(path: string, why = "does not exist"): BenchError {
  return new BenchError("port_not_found", `${path} ${why}.`, "Check the cable. `list_ports` shows the ports present.");
}

export function portClosed(path: string): BenchError {
  return new BenchError("disconnected", `${path} is no longer connected.`, "Check `status`, then try again.");
}

/** The processes that hold the port's lock, even another user's, or else all that have it open. */
async function portHolders(path: string): Promise<Holder[]> {
  const pids = await stat(path, { bigint: true }).then(lockersOf, () => []);
  const lockers = pids.flatMap((pid) => {
    const command = commandOf(pid);
    return command ? [{ pid, command }] : [];
  });
  return lockers.length > 0 ? lockers : ((await holdersOf([path])).get(path) ?? []);
}

export async function portBusy(path: string): Promise<BenchError> {
  const holders = await portHolders(path);
  if (holders.length === 0) {
    return new BenchError(
      "port_busy",
      `${path} is in use by a program that this user cannot see.`,
      "Close any serial monitor or flasher, or stop ModemManager, then open it again. A pty whose holder was killed stays locked until it is made anew.",
    );
  }
  return new BenchError(
    "port_busy",
    `${path} is in use by ${nameHolders(holders)}.`,
    "Close it there, then open it again.",
  );
}

export interface Access {
  group: string;
  groupMayUse: boolean;
  /** The account is in the group. */
  member: boolean;
  /** This process has the group, which it gets only at login. */
  active: boolean;
}

export function permissionHint(path: string, { group, groupMayUse, member, active }: Access): string {
  if (!groupMayUse || group === "root") {
    return `No ordinary group may read and write it. Add a udev rule for it, or for now run: sudo chown $USER ${path}`;
  }
  if (active) return `This process is in ${group} already, so a sandbox, container or security policy denies it.`;
  if (member)
    return `You are in ${group}, but this session began before that. Log out and in again; nothing else is needed.`;
  return `Run \`sudo usermod -aG ${group} $USER\`, then log out and in again.`;
}

/** Asks the system's own tools, which also know accounts that are not in /etc/group. */
async function lookUp(command: string, ...args: string[]): Promise<string> {
  return promisify(execFile)(command, args, { timeout: LOOKUP_TIMEOUT_MS }).then(
    ({ stdout }) => stdout.trim(),
    () => "",
  );
}

async function permissionDenied(path: string): Promise<BenchError> {
  const stats = await stat(path).catch(() => undefined);
  if (!stats) {
    return new BenchError(
      "permission_denied",
      `${path} is in a folder closed to this user.`,
      "Check that folder's permissions.",
    );
  }
  const [entry, user] = await Promise.all([lookUp("getent", "group", String(stats.gid)), lookUp("id", "-un")]);
  const group = entry.split(":")[0] || String(stats.gid);
  const hint = permissionHint(path, {
    group,
    groupMayUse: (stats.mode & GROUP_READ_WRITE) === GROUP_READ_WRITE,
    member: (await lookUp("id", "-G", user)).split(" ").includes(String(stats.gid)),
    active: process.getgroups?.().includes(stats.gid) ?? false,
  });
  const mode = (stats.mode & 0o777).toString(8);
  return new BenchError("permission_denied", `No permission to open ${path} (group ${group}, mode ${mode}).`, hint);
}

/** Why this user could not open a port, with the remedy, found without opening it. */
export async function accessProblem(path: string): Promise<string | undefined> {
  const failure = await access(path, constants.R_OK | constants.W_OK).catch(codeOf);
  if (failure !== "EACCES") return undefined;
  const { message, hint } = await permissionDenied(path);
  return `${message} ${hint}`;
}

/** Turns a system error from opening a port into one that says what to do. */
export async function explainOpenError(path: string, error: unknown): Promise<unknown> {
  if (error instanceof BenchError) return error;
  switch (codeOf(error)) {
    case "ENOENT":
    case "ENOTDIR":
    case "ELOOP":
      return portNotFound(path);
    case "ENXIO":
    case "ENODEV":
    case "EIO":
    case "EPIPE":
    case "EPROTO":
    case "ETIMEDOUT":
      return portNotFound(path, `has no working device behind it (${codeOf(error)})`);
    case "EBUSY":
      return portBusy(path);
    case "EACCES":
    case "EPERM":
      return permissionDenied(path);
    case "ENOTTY":
    case "ENAMETOOLONG":
    case "ERR_INVALID_ARG_VALUE":
      return invalidArgument(`That is not a serial port: ${messageOf(error)}`, "`list_ports` shows the serial ports.");
    default:
      return error;
  }
}
