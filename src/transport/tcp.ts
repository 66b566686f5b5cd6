import type { Socket } from "node:net";
import { setImmediate as nextTurn } from "node:timers/promises";
import { maskCredentials } from "../base/credentials.ts";
import { BenchError, codeOf, invalidArgument } from "../base/errors.ts";
import { PacedReader } from "../base/paced-reader.ts";
import { LingeringSocket } from "./lingering-socket.ts";
import { type Transport, type TransportSink, WRITE_STALL_MS, WriteFailed } from "./transport.ts";

const CONNECT_TIMEOUT_MS = 5000;
const KEEP_ALIVE_MS = 10_000;
/** How long closing waits for the other end to close too, which tells us that it has freed its port. */
const CLOSE_WAIT_MS = 250;
/** Writes go out in slices of this size, so that their progress is known. */
const SLICE_BYTES = 16 * 1024;
const DRAIN_TURNS = 8;

interface Address {
  host: string;
  port: number;
}

/** `options` are the names that may follow a question mark. */
export function parseAddress(url: string, scheme: string, options: string[] = []): Address {
  const refuse = (why: string): BenchError =>
    invalidArgument(
      `${maskCredentials(url)} ${why}.`,
      `Write ${scheme}://HOST:PORT, with an IPv6 address in brackets: ${scheme}://[::1]:4000.`,
    );
  if (!URL.canParse(url)) throw refuse("is not a host and a port from 1 to 65535");
  const { protocol, hostname, port, username, password, pathname, searchParams, hash } = new URL(url);
  if (protocol !== `${scheme}:`) throw refuse(`does not start with ${scheme}://`);
  if (!hostname) throw refuse("names no host");
  if (!Number(port)) throw refuse("needs a port from 1 to 65535");
  const unknownOption = [...searchParams.keys()].some((name) => !options.includes(name));
  if (username || password || unknownOption || hash || pathname.length > 1)
    throw refuse("has more than a host and a port");
  return { host: hostname.replace(/^\[|\]$/g, ""), port: Number(port) };
}

function unreachable(url: string, code: string | undefined): BenchError {
  const [why, hint] = {
    ECONNREFUSED: ["refused the connection", "Check that the server is running and listens on that port."],
    ENOTFOUND: ["names a host that is not known", "Check the host's name."],
    ETIMEDOUT: [`did not answer in ${CONNECT_TIMEOUT_MS / 1000} s`, "Check that the host is up, and any firewall."],
  }[code ?? ""] ?? [`cannot be reached (${code})`, "Check the address and the network."];
  return new BenchError("port_not_found", `${maskCredentials(url)} ${why}.`, String(hint));
}

/** The socket is not yet flowing: hand it to a `SocketStream` at once. */
export function connectSocket(url: string, address: Address): Promise<Socket> {
  return new Promise((resolve, reject) => {
    const socket = new LingeringSocket().setNoDelay().setKeepAlive(true, KEEP_ALIVE_MS).connect(address);
    const fail = (code: string | undefined): void => {
      clearTimeout(timer);
      socket.destroy();
      reject(unreachable(url, code));
    };
    const timer = setTimeout(fail, CONNECT_TIMEOUT_MS, "ETIMEDOUT");
    const onError = (error: Error): void => fail(codeOf(error));
    socket.once("error", onError).once("connect", () => {
      clearTimeout(timer);
      socket.off("error", onError);
      resolve(socket);
    });
  });
}

type WriteFailure = "write_timeout" | "disconnected" | "cancelled";

/** A connected socket as a transport. */
export class SocketStream implements Transport {
  private readonly socket: Socket;
  private readonly reader: PacedReader;
  private readonly closed: Promise<void>;
  private readonly encode: ((bytes: Buffer) => Buffer) | undefined;
  private closing: Promise<void> | undefined;
  /** Slices that Node holds because the system has no room. */
  private held = 0;
  private wake: ((failure?: WriteFailure) => void) | undefined;

  constructor(socket: Socket, url: string, sink: TransportSink, encode?: (bytes: Buffer) => Buffer) {
    this.socket = socket;
    this.encode = encode;
    let cause = "the other end closed the connection";
    this.reader = new PacedReader(socket, (bytes) => sink.data(bytes));
    socket.on("error", (error) => {
      cause = `the connection failed with ${codeOf(error)}`;
    });
    // Destroy the socket at once: Node would first wait to send our output, which a peer that has left never takes.
    socket.on("end", () => socket.destroy());
    this.closed = new Promise((resolve) => {
      socket.once("close", () => {
        this.reader.flush();
        this.wake?.("disconnected");
        resolve();
        if (!this.closing) sink.ended({ type: "disconnect", message: `${url}: ${cause}` });
      });
    });
  }

  async write(bytes: Buffer, signal?: AbortSignal): Promise<void> {
    let written = 0;
    for (;;) {
      if (this.closing || !this.socket.writable) throw new WriteFailed("disconnected", written, bytes.length);
      if (signal?.aborted) throw new WriteFailed("cancelled", written, bytes.length);
      // A slice cannot be taken back from Node, so it counts as sent unless the connection ends.
      const slice = bytes.subarray(written, this.held > 0 ? written : written + SLICE_BYTES);
      if (slice.length > 0) this.handOver(slice);
      const failure = this.held > 0 ? await this.room(signal) : undefined;
      if (failure !== "disconnected") written += slice.length;
      if (failure) throw new WriteFailed(failure, written, bytes.length);
      if (written === bytes.length) return;
    }
  }

  async drainInput(): Promise<void> {
    // Wait two turns of the event loop, since the first may end without polling the socket.
    await nextTurn();
    for (let turn = 0; turn < DRAIN_TURNS; turn++) {
      const before = this.socket.bytesRead;
      this.reader.flush();
      await nextTurn();
      if (this.socket.bytesRead === before) return;
    }
  }

  close(): Promise<void> {
    this.closing ??= this.finish();
    return this.closing;
  }

  private async finish(): Promise<void> {
    this.wake?.("disconnected");
    this.socket.end();
    const timer = setTimeout(() => void this.drainInput().then(() => this.socket.destroy()), CLOSE_WAIT_MS);
    await this.closed;
    clearTimeout(timer);
  }

  private handOver(slice: Buffer): void {
    this.held++;
    this.socket.write(this.encode?.(slice) ?? slice, (error) => {
      this.held--;
      this.wake?.(error || this.socket.destroyed ? "disconnected" : undefined);
    });
  }

  private room(signal: AbortSignal | undefined): Promise<WriteFailure | undefined> {
    return new Promise((resolve) => {
      const wake = (failure?: WriteFailure): void => {
        this.wake = undefined;
        clearTimeout(stall);
        signal?.removeEventListener("abort", cancel);
        resolve(failure);
      };
      const cancel = (): void => wake("cancelled");
      const stall = setTimeout(wake, WRITE_STALL_MS, "write_timeout");
      signal?.addEventListener("abort", cancel);
      this.wake = wake;
    });
  }
}

export async function openTcp(url: string, sink: TransportSink): Promise<Transport> {
  return new SocketStream(await connectSocket(url, parseAddress(url, "tcp")), url, sink);
}
