import { BenchError } from "../base/errors.ts";
import type { Jobs } from "../base/jobs.ts";
import type { KeyedMutex } from "../base/mutex.ts";
import type { Boards } from "../board/boards.ts";
import type { Caller, Invocation, NamedCallers } from "../connection/caller.ts";
import type { Connection } from "../connection/connection.ts";
import type { Connections } from "../connection/connections.ts";
import type { Output } from "../connection/output.ts";
import type { PortOpener } from "../connection/port/port-opener.ts";
import type { Profiles } from "../devices/profiles/profiles.ts";
import type { FirmwareProject } from "../firmware/project.ts";
import type { Allowlist } from "../guard/allowlist.ts";
import type { Approvals } from "../guard/approvals.ts";
import type { GuardPolicy } from "../guard/policy.ts";
import type { CaptureFolder, CaptureQuotas } from "../journal/capture-folder.ts";
import type { CrashSighting } from "../journal/events.ts";
import type { ProtocolsSection } from "../protocol/framing-spec.ts";
import type { Shape, Values } from "./arguments.ts";
import type { RecentJobs } from "./recent-jobs.ts";

/** What a running instance offers its tools. */
export interface Workspace {
  readonly projectDir: string;
  /** The folder with this project's journals and other stored state. */
  readonly stateDir: string;
  readonly connections: Connections;
  readonly ports: PortOpener;
  readonly boards: Boards;
  readonly profiles: Profiles;
  readonly cursors: NamedCallers;
  readonly jobs: Jobs<Reply>;
  readonly recentJobs: RecentJobs<Reply>;
  readonly policy: GuardPolicy;
  readonly approvals: Approvals;
  readonly allowlist: Allowlist;
  /** The folder that --capture-dir names. */
  readonly captures: CaptureFolder | undefined;
  readonly captureQuotas: CaptureQuotas;
  /** What is wrong with benchwire.toml now. Its last valid version stays in force meanwhile. */
  readonly configError: BenchError | undefined;
  readonly protocols: ProtocolsSection;
  /** The gdb that benchwire.toml names. */
  readonly gdb: string | undefined;
  /** One lock for each project folder, since two builds in one folder would corrupt each other. */
  readonly builds: KeyedMutex;
  /** Opens a firmware project. `folder` is relative to the bench's project, and defaults to it. */
  firmware(folder?: string): Promise<FirmwareProject>;
}

/** Sends notifications to a client between its calls. */
export interface Channel {
  /** Resolves once the client can take more. */
  send(logger: string, data: Fields): Promise<void>;
  closed: AbortSignal;
}

/** What the client behind a call may do. */
export interface SessionRights {
  /** True if the server or this client is read-only. */
  readonly readOnly: boolean;
  /** Set for a read-only client of a bench that others write to: the connections that it opened, and so may change. */
  readonly ownConnections: WeakSet<Connection> | undefined;
  /** Aborts when the client disconnects from a bench that goes on. A single command is no such client. */
  readonly ended: AbortSignal;
  offers(tool: string): boolean;
}

export interface Call extends Invocation {
  workspace: Workspace;
  session: SessionRights;
  channel?: Channel;
}

export type Fields = Record<string, unknown>;

/** A tool's answer. Its effects on the caller, such as moving a cursor, happen only when it is delivered. */
export interface Reply<Result extends object = object> {
  fields: Result;
  /** Deliver the fields unchanged: keep empty lists, and add nothing. */
  asIs?: true;
  /** The connection that the reply names, and whose new events it lists. */
  about?: Output;
  /** A crash to resolve and return as `crash`. */
  sighting?: CrashSighting;
  /** Where a cursor moves: only forward, unless it `rewinds`. Unread bytes before `wroteAt` are reported as `skipped`. */
  read?: { reader: Caller; next: number; wroteAt?: number; rewinds?: boolean };
}

/** How the front ends, the guard and the recorder treat a tool. */
export interface ToolPolicy {
  /**
   * `none` only looks. `bench` changes Benchwire's own state or adds files, and stays under --read-only.
   * `host` runs programs or changes stored settings. `device` can do to a device what cannot be undone.
   */
  effect: "none" | "bench" | "host" | "device";
  /** The tool stays under --read-only despite its effect, and itself refuses all but looking. */
  looksWhenReadOnly?: true;
  /** The tool can end or replace something. The default is true for `device` tools. */
  destructive?: boolean;
  /** The tool can leave a new connection open, so it needs a valid benchwire.toml and a server that keeps running. */
  opens?: boolean;
  /** The tool bounds its own waiting, and never becomes a job. */
  neverJob?: true;
  /** After a cancel, the tool still returns what it has. */
  returnsWhenCancelled?: true;
  /** When a call can be a dry run, and so takes `token`: only on a `guarded` device, or `always`. */
  dryRun?: "guarded" | "always";
  /** The tool builds its own lines or frames, so the guard must not join them to the caller's unfinished line. */
  writesWholeMessages?: true;
  /** The tool does nothing to a device but write bytes, which the guard checks one write at a time. */
  onlyWrites?: true;
  /** A steps file may call the tool. `recorded` calls are also saved in the journal, for `export`. */
  step?: "recorded" | "allowed";
}

export interface Tool<Input extends Shape = Shape, Result extends object = object> extends ToolPolicy {
  name: string;
  description: string;
  input: Input;
  run(args: Values<Input>, call: Call): Promise<Reply<Result>>;
}

/** Keeps the literal types of the name and the policy, from which the library's methods are derived. */
export function defineTool<
  const Name extends string,
  Input extends Shape,
  Result extends object,
  DryRun extends ToolPolicy["dryRun"] = undefined,
>(tool: Tool<Input, Result> & { name: Name; dryRun?: DryRun }): typeof tool {
  return tool;
}

/** A read-only client of a shared bench may change only what it opened, since other clients use the rest. */
export function readOnlyRefusal(action: string): BenchError {
  return new BenchError(
    "read_only",
    `This client was started with --read-only, so it does not ${action}.`,
    "Ask the user to start it without that flag.",
  );
}
