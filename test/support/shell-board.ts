// A real shell on a pty, behind a line that the test can slow down or disturb.
import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { createRequire } from "node:module";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { tempDir } from "./scratch.ts";

const pty = createRequire(import.meta.url)("node-pty");

export type Fault = (bytes: Buffer) => Buffer;

/** The environment of a board that has BusyBox and nothing else, less some applets. */
export function busyBox(without: string[] = []): { PATH: string } {
  const PATH = tempDir();
  const program = execFileSync("sh", ["-c", "command -v busybox"], { encoding: "utf8" }).trim();
  for (const applet of execFileSync(program, ["--list"], { encoding: "utf8" }).trim().split("\n"))
    if (!without.includes(applet)) symlinkSync(program, join(PATH, applet));
  return { PATH };
}

/** Changes or drops a byte, or inserts a kernel message, about once in `everyBytes`. */
export function noise(seed: number, everyBytes: number, kernelMessages: boolean): Fault {
  let state = seed;
  const random = (below: number): number => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
  const messages = ["[  812.004211] usb 1-1: new high-speed USB device number 3\r\n", "eth0: link up\r\n"];
  const damaged = (byte: number): number[] => {
    const kind = random(kernelMessages ? 4 : 2);
    if (kind < 2) return kind === 0 ? [] : [byte ^ (1 << random(8))];
    return [...Buffer.from(messages[kind - 2]), byte];
  };
  return (bytes) => Buffer.from([...bytes].flatMap((byte) => (random(everyBytes) === 0 ? damaged(byte) : byte)));
}

/** Delivers bytes in order, each when a UART at this rate would have sent it. */
function paced(baud: number | undefined, deliver: (bytes: Buffer) => void): (bytes: Buffer) => void {
  if (!baud) return deliver;
  let [freeAtMs, queue] = [0, Promise.resolve()];
  return (bytes) => {
    for (let at = 0; at < bytes.length; at += 64) {
      const piece = bytes.subarray(at, at + 64);
      freeAtMs = Math.max(freeAtMs, performance.now()) + (piece.length * 10_000) / baud;
      const dueMs = freeAtMs;
      queue = queue.then(async () => {
        while (performance.now() < dueMs) await sleep(1);
        deliver(piece);
      });
    }
  };
}

/** `port` reaches the program, which starts in `folder` when the port is opened. Set `line`'s faults at any time. */
export async function startShellBoard(
  [program, ...args]: string[],
  { env = {}, baud = undefined as number | undefined } = {},
) {
  const folder = join(tempDir(), "board");
  mkdirSync(folder);
  const line: { toBoard?: Fault; fromBoard?: Fault } = {};
  const stops: (() => void)[] = [];
  const server = createServer({ noDelay: true }, (socket) => {
    const environment = { PATH: process.env.PATH, HOME: folder, HISTFILE: "", PS1: "board# ", TERM: "vt100", ...env };
    const child = pty.spawn(program, args, { cwd: folder, env: environment, encoding: null });
    const toBoard = paced(baud, (bytes) => child.write(bytes));
    const fromBoard = paced(baud, (bytes) => socket.write(bytes));
    socket.on("data", (bytes: Buffer) => toBoard(line.toBoard?.(bytes) ?? bytes)).on("error", () => {});
    child.onData((bytes: Buffer) => fromBoard(line.fromBoard?.(bytes) ?? bytes));
    stops.push(() => {
      socket.destroy();
      child.kill("SIGKILL");
    });
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  const stop = (): void => {
    for (const each of stops) each();
    server.close();
  };
  return { port: `tcp://127.0.0.1:${(server.address() as AddressInfo).port}`, folder, line, stop };
}
