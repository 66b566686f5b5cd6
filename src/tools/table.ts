import { invalidArgument } from "../base/errors.ts";
import { nearestName } from "../base/nearest.ts";
import { BRIDGE_TOOLS } from "./bridge.ts";
import { buildTool } from "./build.ts";
import { checksumTool } from "./checksum.ts";
import { closeTool } from "./close.ts";
import { controlTool } from "./control.ts";
import { debugTool } from "./debug.ts";
import { execTool } from "./exec.ts";
import { exportTool } from "./export.ts";
import { flashTool } from "./flash.ts";
import { tokenArgument } from "./guarded-run.ts";
import { jobTool } from "./job.ts";
import { listPortsTool } from "./list-ports.ts";
import { logTool } from "./log.ts";
import { modbusTool } from "./modbus.ts";
import { openTool } from "./open.ts";
import { profileTool } from "./profile.ts";
import { readTool } from "./read.ts";
import { resetTool } from "./reset.ts";
import { sendTool } from "./send.ts";
import { spawnTool } from "./spawn.ts";
import { statusTool } from "./status.ts";
import { telemetryTool } from "./telemetry.ts";
import { testTool } from "./test.ts";
import type { Tool } from "./tool.ts";
import { transferTool } from "./transfer.ts";

const TOOLS = [
  listPortsTool,
  openTool,
  spawnTool,
  closeTool,
  statusTool,
  readTool,
  sendTool,
  execTool,
  logTool,
  controlTool,
  resetTool,
  buildTool,
  flashTool,
  testTool,
  debugTool,
  jobTool,
  modbusTool,
  telemetryTool,
  transferTool,
  profileTool,
  exportTool,
  checksumTool,
] as const;

/** Every tool with its own type, from which the library's methods are derived. */
export type AnyTool = (typeof TOOLS)[number] | (typeof BRIDGE_TOOLS)[number];

function withToken(tool: Tool, guarded: boolean): Tool {
  if (!tool.dryRun) return tool;
  return { ...tool, input: { ...tool.input, token: tokenArgument({ guarded, listed: tool.dryRun === "always" }) } };
}

/** The same tool, whose calls are listed among the recent jobs, also when a dialect makes them. */
function listedAsJob(tool: Tool): Tool {
  const run: Tool["run"] = (args, call) =>
    call.workspace.recentJobs.run(tool.name, args, call, (progress) => tool.run(args, { ...call, progress }));
  return { ...tool, run };
}

/** The tools whose progress and results the web page shows. */
const LONG_WORK: readonly Tool[] = [buildTool, flashTool, testTool, transferTool];
const SERVED_TOOLS = TOOLS.map((tool) => (LONG_WORK.includes(tool) ? listedAsJob(tool) : tool));

const UNGUARDED_TOOLS = SERVED_TOOLS.map((tool) => withToken(tool, false));

/** The tools of a project that has a guard. */
export const GUARDED_TOOLS: readonly Tool[] = [...SERVED_TOOLS, ...BRIDGE_TOOLS].map((tool) => withToken(tool, true));

interface Selection {
  tools?: string[];
  readOnly?: boolean;
  guarded?: boolean;
}

/** The tools that a server offers, given --tools, --read-only and whether it has a guard. */
export function selectTools({ tools: names, readOnly, guarded }: Selection): Tool[] {
  const known = GUARDED_TOOLS.map(({ name }) => name);
  const unknown = names?.find((name) => !known.includes(name));
  if (unknown !== undefined) {
    throw invalidArgument(
      `--tools names "${unknown}", which is no tool. Did you mean "${nearestName(unknown, known)}"?`,
      `Tools: ${known.join(", ")}.`,
    );
  }
  return (guarded ? GUARDED_TOOLS : UNGUARDED_TOOLS).filter(
    ({ name, effect, looksWhenReadOnly }) =>
      (names?.includes(name) ?? true) && (!readOnly || looksWhenReadOnly || effect === "none" || effect === "bench"),
  );
}
