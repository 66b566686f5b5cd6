import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { startServer } from "./client.ts";
import { faultLine, faultsToml } from "./faults.ts";
import { projectWith } from "./guarded.ts";
import { rigFile } from "./rigs.ts";

export const PATIENT = { timeout_ms: 30_000 };
export const NEVER = { until: ["never printed"], ...PATIENT };
export const BOOTED = { until: ["boot\n"], ...PATIENT };
export const AT_LOAD = { function: "load", file: rigFile("cm-faults.c"), line: faultLine("// the load") };
export const BUS_FAULT = {
  kind: "fault",
  reason: "HardFault: bus error on a data access (PRECISERR)",
  fault_address: "0x6000f000",
};

export const names = ({ backtrace }) => backtrace.map((frame) => frame.function ?? frame.address);

export async function startFaultBench(flags: string[], more = "") {
  const server = await startServer({ project: projectWith(faultsToml(flags, more)) });
  const { call, project } = server;
  return {
    ...server,
    rebuildWith: (next: string[], nextMore = more) =>
      writeFileSync(join(project, "benchwire.toml"), faultsToml(next, nextMore)),
    /** Restarts the firmware, and gives the crash that the key causes. */
    async crashOn(key: string, connection?: string) {
      await call("reset", { connection, ...BOOTED });
      const { stop, crash, events } = await call("send", { connection, data: key, ...NEVER });
      expect({ stop, events }).toEqual({ stop: "crash", events: undefined });
      return crash;
    },
    journalled: async (connection?: string) => (await call("log", { connection, crashes: true })).crashes ?? [],
  };
}
