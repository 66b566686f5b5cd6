import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { createInterface } from "node:readline";
import { stripVTControlCharacters } from "node:util";
import type { ErrorCode } from "../../base/error-codes.ts";
import { BenchError } from "../../base/errors.ts";
import { type Helper, type HelperLaunch, startHelper } from "../../base/helper-process.ts";

/** A line of a server's log that names a cause. Earlier entries of a list explain later ones. */
export interface KnownFailure {
  pattern: RegExp;
  code: ErrorCode;
  cause: string;
  hint: string;
}

export interface ServerKind {
  title: string;
  failures: readonly KnownFailure[];
  installHint: string;
}

const KEPT_LINES = 200;
const CLOSE_GRACE_MS = 10_000;

/** Ports of 127.0.0.1 that are free now, for a server that cannot pick its own. */
export async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

/** A probe server's process, and its log, which explains its failures. */
export class ServerProcess {
  readonly helper: Helper;
  /** Resolves with what the server's last words explain. */
  readonly ended: Promise<BenchError>;
  /** Sees every line of the log. */
  onLine: ((line: string) => void) | undefined;
  readonly log: string[] = [];
  private readonly kind: ServerKind;
  private readonly interrupts = new Set<(reason: unknown) => void>();
  private exitError: BenchError | undefined;

  private constructor(helper: Helper, kind: ServerKind, isReply: (line: string) => boolean) {
    this.helper = helper;
    this.kind = kind;
    for (const input of [helper.stdout, helper.stderr])
      createInterface({ input }).on(
        "line",
        (line) => isReply(line) || this.note(stripVTControlCharacters(line).trim()),
      );
    this.ended = helper.exited.then(({ code, signal }) => {
      this.exitError = this.explain(`It ended with ${signal ?? `code ${code}`}.`);
      for (const interrupt of this.interrupts) interrupt(this.exitError);
      return this.exitError;
    });
  }

  /** A line that `isReply` takes stays out of the log. */
  static async start(
    kind: ServerKind,
    launch: HelperLaunch,
    isReply: (line: string) => boolean = () => false,
  ): Promise<ServerProcess> {
    const helper = await startHelper(launch).catch((error: unknown) => {
      const missing = error instanceof BenchError && error.code === "toolchain_missing";
      throw missing ? new BenchError(error.code, error.message, kind.installHint) : error;
    });
    return new ServerProcess(helper, kind, isReply);
  }

  /** Settles as `work` does, unless the server ends, `signal` aborts or `timeoutMs` passes first. */
  async whileRunning<T>(work: Promise<T>, signal?: AbortSignal, timeoutMs?: number): Promise<T> {
    let interrupt: (reason: unknown) => void = () => {};
    const abort = (): void => interrupt(signal?.reason);
    const timer =
      timeoutMs &&
      setTimeout(() => interrupt(this.explain(`It did not answer within ${timeoutMs / 1000} s.`)), timeoutMs);
    try {
      return await new Promise<T>((resolve, reject) => {
        interrupt = reject;
        this.interrupts.add(reject);
        signal?.addEventListener("abort", abort);
        work.then(resolve, reject);
        if (signal?.aborted) abort();
        if (this.exitError) reject(this.exitError);
      });
    } finally {
      clearTimeout(timer);
      this.interrupts.delete(interrupt);
      signal?.removeEventListener("abort", abort);
    }
  }

  knownFailure(...more: string[]): BenchError | undefined {
    for (const { pattern, code, cause, hint } of this.kind.failures) {
      const line = [...more, ...this.log].find((text) => pattern.test(text));
      if (line) return new BenchError(code, `${cause} ${this.kind.title}: ${line.slice(0, 300)}`, hint);
    }
    return undefined;
  }

  explain(lastWords: string): BenchError {
    const said = [...this.log.slice(-3), lastWords].join(" ").slice(-500);
    return (
      this.knownFailure(lastWords) ??
      new BenchError(
        "probe_failed",
        `${this.kind.title} failed: ${said}`,
        "Check the probe's cable, and [probe] in benchwire.toml.",
      )
    );
  }

  async stop(): Promise<void> {
    await this.helper.stop(CLOSE_GRACE_MS);
  }

  private note(line: string): void {
    if (!line) return;
    // The first lines hold the cause, and the rest its consequences.
    if (this.log.push(line) > KEPT_LINES) this.log.splice(KEPT_LINES / 2, 1);
    this.onLine?.(line);
  }
}
