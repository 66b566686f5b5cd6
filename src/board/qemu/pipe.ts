// QEMU's `pipe` character device. A Unix socket holds only some 280 one-byte writes, and some UARTs drop what is refused.
import { closeSync, constants, openSync, readSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../../base/errors.ts";
import { libcFunction } from "../../base/libc.ts";
import { DescriptorStream } from "../../transport/descriptor.ts";
import { SocketStream } from "../../transport/tcp.ts";

const mkfifo = libcFunction("int mkfifo(const char *path, unsigned int mode)");
const fcntl = libcFunction("int fcntl(int fd, int command, ...)");
const F_SETPIPE_SZ = 1031;
const OUTPUT_BYTES = 1024 * 1024;
const RETRY_MS = 10;

/** Carries any bytes, both ways, between this process and one QEMU. */
export interface Pipe {
  /** For `-chardev pipe,path=`. */
  readonly path: string;
  /** Resolves once the pipe can be used. Call it after starting QEMU. */
  connect(signal: AbortSignal): Promise<void>;
  write(bytes: Buffer, signal?: AbortSignal): Promise<void>;
  /** Delivers what QEMU has written so far. */
  drain(): Promise<void> | void;
  /** Takes back what QEMU has not read. Absent where that cannot be done. */
  dropUnread?(): void;
  /** Delivers what is left first. */
  close(): Promise<void> | void;
}

/** QEMU opens PATH.in and PATH.out. Both ends open a FIFO for reading and writing, so neither waits for the other. */
function openFifos(path: string, onData: (bytes: Buffer) => void): Pipe {
  const open = (name: string): number => {
    mkfifo(name, 0o600);
    return openSync(name, constants.O_RDWR | constants.O_NONBLOCK);
  };
  const [inFd, outFd] = [open(`${path}.in`), open(`${path}.out`)];
  try {
    if (process.platform === "linux") fcntl(outFd, F_SETPIPE_SZ, "int", OUTPUT_BYTES);
  } catch {
    // The user has used up their allowance of pipe memory. The usual 64 KiB remain.
  }
  const output = new DescriptorStream(outFd, { data: onData, gone: () => {} });
  const input = new DescriptorStream(inFd, { gone: () => {} });
  return {
    path,
    connect: async () => {},
    write: (bytes, signal) => input.write(bytes, signal),
    drain: () => output.drain(),
    dropUnread() {
      input.cancelWrite();
      const scratch = Buffer.allocUnsafe(64 * 1024);
      try {
        while (readSync(inFd, scratch) > 0);
      } catch (error) {
        if (codeOf(error) !== "EAGAIN") throw error;
      }
    },
    close() {
      output.drain();
      for (const stream of [input, output]) stream.stop();
      for (const fd of [inFd, outFd]) closeSync(fd);
    },
  };
}

/** On Windows QEMU makes a named pipe as it starts, and waits for its one client. */
function openNamedPipe(name: string, onData: (bytes: Buffer) => void): Pipe {
  let stream: SocketStream | undefined;
  const attempt = (): Promise<Socket | undefined> =>
    new Promise((resolve) => {
      const socket = connect(`\\\\.\\pipe\\${name}`);
      socket.once("connect", () => resolve(socket)).once("error", () => resolve(undefined));
    });
  return {
    path: name,
    async connect(signal) {
      let socket = await attempt();
      while (!socket) socket = await sleep(RETRY_MS, undefined, { signal }).then(attempt);
      stream = new SocketStream(socket, name, { data: onData, ended: () => {} });
    },
    write: async (bytes, signal) => stream?.write(bytes, signal),
    drain: () => stream?.drainInput(),
    close: () => stream?.close(),
  };
}

/** `folder` is private, has a random name, and can be removed once QEMU has started. */
export function openPipe(folder: string, name: string, onData: (bytes: Buffer) => void): Pipe {
  if (process.platform === "win32") return openNamedPipe(`${basename(folder)}-${name}`, onData);
  return openFifos(`${folder}/${name}`, onData);
}
