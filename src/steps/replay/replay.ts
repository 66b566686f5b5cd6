import { setTimeout as sleep } from "node:timers/promises";
import { BenchError, invalidArgument } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import type { Fields } from "../../tools/tool.ts";
import { isGiven } from "../record/format.ts";
import { crashesIn, missOf, outputOf } from "./expectation.ts";
import type { PlannedStep } from "./planned-step.ts";
import { Positions } from "./positions.ts";

/** The bench that runs the steps, in this process or another. */
export interface Target {
  call(tool: string, args: Fields, signal: AbortSignal): Promise<Fields>;
  /** Resolves once a person has had the chance to answer. The guard decides what follows. */
  askPerson(approvalId: string, signal: AbortSignal): Promise<void>;
}

export interface ReplayOptions {
  /** The port to open in place of the file's. */
  port?: string;
  /** A connection that is open already, in place of the file's `open`, `spawn` and `close`. */
  connection?: string;
  signal: AbortSignal;
}

export interface Outcome {
  step: PlannedStep;
  ms: number;
  result?: Fields;
  /** Why the device failed the step. */
  miss?: string;
  /** Why the step could not be run. */
  error?: unknown;
  /** The connection's last lines, after a miss or an error. */
  around?: string;
}

const LINES_AROUND = 30;
/** @limit Output that `expect.lines` searches, unless the step has `max_bytes`. @past Not searched. */
const SEARCHED_BYTES = LIMITS.replyBytes;
/** An added last step, which gives a crash that the file's last step caused the time to be printed. */
const LAST_STEP: PlannedStep = {
  call: "read",
  args: { from: "now", idle_ms: 200, timeout_ms: 1000 },
  expect: {},
  title: "no crash after the last step",
  line: undefined,
};

/** Runs steps in order, each as the call that an agent would make. */
export class Replay {
  private readonly target: Target;
  private readonly options: ReplayOptions;
  private readonly positions = new Map<string, Positions>();
  /** The connections to close at the end. */
  private readonly opened = new Set<string>();
  private readonly ports = new Set<string>();
  private current: string | undefined;

  constructor(target: Target, options: ReplayOptions) {
    this.target = target;
    this.options = options;
    this.current = options.connection;
  }

  /** Yields each step's outcome, and stops after the first that does not pass. */
  async *run(steps: PlannedStep[]): AsyncGenerator<Outcome> {
    try {
      for (const step of steps) {
        const outcome = await this.attempt(step);
        yield outcome;
        if (outcome.miss || outcome.error) return;
      }
      if (this.current === undefined || !this.ports.has(this.current) || steps.at(-1)?.args.on_crash) return;
      const last = await this.attempt(LAST_STEP);
      if (last.miss || last.error) yield last;
    } finally {
      // Use a new signal, so that connections are also closed after an interruption.
      const { signal } = new AbortController();
      for (const connection of this.opened) await this.target.call("close", { connection }, signal).catch(() => {});
    }
  }

  private async attempt(step: PlannedStep): Promise<Outcome> {
    const beganMs = performance.now();
    const ended = async (outcome: Partial<Outcome>): Promise<Outcome> => {
      const ms = performance.now() - beganMs;
      return { step, ms, ...outcome, around: outcome.miss || outcome.error ? await this.lastLines(step) : undefined };
    };
    try {
      if (step.pause_ms) await sleep(step.pause_ms, undefined, { signal: this.options.signal });
      const result = await this.perform(step);
      return ended({ result, miss: missOf(step, result) });
    } catch (error) {
      return ended({ error: this.options.signal.aborted ? this.options.signal.reason : error });
    }
  }

  private async perform(step: PlannedStep): Promise<Fields> {
    const { call, expect } = step;
    const args = { ...step.args };
    if (call === "build") return this.call(call, args);
    if (call === "open" || call === "spawn") return this.open(step);
    if (call === "close" && this.options.connection !== undefined) return {};
    const connection = (args.connection as string | undefined) ?? this.current;
    if (connection === undefined)
      throw invalidArgument("No step before this one opens a connection.", "Add an open step, or give --connection.");
    const positions = this.positions.get(connection) ?? (await this.join(connection));
    if (call === "read") args.from = positions.resolve(args.from);
    if (isGiven(expect.lines) && ["read", "send", "exec", "reset", "flash"].includes(call))
      args.max_bytes ??= SEARCHED_BYTES;
    if (call === "send" && !isGiven(args.until)) {
      const before = await this.call("read", { connection, from: "now" });
      if (crashesIn(before).length > 0 && args.on_crash !== "ignore") return before;
      positions.writing(Number(before.from));
    }
    const result = await this.call(call, { ...args, connection });
    positions.waited(result);
    if (call === "close") {
      this.opened.delete(connection);
      this.positions.delete(connection);
      if (connection === this.current) this.current = undefined;
    }
    return result;
  }

  private async open({ call, args, expect }: PlannedStep): Promise<Fields> {
    const { connection: given, port = args.port } = this.options;
    if (given !== undefined) {
      await (this.positions.get(given) ?? this.join(given));
      return args.reset ? this.perform({ ...LAST_STEP, call: "reset", args: {}, expect }) : {};
    }
    const result = await this.call(call, call === "open" ? { ...args, port } : args);
    const name = String(result.connection);
    this.current = name;
    if (call === "open") this.ports.add(name);
    if (!result.already_open) {
      this.opened.add(name);
      const { from } = await this.call("read", { connection: name, from: "start", max_bytes: 1, format: "hex" });
      this.positions.set(name, new Positions(Number(from)));
    } else if (!this.positions.has(name)) {
      // Ignore crashes from before the replay. A crash during this call's own reset still shows in `stop`.
      result.events = undefined;
      if (result.reset) this.positions.set(name, new Positions(Number(result.from)));
      else await this.join(name);
    }
    this.positions.get(name)?.waited(result);
    return result;
  }

  /** Starts using a connection that was already open. Its earlier output can neither pass nor fail a step. */
  private async join(connection: string): Promise<Positions> {
    const { connections } = await this.call("status", { connection });
    if (Array.isArray(connections) && connections[0]?.port !== undefined) this.ports.add(connection);
    const { from } = await this.call("read", { connection, from: "now" });
    const positions = new Positions(Number(from));
    this.positions.set(connection, positions);
    return positions;
  }

  /** Calls a tool, and repeats a dry run with its token as an agent would. A guard that needs a person still asks one. */
  private async call(tool: string, args: Fields): Promise<Fields> {
    const { target, options } = this;
    const first = await target.call(tool, args, options.signal);
    if (!first.dry_run) return first;
    if (typeof first.approval_id === "string") await target.askPerson(first.approval_id, options.signal);
    const second = await target.call(tool, { ...args, token: first.token }, options.signal);
    if (second.dry_run)
      throw new BenchError("approval_required", "It needs more than one approval.", "Split it into two steps.");
    return { ...second, events: [...crashesIn(first), ...((second.events as Fields[] | undefined) ?? [])] };
  }

  private async lastLines({ args }: PlannedStep): Promise<string | undefined> {
    const connection = args.connection ?? this.current;
    if (connection === undefined) return undefined;
    const since = this.positions.get(String(connection))?.resolve("start");
    return this.call("log", { connection, lines: LINES_AROUND, since }).then(outputOf, () => undefined);
  }
}
