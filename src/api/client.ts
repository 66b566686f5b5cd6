import { BenchError, invalidArgument, limitExceeded } from "../base/errors.ts";
import { cancelled } from "../base/jobs.ts";
import { MAX_REQUEST_LENGTH } from "../ipc/link.ts";
import { flag, integer, list, readArguments, text } from "../tools/arguments.ts";
import { GUARDED_TOOLS } from "../tools/table.ts";
import type { Fields } from "../tools/tool.ts";
import { type Backend, openBackend } from "./backend.ts";
import type { BenchClient, CallOptions, ConnectOptions, ToolMethods } from "./types.ts";

const MAX_LISTED = 1000;
/** Room for the rest of a request on the local socket. */
const ENVELOPE_LENGTH = 4096;

/** JavaScript callers have no compiler, and a mistyped `readOnly` must not give them a client that writes. */
const OPTIONS = {
  project: text(),
  config: text(),
  stateDir: text(),
  captureDir: text(),
  profilesPath: text(),
  readOnly: flag(),
  tools: list(text(), MAX_LISTED),
  allowlist: list(text(), MAX_LISTED),
  pid: integer(1, Number.MAX_SAFE_INTEGER),
} satisfies Record<keyof ConnectOptions, unknown>;

/** Refuses the values that JSON would turn into something else. */
function keepMeaning(name: string, value: unknown): unknown {
  if (typeof value === "number" && !Number.isFinite(value))
    throw invalidArgument(`An argument is ${value}.`, `Give a finite number${name && ` as ${name}`}.`);
  if (value instanceof RegExp)
    throw invalidArgument(`${value} is a RegExp, and patterns are strings.`, 'Give its source, with match: "regex".');
  return typeof value === "bigint" ? String(value) : value;
}

/** Arguments and results pass through JSON also within this process, so that both kinds of bench behave alike. */
function copyArguments(args: unknown): Fields {
  const json = JSON.stringify(args ?? {}, keepMeaning);
  if (json.length <= MAX_REQUEST_LENGTH - ENVELOPE_LENGTH) return JSON.parse(json);
  throw limitExceeded(`The arguments are longer than ${MAX_REQUEST_LENGTH} characters.`, "Send less in one call.");
}

function disconnected(): BenchError {
  return new BenchError("client_closed", "This client has disconnected.", "Call connect again for a new one.");
}

/** Tracks a client's running calls, so that disconnecting can end them. */
class Calls {
  private readonly backend: Backend;
  private readonly running = new Map<AbortController, Promise<Fields>>();
  private closing: Promise<void> | undefined;

  constructor(backend: Backend) {
    this.backend = backend;
  }

  async run(tool: string, args: unknown, options: CallOptions | AbortSignal = {}): Promise<Fields> {
    const { signal, onProgress }: CallOptions = "aborted" in options ? { signal: options } : options;
    if (this.closing) throw disconnected();
    if (signal?.aborted) throw cancelled(tool);
    const stop = new AbortController();
    const cancel = (): void => stop.abort(cancelled(tool));
    const watch = { signal: stop.signal, progress: onProgress, clientLeft: () => !signal?.aborted };
    const result = this.backend.call(tool, copyArguments(args), watch);
    signal?.addEventListener("abort", cancel);
    this.running.set(stop, result);
    try {
      return JSON.parse(JSON.stringify(await result));
    } catch (error) {
      throw stop.signal.aborted ? stop.signal.reason : error;
    } finally {
      signal?.removeEventListener("abort", cancel);
      this.running.delete(stop);
    }
  }

  close(): Promise<void> {
    for (const stop of this.running.keys()) stop.abort(disconnected());
    this.closing ??= Promise.allSettled(this.running.values()).then(() => this.backend.close());
    return this.closing;
  }
}

/** `rethrow` turns any failure into the library's public error. */
export async function openClient(options: ConnectOptions, rethrow: (error: unknown) => never): Promise<BenchClient> {
  const calls = new Calls(await openBackend(readArguments(OPTIONS, options, "connect")));
  const method = (tool: string) => async (args?: unknown, callOptions?: CallOptions | AbortSignal) => {
    try {
      return await calls.run(tool, args, callOptions);
    } catch (error) {
      // Thrown from an async function, the error has the caller's line in its stack.
      rethrow(error);
    }
  };
  const disconnect = (): Promise<void> => calls.close().catch(rethrow);
  const methods = Object.fromEntries(GUARDED_TOOLS.map(({ name }) => [name, method(name)])) as unknown as ToolMethods;
  return { ...methods, disconnect, [Symbol.asyncDispose]: disconnect };
}
