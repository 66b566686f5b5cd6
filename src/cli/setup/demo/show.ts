import { BenchError } from "../../../base/errors.ts";
import type { DemoClient } from "../../../mcp/demo-client.ts";
import type { Fields } from "../../../tools/tool.ts";
import { indented, printLines } from "../../output.ts";

const SHOWN_FIELDS = ["ok", "stage", "state", "stop", "groups", "matches", "diagnostics"];

export type CallAndShow = (tool: string, args: Fields, expected?: string) => Promise<Fields>;

export function unexpectedReply(tool: string, reply: Fields, expected: string): BenchError {
  return new BenchError(
    "demo_failed",
    `${tool} did not return ${expected}: ${JSON.stringify(reply)}`,
    "`benchwire doctor` checks the installation.",
  );
}

export function expectText(tool: string, reply: Fields, expected: string): void {
  if (!String(reply.text).includes(expected)) throw unexpectedReply(tool, reply, `"${expected}"`);
}

/** Returns a function that prints a call and its reply, and throws unless the board printed the expected text. */
export function showingCalls(client: DemoClient): CallAndShow {
  return async (tool, args, expected) => {
    printLines("", `> ${tool} ${JSON.stringify(args)}`);
    const reply = await client.call(tool, args);
    const facts = SHOWN_FIELDS.filter((name) => name in reply).map((name) => `${name}: ${JSON.stringify(reply[name])}`);
    if (facts.length > 0) printLines(indented(facts.join(", ")));
    const text = String(reply.text ?? "");
    if (text) printLines(indented(text.trim().replace(/^/gm, "| ")));
    if (expected !== undefined) expectText(tool, reply, expected);
    return reply;
  };
}
