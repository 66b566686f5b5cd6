import { randomBytes } from "node:crypto";
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { includesDescendant } from "../base/descendants.ts";
import { BenchError } from "../base/errors.ts";
import { closeHandle, kernel32Function } from "../base/kernel32.ts";
import { libcFunction } from "../base/libc.ts";
import type { Link } from "./link.ts";
import { listings, listingsElsewhere } from "./registry.ts";

/** Undefined if the system cannot say. Empty if the peer is on another machine, or outside this container. */
type Pids = number[] | undefined;

/** The process at the other end of a connection, as the kernel names it. Nothing that the peer says is believed. */
export class Peer {
  private readonly stateDir: string;
  private readonly findPids: () => Pids | Promise<Pids>;

  constructor(stateDir: string, findPids: () => Pids | Promise<Pids>) {
    this.stateDir = stateDir;
    this.findPids = findPids;
  }

  /** False for a program that a server started, which the agent may control, and for a peer that is unknown. */
  async mayApprove(): Promise<boolean> {
    const pids = await this.findPids();
    const servers = [...listings(this.stateDir), ...listingsElsewhere(this.stateDir)].map(({ pid }) => pid);
    return pids !== undefined && !includesDescendant(pids, servers);
  }

  async requirePerson(): Promise<void> {
    if (await this.mayApprove()) return;
    throw new BenchError(
      "approval_needs_person",
      "A program that Benchwire started cannot answer for a person.",
      "Ask the user to run `benchwire approve` in a new terminal window of their own.",
    );
  }
}

/** The kernel gives 0 for a process outside this one's PID namespace, where no descendant can be. */
const visible = (pid: number): number[] => (pid === 0 ? [] : [pid]);

/** The client on stdio is the process that started the server. */
export function parentPeer(stateDir: string): Peer {
  return new Peer(stateDir, () => visible(process.ppid));
}

const getsockopt = libcFunction("int getsockopt(int fd, int level, int name, void *value, void *length)");
/** Linux's SO_PEERCRED gives a pid, a uid and a gid. macOS's LOCAL_PEERPID gives the pid alone. */
const PEER_OPTION =
  process.platform === "linux"
    ? { level: 1, name: process.arch === "ppc64" ? 21 : 17, words: 3 }
    : { level: 0, name: 2, words: 1 };

function socketPids(socket: Socket): Pids {
  const value = new Int32Array(PEER_OPTION.words);
  try {
    const { fd } = (socket as unknown as { _handle: { fd: number } })._handle;
    getsockopt(fd, PEER_OPTION.level, PEER_OPTION.name, value, Int32Array.of(value.byteLength));
  } catch {
    // The socket has closed.
    return undefined;
  }
  return visible(value[0] ?? 0);
}

const createPipe = kernel32Function(
  "intptr_t __stdcall CreateNamedPipeW(str16 name, uint32_t access, uint32_t mode, uint32_t instances, uint32_t outBytes, uint32_t inBytes, uint32_t timeout, void *security)",
);
const peekPipe = kernel32Function(
  "int __stdcall PeekNamedPipe(intptr_t pipe, void *buffer, uint32_t size, void *read, void *available, void *left)",
);
const pipeClientPid = kernel32Function("int __stdcall GetNamedPipeClientProcessId(intptr_t pipe, void *pid)");
const DUPLEX_AND_FIRST_INSTANCE = 0x3 | 0x80000;
const REJECT_REMOTE_CLIENTS = 0x8;
const IDENTIFY_MS = 5000;
const IDENTIFY_POLL_MS = 2;

/** Node hides a pipe's handle on Windows. So the client is asked to open a second pipe, whose handle is ours. */
async function pipePids(link: Link): Promise<Pids> {
  const name = `\\\\.\\pipe\\benchwire-peer-${randomBytes(16).toString("hex")}`;
  const pipe = createPipe(name, DUPLEX_AND_FIRST_INSTANCE, REJECT_REMOTE_CLIENTS, 1, 0, 0, 0, null);
  if (pipe === -1) return undefined;
  link.send({ identifyAt: name });
  const pid = new Int32Array(1);
  const deadline = performance.now() + IDENTIFY_MS;
  // Peeking fails until a client has connected.
  const connected = (): boolean => peekPipe(pipe, null, 0, null, null, null) !== 0;
  while (!connected() && !link.closed.aborted && performance.now() < deadline) await sleep(IDENTIFY_POLL_MS);
  if (connected()) pipeClientPid(pipe, pid);
  closeHandle(pipe);
  return pid[0] ? [pid[0]] : undefined;
}

/** The client of a local socket. Call it before the first event is sent. */
export async function linkPeer(stateDir: string, link: Link): Promise<Peer> {
  if (process.platform !== "win32") return new Peer(stateDir, () => socketPids(link.socket));
  const pids = await pipePids(link);
  return new Peer(stateDir, () => pids);
}
