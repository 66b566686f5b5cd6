import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { EXECUTABLE, isolatedEnvironment } from "../support/client.ts";
import { tempDir } from "../support/scratch.ts";

test.each([
  ["claude-code", "2026-07-28", false],
  ["codex-mcp-client", undefined, false],
  ["a-program", "2026-07-28", true],
])("%s (%s) gets structuredContent: %s", async (name, pin, structured) => {
  const client = new Client({ name, version: "1" }, { versionNegotiation: pin && { mode: { pin } } });
  const args = [EXECUTABLE, "-C", tempDir()];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env: isolatedEnvironment() }));
  onTestFinished(() => client.close());
  const [result, error] = [await client.callTool({ name: "status" }), await client.callTool({ name: "read" })];
  expect(JSON.parse(result.content[0].text)).toHaveProperty("project");
  expect(error.isError).toBe(true);
  expect([result, error].map((each) => "structuredContent" in each)).toEqual([structured, structured]);
});
