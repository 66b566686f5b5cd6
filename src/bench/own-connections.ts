import { isDeepStrictEqual } from "node:util";
import { BenchError } from "../base/errors.ts";
import type { Connection } from "../connection/connection.ts";
import { addressOf, sameAddress } from "../connection/port/address.ts";
import { SETTINGS } from "../tools/shared-arguments.ts";
import type { Fields, Tool, Workspace } from "../tools/tool.ts";

function refusal(what: string): BenchError {
  return new BenchError(
    "read_only",
    `This client was started with --read-only, so it does not ${what}.`,
    "Ask the user to start it without that flag.",
  );
}

/** A read-only client of a shared bench may close and change only what it opened, since other clients use the rest. */
export function restrictToOwnConnections(tools: Tool[], own: WeakSet<Connection>): Tool[] {
  const checks: Record<string, (args: Fields, workspace: Workspace) => void | Promise<void>> = {
    close(args, workspace) {
      const connection = workspace.connections.get(args.connection as string | undefined);
      if (!own.has(connection)) throw refusal(`close ${connection.name}, which another client opened`);
    },
    job(args, workspace) {
      const { tool } = workspace.jobs.get(String(args.job));
      if (args.cancel && !tools.some(({ name }) => name === tool)) throw refusal(`cancel another client's ${tool}`);
    },
    async open(args, workspace) {
      const address = args.port === undefined ? undefined : await addressOf(String(args.port), workspace.projectDir);
      for (const port of workspace.ports.ports()) {
        if (own.has(port) || (address && !sameAddress(port.address, address))) continue;
        const settings: Fields = { ...port.settings };
        const changes = Object.keys(SETTINGS).some(
          (key) => key in args && !isDeepStrictEqual(args[key], settings[key]),
        );
        if (changes || args.detect_baud || args.log_path)
          throw refusal(`change the settings of ${port.name}, which another client opened`);
      }
    },
  };
  return tools.map((tool) => ({
    ...tool,
    async run(args, call) {
      await checks[tool.name]?.(args, call.workspace);
      const reply = await tool.run(args, call);
      if (tool.name === "open" && !(reply.fields as Fields).already_open) own.add(reply.about as Connection);
      return reply;
    },
  }));
}
