import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { listProcesses } from "../../src/base/process-table.ts";
import { startServer } from "./client.ts";
import { buildDemo, demoCommand, startProbeRig } from "./probe.ts";
import { tempDir } from "./scratch.ts";

export const QUICK = { settle_ms: 0, timeout_ms: 30_000 };
export const RUNNING = { from: "now", until: ["beat"], timeout_ms: 30_000 };

/** A chip that runs "old firmware", and a project for it. `edit` writes benchwire.toml with the next build in it. */
export async function startProbeBench({ old = [], project = tempDir(), blank = false } = {}) {
  const rig = await startProbeRig(blank ? undefined : buildDemo(undefined, "old firmware", ...old));
  onTestFinished(rig.stop);
  const edit = (banner, { flags = [], firmware = "", probe = rig.toml } = {}) => {
    const build = JSON.stringify(demoCommand("app.elf", banner, ...flags));
    writeFileSync(
      join(project, "benchwire.toml"),
      `[firmware]\nbuild = ${build}\nelf = "app.elf"\n${firmware}\n[probe]\n${probe}`,
    );
  };
  edit("first");
  return { rig, edit, ...(await startServer({ project })) };
}

export const childrenOf = (pid) => listProcesses().filter(({ parent }) => parent === pid);
