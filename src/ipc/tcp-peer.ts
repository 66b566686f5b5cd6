import { execFile } from "node:child_process";
import { readdir, readFile, readlink } from "node:fs/promises";
import { isIPv4, type Socket, SocketAddress } from "node:net";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { codeOf } from "../base/errors.ts";
import { listProcesses } from "../base/process-table.ts";
import { Peer } from "./peer.ts";

/** The client's own socket, each end as `endpoint` spells it. */
interface Ends {
  from: string;
  to: string;
}

const LISTING_TIMEOUT_MS = 10_000;

/** One spelling for an address, whether it came in brackets, with a zone or mapped into IPv6. */
function plainAddress(given: string): string {
  const address = given.replace(/^\[|(%[^\]]*)?\]?$/g, "");
  if (isIPv4(address)) return address;
  return new SocketAddress({ address, family: "ipv6" }).address.replace(/^::ffff:(?=\d+\.)/, "");
}

const endpoint = (address: string, port: number): string => `${plainAddress(address)} ${port}`;

/** /proc/net/tcp prints an address as 32-bit words in the processor's byte order, and the port, in hex. */
function procEndpoint(text: string): string {
  const [words = "", port = ""] = text.split(":");
  const bytes = Buffer.from(Uint32Array.from(words.match(/.{8}/g) ?? [], (word) => Number.parseInt(word, 16)).buffer);
  const address = bytes.length === 4 ? bytes.join(".") : bytes.toString("hex").replace(/.{4}\B/g, "$&:");
  return endpoint(address, Number.parseInt(port, 16));
}

/** The socket's holders. If none can be seen, every process that hides its files, as sshd does, may be one. */
async function holdersFromProc({ from, to }: Ends): Promise<number[]> {
  const tables = await Promise.all(
    ["tcp", "tcp6"].map((name) => readFile(`/proc/net/${name}`, "latin1").catch(() => "")),
  );
  const inode = tables
    .flatMap((table) => table.split("\n").slice(1, -1))
    .map((row) => row.trim().split(/ +/))
    .find(([, local = "", remote = ""]) => procEndpoint(local) === from && procEndpoint(remote) === to)?.[9];
  if (inode === undefined || inode === "0") return [];
  const holders: number[] = [];
  const hidden: number[] = [];
  for (const { pid } of listProcesses()) {
    const unreadable = (error: unknown): never[] => {
      if (codeOf(error) === "EACCES") hidden.push(pid);
      return [];
    };
    const files = await readdir(`/proc/${pid}/fd`).catch(unreadable);
    const targets = await Promise.all(files.map((fd) => readlink(`/proc/${pid}/fd/${fd}`).catch(unreadable)));
    if (targets.includes(`socket:[${inode}]`)) holders.push(pid);
  }
  return holders.length > 0 ? holders : [...new Set(hidden)];
}

/** lsof exits with 1 when it finds nothing, so only the output counts. */
function outputOf(program: string, args: string[]): Promise<string> {
  const options = { timeout: LISTING_TIMEOUT_MS, windowsHide: true, maxBuffer: 64 * 1024 * 1024 };
  return new Promise((resolve) => execFile(program, args, options, (_error, stdout) => resolve(stdout)));
}

function printedEndpoint(text: string): string {
  const colon = text.lastIndexOf(":");
  return endpoint(text.slice(0, colon), Number(text.slice(colon + 1)));
}

async function holdersFromLsof({ from, to }: Ends): Promise<number[]> {
  const holders: number[] = [];
  let pid = 0;
  for (const line of (await outputOf("/usr/sbin/lsof", ["-w", "-n", "-P", "-iTCP", "-F", "pn"])).split("\n")) {
    const [, local, remote] = /^n(.+)->(.+)$/.exec(line) ?? [];
    if (line[0] === "p") pid = Number(line.slice(1));
    else if (local && remote && printedEndpoint(local) === from && printedEndpoint(remote) === to) holders.push(pid);
  }
  return holders;
}

async function holdersFromNetstat({ from, to }: Ends): Promise<number[]> {
  const netstat = join(process.env.SystemRoot ?? "C:\\Windows", "System32", "netstat.exe");
  // The state is translated, and may be several words. A closed socket has the pid 0.
  const rows = (await outputOf(netstat, ["-n", "-o"])).matchAll(/^ *TCP +(\S+) +(\S+) .* ([1-9]\d*)\s*$/gm);
  return [...rows]
    .filter(([, local = "", remote = ""]) => printedEndpoint(local) === from && printedEndpoint(remote) === to)
    .map(([, , , pid]) => Number(pid));
}

const findHolders =
  process.platform === "win32" ? holdersFromNetstat : process.platform === "linux" ? holdersFromProc : holdersFromLsof;

function isOwnAddress(address: string): boolean {
  const own = Object.values(networkInterfaces()).flatMap((each) => each ?? []);
  return address.startsWith("127.") || own.some((each) => plainAddress(each.address) === address);
}

/** The client of a TCP connection. One on this machine is found in the system's table of sockets. */
export function tcpPeer(stateDir: string, socket: Socket): Peer {
  return new Peer(stateDir, async () => {
    const { remoteAddress, remotePort, localAddress, localPort } = socket;
    if (!remoteAddress || !remotePort || !localAddress || !localPort) return undefined;
    if (!isOwnAddress(plainAddress(remoteAddress))) return [];
    const holders = await findHolders({
      from: endpoint(remoteAddress, remotePort),
      to: endpoint(localAddress, localPort),
    });
    return holders.length > 0 ? holders : undefined;
  });
}
