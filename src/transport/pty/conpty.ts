import type { Socket } from "node:net";
import { batchInvocation } from "../../base/shell-words.ts";
import { type Transport, type TransportSink, WRITE_STALL_MS, WriteFailed } from "../transport.ts";
import { type Launch, loadNodePty } from "./launch.ts";

/** node-pty's windowsPtyAgent.js. Its public class tells neither when a write is done nor when the program is gone. */
interface Agent {
  inSocket: Socket;
  outSocket: Socket;
  exitCode: number | undefined;
  _innerPid: number;
  resize(cols: number, rows: number): void;
  kill(): void;
}

const WRITE_PIECE_BYTES = 4096;

export async function openConPty(launch: Launch, sink: TransportSink): Promise<Transport> {
  const { program, args, cwd, env, size, tree } = launch;
  const batch = batchInvocation(program, args);
  const terminal = loadNodePty().spawn(batch?.program ?? program, batch?.commandLine ?? args, { cwd, env, ...size });
  const agent = (terminal as unknown as { _agent: Agent })._agent;
  // A write's callback gets the error too.
  agent.inSocket.on("error", () => {});

  let released = false;
  let closing: Promise<void> | undefined;
  const running = (): boolean => !released && agent.exitCode === undefined;
  const release = (): void => {
    if (released) return;
    released = true;
    tree.leaderExited();
    // Clear the pid, or node-pty would kill it five seconds later, when another program may have it.
    agent._innerPid = 0;
    agent.kill();
    agent.inSocket.destroy();
  };

  await new Promise<void>((resolve, reject) => {
    // The pid is known once the output pipe is connected. The program may never print.
    agent.outSocket.once("ready_datapipe", resolve);
    terminal.onData((text) => {
      if (!released) sink.data(Buffer.from(text));
    });
    terminal.onExit(({ exitCode }) => {
      const expected = released || closing !== undefined;
      release();
      if (terminal.pid === 0) return reject(new Error(`Windows error ${exitCode}`));
      resolve();
      if (!expected) sink.ended({ type: "exit", code: exitCode ?? -1 });
    });
  });
  if (running()) tree.started(terminal.pid);

  return {
    pid: terminal.pid,
    async write(bytes, signal): Promise<void> {
      for (let written = 0; written < bytes.length; written += WRITE_PIECE_BYTES) {
        const piece = bytes.subarray(written, written + WRITE_PIECE_BYTES);
        const failure = running() ? await writePiece(agent.inSocket, piece, signal) : "disconnected";
        if (failure) throw new WriteFailed(failure, written, bytes.length);
      }
    },
    resize({ cols, rows }): void {
      // The public `resize` waits for the program's first output.
      if (running()) agent.resize(cols, rows);
    },
    close(): Promise<void> {
      closing ??= tree.end([], 0).then(release);
      return closing;
    },
  };
}

type Failure = ConstructorParameters<typeof WriteFailed>[0];

async function writePiece(socket: Socket, piece: Buffer, signal?: AbortSignal): Promise<Failure | undefined> {
  if (signal?.aborted) return "cancelled";
  return new Promise((resolve) => {
    const finish = (failure?: Failure): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", onAbort);
      resolve(failure);
    };
    const onAbort = (): void => finish("cancelled");
    const timer = setTimeout(() => finish("write_timeout"), WRITE_STALL_MS);
    signal?.addEventListener("abort", onAbort);
    socket.write(piece, (error) => finish(error ? "disconnected" : undefined));
  });
}
