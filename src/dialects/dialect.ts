import type { Caller } from "../connection/caller.ts";
import type { Shape, Values } from "../tools/arguments.ts";
import type { PromptPhrases } from "../tools/prompt-phrases.ts";
import type { Call, Fields, Reply, Tool, Workspace } from "../tools/tool.ts";

/** The flags that a dialect reads. All but `profilesPath` apply to one client of a shared bench. */
export interface DialectOptions {
  /** Default: `profiles.toml` in the user's configuration folder. */
  profilesPath?: string;
  maxProgramBufferedBytes?: number;
  maxToolBufferedBytes?: number;
}

export interface DialectCall extends Call {
  /** Runs one of Benchwire's own tools within this call: its arguments are checked, and its reply is not delivered. */
  native(tool: string, args: Fields): Promise<Reply>;
  /** Throws unless this client may use the native tool. For abilities that only some arguments ask for. */
  need(tool: string): void;
}

/** A dialect's tool. Its reply's fields reach the client unchanged, and it never becomes a job. */
export interface DialectTool<Input extends Shape = Shape>
  extends Pick<Tool<Input>, "name" | "description" | "effect" | "destructive" | "input"> {
  /** The native tools that this tool stands in for. It is offered only if they all are. */
  needs: readonly string[];
  /**
   * Set if the tool can act on a device although its effect is not `device`, so that it takes a `token` under a guard.
   */
  takesToken?: true;
  run(args: Values<Input>, call: DialectCall): Promise<Reply>;
}

export type ResourceName = "ports" | "connections" | "status" | "raw" | "log";

/** Another server's tools, in place of Benchwire's own. */
export interface Dialect {
  instructions: string;
  tools: readonly DialectTool[];
  /**
   * If set, the dialect serves Benchwire's resources, and these functions replace the text of some. If not, it serves
   * none.
   */
  resources?: Partial<
    Record<ResourceName, (workspace: Workspace, connection: string, caller: Caller) => Promise<string>>
  >;
  /** The dialect's wording for the console prompts. Without it, the dialect has no prompts. */
  promptPhrases?: PromptPhrases;
  /** Set if the dialect's tools need a `channel`, which only some protocol versions have. */
  notifies?: true;
}

/** Creates a dialect: once for each stdio client, and once for all the clients of an HTTP server. */
export type MakeDialect = (options: DialectOptions) => Dialect;

export function dialectTool<Input extends Shape>(tool: DialectTool<Input>): DialectTool {
  return tool;
}

/** Returns a getter for per-client state, which is created on first use. */
export function perClient<State>(make: () => State): (call: { caller: Caller }) => State {
  const states = new WeakMap<Caller, State>();
  return ({ caller }) => {
    const state = states.get(caller) ?? make();
    states.set(caller, state);
    return state;
  };
}
