import { BenchError } from "../base/errors.ts";
import { ignoringUnknown, readArguments } from "../tools/arguments.ts";
import { requireValidConfig } from "../tools/call-tool.ts";
import { tokenArgument } from "../tools/guarded-run.ts";
import { GUARDED_TOOLS } from "../tools/table.ts";
import type { Call, Tool } from "../tools/tool.ts";
import type { Dialect, DialectCall, DialectTool } from "./dialect.ts";

interface Offer {
  /** The native tools that the client may use. */
  native: readonly Tool[];
  /** The dialect's tools that --tools names. */
  names: readonly string[] | undefined;
  readOnly: boolean;
  guarded: boolean;
}

function nativeTool({ native, readOnly }: Offer, name: string, { workspace }: Call): Tool {
  const tool = native.find((each) => each.name === name);
  if (!tool) {
    throw new BenchError(
      readOnly ? "read_only" : "tool_not_offered",
      `This needs ${name}, which ${readOnly ? "--read-only" : "this server"} leaves out.`,
      "Ask the user to check the server's flags.",
    );
  }
  requireValidConfig(workspace, tool);
  return tool;
}

function dialectCall(call: Call, offer: Offer): DialectCall {
  return {
    ...call,
    need: (name) => void nativeTool(offer, name, call),
    async native(name, args) {
      const tool = nativeTool(offer, name, call);
      return tool.run(readArguments(tool.input, args, name), call);
    },
  };
}

function asNativeTool(tool: DialectTool, offer: Offer): Tool {
  const standsInFor = GUARDED_TOOLS.filter(({ name }) => tool.needs.includes(name));
  const takesToken =
    tool.takesToken || tool.effect === "device" || standsInFor.some(({ dryRun }) => dryRun === "always");
  // The servers that dialects stand in for ignore arguments that they do not know.
  const input = ignoringUnknown(tool.input);
  return {
    ...tool,
    input: takesToken ? { ...input, token: tokenArgument({ guarded: offer.guarded, listed: false }) } : input,
    opens: standsInFor.some(({ opens }) => opens),
    neverJob: true,
    run: async (args, call) => ({ ...(await tool.run(args, dialectCall(call, offer))), asIs: true }),
  };
}

/** A dialect's tools, as one client is offered them. A dialect offers nothing that the client's native tools would not. */
export function servedTools({ tools }: Dialect, offer: Offer): Tool[] {
  return tools
    .filter(
      ({ name, needs, effect }) =>
        (offer.names?.includes(name) ?? true) &&
        (!offer.readOnly || effect === "none" || effect === "bench") &&
        needs.every((needed) => offer.native.some((tool) => tool.name === needed)),
    )
    .map((tool) => asNativeTool(tool, offer));
}
