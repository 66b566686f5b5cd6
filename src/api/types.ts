/// <reference lib="esnext.disposable" preserve="true" />
import type { DryRunResult, DryRunTool, JobTool, RunningJob, ToolArguments, ToolResults } from "./tool-types.ts";

/**
 * Each option means what the command line's flag of that name means. `readOnly` and `tools` narrow what this client may
 * do. `config`, `allowlist`, `captureDir` and `profilesPath` apply to the bench, so a running server with other values
 * is refused with `bench_differs`.
 */
export interface ConnectOptions {
  /** The project folder. Default: the working directory. */
  project?: string;
  /** A file to use in place of the project's benchwire.toml. */
  config?: string;
  /** Where journals are kept. To join a server, give the same as it has. */
  stateDir?: string;
  /** The folder that `export` writes to. */
  captureDir?: string;
  /** The profiles file. */
  profilesPath?: string;
  /** Only listen: no write, reset, flash or program. */
  readOnly?: boolean;
  /** Allow only these tools. */
  tools?: ToolName[];
  /** Open only ports that match one of these globs. */
  allowlist?: string[];
  /** Which server to join, when several run in the project. */
  pid?: number;
}

/** What `onProgress` gets. */
export interface CallProgress {
  /** What the tool is doing. */
  message: string;
  /** From 0 to 1, where the tool knows it. */
  fraction?: number;
  /** Time since the call began. */
  elapsedMs: number;
}

/** The second argument of every method. */
export interface CallOptions {
  /** Cancels the call, which then rejects with the code `cancelled`. A `test` resolves with what it has. */
  signal?: AbortSignal;
  /** Called about once a second while the call runs. */
  onProgress?(progress: CallProgress): void;
}

/** The name of any tool. */
export type ToolName = keyof ToolArguments;

type Without<Other, Own> = { [Name in Exclude<keyof Other, keyof Own>]?: undefined };

/** A union whose fields can be read without narrowing it first. A field of the other member is undefined. */
type Either<A, B> = (A & Without<B, A>) | (B & Without<A, B>);

/** What a call resolves to. A call that needs approval sends nothing, and gives a dry run. */
export type Result<Name extends ToolName> = Name extends DryRunTool
  ? Either<ToolResults[Name], DryRunResult>
  : ToolResults[Name];

type Method<Arguments, Returned> =
  Record<never, never> extends Arguments
    ? (args?: Arguments, options?: CallOptions | AbortSignal) => Promise<Returned>
    : (args: Arguments, options?: CallOptions | AbortSignal) => Promise<Returned>;

/** A call waits for its result however long that takes. Only with `wait_ms` can it return a job. */
type JobMethod<Arguments, Returned> = Method<Arguments & { wait_ms: number }, Returned | RunningJob> &
  Method<Arguments, Returned>;

/** The methods of a `BenchClient`, one for each tool. */
export type ToolMethods = {
  readonly [Name in keyof ToolArguments]: Name extends JobTool
    ? JobMethod<ToolArguments[Name], Result<Name>>
    : Method<ToolArguments[Name], Result<Name>>;
};

/** One client of a bench, with cursors of its own. Each tool is a method. */
export interface BenchClient extends ToolMethods, AsyncDisposable {
  /**
   * Ends this client and its running calls, except that a flasher which is writing finishes. The last client of a
   * bench in this process also closes every connection. A server that was joined keeps its connections.
   */
  disconnect(): Promise<void>;
}
