import { BenchError, invalidArgument } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import { nearestName } from "../base/nearest.ts";
import { Caller } from "../connection/caller.ts";
import type { Connection } from "../connection/connection.ts";
import type { Dialect } from "../dialects/dialect.ts";
import { servedTools } from "../dialects/served-tools.ts";
import { DIALECTS } from "../dialects/table.ts";
import { callTool, type Request } from "../tools/call-tool.ts";
import { selectTools } from "../tools/table.ts";
import type { Fields, SessionRights, Tool, Workspace } from "../tools/tool.ts";
import type { Bench } from "./bench.ts";
import type { ClientOptions } from "./options.ts";

export interface SessionOptions extends ClientOptions {
  /** The session's cursors. By default they are new. */
  caller?: Caller;
  /** The only native tools that the server lets this client have. */
  grantedTools?: readonly string[];
}

export interface CallOptions
  extends Partial<Pick<Request, "signal" | "clientLeft" | "progress" | "channel" | "unrecorded">> {
  /** Wait for the result however long it takes, unless the arguments have `wait_ms`. */
  neverJob?: boolean;
}

async function loadDialect(bench: Bench, options: SessionOptions): Promise<Dialect | undefined> {
  if (options.dialect === undefined) return undefined;
  const dialect = (await DIALECTS[options.dialect]()).makeDialect({
    ...options,
    profilesPath: bench.options.profilesPath,
  });
  const known = dialect.tools.map(({ name }) => name);
  const unknown = options.tools?.find((name) => !known.includes(name));
  if (unknown === undefined) return dialect;
  throw invalidArgument(
    `--tools names "${unknown}", which is no tool of ${options.dialect}. Did you mean "${nearestName(unknown, known)}"?`,
    `Tools: ${known.join(", ")}.`,
  );
}

/** One client of a bench: its cursors and its rights. A client's flags narrow what the bench offers, and never widen it. */
export class Session implements SessionRights {
  readonly bench: Bench;
  readonly workspace: Workspace;
  readonly caller: Caller;
  readonly dialect: Dialect | undefined;
  readonly readOnly: boolean;
  readonly ownConnections: WeakSet<Connection> | undefined;
  private readonly ending = new AbortController();
  private readonly options: SessionOptions;
  /** The session's tools, and the bench's from which they were chosen. */
  private offer: { from: readonly Tool[]; tools: readonly Tool[] };

  private constructor(bench: Bench, options: SessionOptions, dialect: Dialect | undefined) {
    this.bench = bench;
    this.workspace = bench.workspace;
    this.options = options;
    this.dialect = dialect;
    this.caller = options.caller ?? new Caller();
    this.readOnly = bench.readOnly || Boolean(options.readOnly);
    this.ownConnections = this.readOnly && !bench.readOnly ? new WeakSet() : undefined;
    this.offer = this.chooseTools();
  }

  /** Throws if `tools` names a tool that does not exist. */
  static async open(bench: Bench, options: SessionOptions = {}): Promise<Session> {
    return new Session(bench, options, await loadDialect(bench, options));
  }

  /** A session with the same flags and dialect, for another client of one HTTP server. */
  fork(caller = new Caller()): Session {
    return new Session(this.bench, { ...this.options, caller }, this.dialect);
  }

  get tools(): readonly Tool[] {
    if (this.offer.from !== this.bench.tools) this.offer = this.chooseTools();
    return this.offer.tools;
  }

  get ended(): AbortSignal {
    return this.ending.signal;
  }

  end(): void {
    this.ending.abort();
  }

  offers(name: string): boolean {
    return this.tools.some((tool) => tool.name === name);
  }

  /** Runs a tool as this client. Every front end calls tools through here. */
  async call(name: string, args: Fields = {}, { neverJob, signal, ...options }: CallOptions = {}): Promise<Fields> {
    await this.bench.reloadConfig();
    const tool = this.tools.find((each) => each.name === name);
    // A broken file may hold the guard that would add this tool.
    if (!tool) throw this.workspace.configError ?? this.notOffered(name);
    const request = {
      ...options,
      workspace: this.workspace,
      session: this,
      caller: this.caller,
      signal: signal ?? new AbortController().signal,
      unrecorded: options.unrecorded || this.dialect !== undefined,
    };
    if (!neverJob || ("wait_ms" in tool.input && args.wait_ms !== undefined)) return callTool(tool, args, request);
    // `job` does its own waiting, so it gets the longest that it takes.
    if (tool.neverJob && "wait_ms" in tool.input)
      return callTool(tool, { ...args, wait_ms: LIMITS.timeoutMs }, request);
    return callTool({ ...tool, neverJob: true }, args, request);
  }

  private notOffered(name: string): BenchError {
    const cause = this.readOnly
      ? "--read-only is in force"
      : "--tools leaves it out, or it needs a [[guard]] in benchwire.toml";
    return new BenchError(
      this.readOnly ? "read_only" : "tool_not_offered",
      `${name} is not offered: ${cause}.`,
      "Check the flags of this command and of the running server.",
    );
  }

  private chooseTools(): Session["offer"] {
    const { bench, dialect, readOnly, options } = this;
    // With a dialect, --tools names the dialect's tools.
    const wanted = selectTools({ tools: dialect ? undefined : options.tools, readOnly, guarded: true });
    const native = bench.tools.filter(
      ({ name }) => wanted.some((tool) => tool.name === name) && (options.grantedTools?.includes(name) ?? true),
    );
    const guarded = bench.workspace.policy.guards.length > 0;
    const tools = dialect ? servedTools(dialect, { native, names: options.tools, readOnly, guarded }) : native;
    return { from: bench.tools, tools };
  }
}
