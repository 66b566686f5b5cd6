import type { ProfileFields } from "../connection/connection.ts";
import { connection } from "./shared-arguments.ts";
import { defineTool, type Reply, readOnlyRefusal } from "./tool.ts";

export interface CloseResult extends ProfileFields {
  /** Its output stays readable with `log`. */
  state: "closed";
  /** The program's exit code. */
  exit_code?: number;
}

export const closeTool = defineTool({
  name: "close",
  description: "Free a port, or end a program and its children. Not needed before flash.",
  effect: "bench",
  step: "allowed",
  destructive: true,
  input: { connection },
  async run(args, { workspace, session }): Promise<Reply<CloseResult>> {
    const closing = workspace.connections.get(args.connection);
    if (session.ownConnections && !session.ownConnections.has(closing))
      throw readOnlyRefusal(`close ${closing.name}, which another client opened`);
    await workspace.connections.close(closing);
    const profile = closing.profileFields();
    return { fields: { state: "closed", exit_code: closing.exitCode, ...profile }, about: closing };
  },
});
