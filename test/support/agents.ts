import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished } from "vitest";
import { CLAUDE_CODE, CODEX, OWN_NETWORK } from "../rigs/table.mjs";
import { isolatedEnvironment } from "./client.ts";
import { rigFile } from "./rigs.ts";
import { MESSAGES, RESPONSES, startModel } from "./scripted-model.ts";
import { folderWith } from "./stand-ins.ts";

/** Any port is free in a new network namespace. */
const PORT = 8000;
const MODEL_URL = `http://127.0.0.1:${PORT}`;

/**
 * The commands of docs/start/clients.md, which wait for the server before the first turn. `allowed` lets the model call
 * Benchwire's tools unasked.
 */
const AGENTS = {
  codex: {
    api: RESPONSES,
    command: [
      process.execPath,
      CODEX,
      "exec",
      "--skip-git-repo-check",
      "Go.",
      "-c",
      "mcp_servers.benchwire.required=true",
    ],
    allowed: ["-c", 'mcp_servers.benchwire.default_tools_approval_mode="approve"'],
    env: {},
    files: (project) => ({
      ".codex/config.toml": `model = "scripted"
model_provider = "scripted"
analytics.enabled = false
features = { apps = false, plugins = false }
model_providers.scripted = { name = "Scripted", base_url = "${MODEL_URL}/v1", wire_api = "responses" }
projects."${project}".trust_level = "trusted"
`,
    }),
  },
  "claude-code": {
    api: MESSAGES,
    command: [CLAUDE_CODE, "--print", "Go.", "--mcp-config", ".mcp.json"],
    allowed: ["--allowedTools", "mcp__benchwire"],
    env: {
      ANTHROPIC_BASE_URL: MODEL_URL,
      ANTHROPIC_API_KEY: "none",
      ENABLE_TOOL_SEARCH: "false",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    },
    files: (project) => ({
      ".claude.json": JSON.stringify({ projects: { [project]: { hasTrustDialogAccepted: true } } }),
    }),
  },
};

/**
 * Starts the real Codex or Claude Code in a desk's project, and returns its model at the first turn. The client has the
 * desk's home, none of this process's environment, and no network.
 */
export async function startAgent(name: keyof typeof AGENTS, { project, home }, { allowed = true, env = {} } = {}) {
  const agent = AGENTS[name];
  const model = await startModel(agent.api);
  folderWith(agent.files(project), home);
  const { XDG_STATE_HOME, XDG_CONFIG_HOME, BENCHWIRE_SYSFS, BENCHWIRE_DEV } = isolatedEnvironment(home);
  const isolation = { HOME: home, XDG_STATE_HOME, XDG_CONFIG_HOME, BENCHWIRE_SYSFS, BENCHWIRE_DEV };
  const [unshare, ...args] = [...OWN_NETWORK, process.execPath, rigFile("offline.mjs"), `${PORT}`, model.socket];
  const child = spawn(unshare, [...args, ...agent.command, ...(allowed ? agent.allowed : [])], {
    cwd: project,
    env: { PATH: "/usr/bin:/bin", ...isolation, ...agent.env, ...env },
  });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (bytes) => (output += bytes));
  const exited = once(child, "exit");
  onTestFinished(async () => {
    child.kill();
    await exited;
  });
  const whileRunning = <T>(work: Promise<T>): Promise<T> =>
    Promise.race([work, exited.then(() => Promise.reject(new Error(`${name} ended:\n${output}`)))]);

  await whileRunning(model.nextTurn());
  return {
    tools: model.tools,
    call: (tool: string, toolArgs = {}) => whileRunning(model.call(tool, toolArgs)),
    async finish() {
      model.finish();
      expect(await exited, output).toEqual([0, null]);
    },
  };
}
