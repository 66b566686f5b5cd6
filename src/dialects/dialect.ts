import type { Caller } from "../connection/caller.ts";
import type { Shape, Values } from "../tools/arguments.ts";
import type { Steps } from "../tools/console-steps.ts";
import type { Call, Fields, Reply, Tool, Workspace } from "../tools/tool.ts";

/** The flags that a dialect reads. */
export interface DialectOptions {
  /** The bench's. The others hold for one client of a shared bench. */
  profilesPath?: string;
  maxProgramBufferedBytes?: number;
  maxToolBufferedBytes?: number;
}

export interface DialectCall extends Call {
  /** Runs one of Benchwire's own tools within this call: its arguments are checked, and its reply is not delivered. */
  native(tool: string, args: Fields): Promise<Reply>;
  /** Throws if this client is not offered that native tool, whose job only some arguments ask for. */
  need(tool: string): void;
}

/** Its reply's fields reach the client as they are, and it never becomes a job. */
export interface DialectTool<Input extends Shape = Shape>
  extends Pick<Tool<Input>, "name" | "description" | "effect" | "destructive" | "input"> {
  /** The native tools whose job it does. It is offered only where they all are. */
  needs: readonly string[];
  /** It can act on a device although its effect is not `device`, so under a guard it takes a `token` too. */
  takesToken?: true;
  run(args: Values<Input>, call: DialectCall): Promise<Reply>;
}

export type ResourceName = "ports" | "connections" | "status" | "raw" | "log";

/** Another server's tools, in place of Benchwire's own. */
export interface Dialect {
  instructions: string;
  tools: readonly DialectTool[];
  /** Without this it has no resources. With it, it has Benchwire's, and these give the text of some. */
  resources?: Partial<
    Record<ResourceName, (workspace: Workspace, connection: string, caller: Caller) => Promise<string>>
  >;
  /** Without this it has no prompts. */
  promptSteps?: Steps;
  /** Its tools get a `channel`, where the protocol version has one. */
  notifies?: true;
}

/** Called once for each stdio client, and once for all the clients of an HTTP server. */
export type MakeDialect = (options: DialectOptions) => Dialect;

export function dialectTool<Input extends Shape>(tool: DialectTool<Input>): DialectTool {
  return tool;
}

/** State that each client has for itself, made on first use. */
export function perClient<State>(make: () => State): (call: { caller: Caller }) => State {
  const states = new WeakMap<Caller, State>();
  return ({ caller }) => {
    const state = states.get(caller) ?? make();
    states.set(caller, state);
    return state;
  };
}
