import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { BenchError } from "../base/errors.ts";
import { inheritEnvironment } from "../base/find-program.ts";
import { VERSION } from "../base/package-root.ts";
import type { Fields } from "../tools/tool.ts";

export interface DemoClient {
  toolCount: number;
  /** Returns the result's fields, or throws the tool's error. */
  call(tool: string, args: Fields): Promise<Fields>;
}

/** Starts a server with these Node arguments, as an agent's client would. The server has exited when this settles. */
export async function withClient(
  { args, env }: { args: string[]; env: Record<string, string> },
  signal: AbortSignal,
  use: (client: DemoClient) => Promise<void>,
): Promise<void> {
  const client = new Client({ name: "benchwire-demo", version: VERSION });
  const call: DemoClient["call"] = async (name, args) => {
    const { isError, content, structuredContent } = await client.callTool({ name, arguments: args }, { signal });
    if (!isError) return structuredContent as Fields;
    const said = content.map((block) => (block.type === "text" ? block.text : "")).join("\n");
    throw new BenchError("demo_failed", `${name} failed: ${said}`, "`benchwire doctor` checks the installation.");
  };
  try {
    await client.connect(new StdioClientTransport({ command: process.execPath, args, env: inheritEnvironment(env) }));
    await use({ toolCount: (await client.listTools()).tools.length, call });
  } finally {
    await client.close();
  }
}
