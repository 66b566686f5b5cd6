import { createInterface } from "node:readline";
import { BenchError } from "../../../base/errors.ts";
import type { Helper } from "../../../base/helper-process.ts";
import { explainOpenocd } from "./failures.ts";
import { REPLY_MARK } from "./script.ts";

const KEPT_LINES = 200;

export interface Reply {
  result: string;
  /** What OpenOCD logged since the reply before. */
  log: string[];
}

export interface CallOptions {
  signal?: AbortSignal;
  /** Without it, only `signal` ends the wait. */
  timeoutMs?: number;
  /** Earlier lines that may explain a failure. */
  context?: readonly string[];
}

/** The Tcl conversation with one OpenOCD. It answers in order. */
export class TclLink {
  /** Sees every line of the log. */
  onLine: ((line: string) => void) | undefined;
  /** Resolves with what OpenOCD's last words explain. */
  readonly ended: Promise<BenchError>;
  private readonly helper: Helper;
  private readonly waiting: ((failed: boolean, reply: Reply) => void)[] = [];
  private log: string[] = [];
  private over = false;

  constructor(helper: Helper) {
    this.helper = helper;
    helper.stdout.resume();
    createInterface({ input: helper.stderr }).on("line", (line) => this.read(line));
    this.ended = helper.exited.then(({ code, signal }) => {
      this.over = true;
      this.log.push(signal ? `It was ended by ${signal}.` : `It ended with code ${code}.`);
      for (const settle of this.waiting.splice(0)) settle(true, { result: "", log: this.log });
      return explainOpenocd(this.log);
    });
  }

  /** OpenOCD cannot be interrupted, so after a cancel or a timeout the command may still be running. */
  async call(script: string, { signal, timeoutMs, context = [] }: CallOptions): Promise<Reply> {
    signal?.throwIfAborted();
    if (this.over) throw await this.ended;
    let timer: NodeJS.Timeout | undefined;
    let cancel = (): void => {};
    try {
      return await new Promise<Reply>((resolve, reject) => {
        this.waiting.push((failed, reply) =>
          // A command that fails often has an empty result, and its reason in the log.
          failed ? reject(explainOpenocd([...reply.log, reply.result], context)) : resolve(reply),
        );
        cancel = () => reject(signal?.reason);
        signal?.addEventListener("abort", cancel);
        if (timeoutMs !== undefined) timer = setTimeout(() => reject(silent(timeoutMs)), timeoutMs);
        this.helper.stdin.write(`benchwire_call {${script}}\x1a`);
      });
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", cancel);
    }
  }

  private read(line: string): void {
    const at = line.indexOf(REPLY_MARK);
    const logged = at < 0 ? line : line.slice(0, at);
    if (logged) {
      // The first lines hold the cause, and the rest its consequences.
      if (this.log.push(logged) > KEPT_LINES) this.log.splice(KEPT_LINES / 2, 1);
      this.onLine?.(logged);
    }
    if (at < 0) return;
    const { log } = this;
    this.log = [];
    this.waiting.shift()?.(line[at + 1] !== "0", { result: line.slice(at + 3), log });
  }
}

function silent(timeoutMs: number): BenchError {
  return new BenchError(
    "probe_failed",
    `OpenOCD did not answer within ${timeoutMs / 1000} s.`,
    "Unplug the probe and plug it in again.",
  );
}
