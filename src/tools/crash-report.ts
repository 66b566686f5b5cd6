import type { CrashSighting, Output } from "../connection/output.ts";
import { explainCrash } from "../firmware/explain-crash.ts";
import type { ResolvedCrash } from "../symbols/resolve.ts";
import type { Workspace } from "./tool.ts";

export function crashReport(workspace: Workspace, output: Output, sighting: CrashSighting): Promise<ResolvedCrash> {
  const folder = workspace.boards.of(output)?.firmware?.project;
  return explainCrash(output.journal, sighting, () => workspace.firmware(folder));
}
