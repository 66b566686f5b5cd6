import type { BenchError } from "../base/errors.ts";
import type { Jobs, Progress } from "../base/jobs.ts";
import type { KeyedTurns } from "../base/turns.ts";
import type { Boards } from "../board/boards.ts";
import type { Caller, NamedCallers } from "../connection/caller.ts";
import type { Connection } from "../connection/connection.ts";
import type { Connections } from "../connection/connections.ts";
import type { CrashSighting, Output } from "../connection/output.ts";
import type { PortOpener } from "../connection/port/port-opener.ts";
import type { Profiles } from "../devices/profiles/profiles.ts";
import type { FirmwareProject } from "../firmware/project.ts";
import type { Allowlist } from "../guard/allowlist.ts";
import type { Approvals } from "../guard/approvals.ts";
import type { Gate } from "../guard/gate.ts";
import type { CaptureFolder } from "../journal/capture-folder.ts";
import type { ProtocolsSection } from "../protocol/framing-spec.ts";
import type { Shape, Values } from "./arguments.ts";

/** What a running instance offers its tools. */
export interface Workspace {
  readonly projectDir: string;
  /** This project's own folder of stored state. */
  readonly stateDir: string;
  readonly connections: Connections;
  readonly ports: PortOpener;
  readonly boards: Boards;
  readonly profiles: Profiles;
  readonly cursors: NamedCallers;
  readonly jobs: Jobs<Reply>;
  readonly gate: Gate;
  readonly approvals: Approvals;
  readonly allowlist: Allowlist;
  readonly captures: CaptureFolder | undefined;
  /** What is wrong with benchwire.toml now. Its last valid version stays in force meanwhile. */
  readonly configError: BenchError | undefined;
  readonly protocols: ProtocolsSection;
  /** Two builds in one folder would spoil each other. */
  readonly builds: KeyedTurns;
  /** `folder` is relative to the project, and defaults to it. */
  firmware(folder?: string): Promise<FirmwareProject>;
}

/** The way to tell a client something between its calls. */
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
  offers(tool: string): boolean;
}

export interface Call {
  workspace: Workspace;
  session: SessionRights;
  caller: Caller;
  signal: AbortSignal;
  progress(progress: Progress): void;
  channel?: Channel;
}

export type Fields = Record<string, unknown>;

/** A tool's answer. What it does to the caller happens only when the caller gets it. */
export interface Reply {
  fields: object;
  /** The fields go out with their empty lists, and with nothing added. */
  asIs?: true;
  /** The reply names this connection and lists its untold events. */
  about?: Output;
  /** A crash to resolve and return as `crash`. */
  sighting?: CrashSighting;
  /** Where a cursor moves: only forward, unless it `rewinds`. Unread bytes before `wroteAt` are reported as `skipped`. */
  read?: { reader: Caller; next: number; wroteAt?: number; rewinds?: boolean };
}

export interface Tool<Input extends Shape = Shape> {
  name: string;
  description: string;
  /**
   * `none` only looks. `bench` changes Benchwire's own state or adds files, and stays under --read-only.
   * `host` runs programs or changes stored settings. `device` can do to a device what cannot be undone.
   */
  effect: "none" | "bench" | "host" | "device";
  /** It can end or replace something. A `device` tool can, unless it says otherwise. */
  destructive?: boolean;
  /** It opens a port, which needs a valid benchwire.toml even though its effect is `bench`. */
  opens?: boolean;
  input: Input;
  /** It bounds its own waiting, and never becomes a job. */
  neverJob?: true;
  run(args: Values<Input>, call: Call): Promise<Reply>;
}

export function defineTool<Input extends Shape>(tool: Tool<Input>): Tool {
  return tool;
}
