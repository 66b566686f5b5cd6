import type { ProbeServerName, ProbeSettings } from "../../firmware/probe-settings.ts";
import type { StartProbeServer } from "./server.ts";

type Kind = ProbeServerName | "command" | "address";

/** Each server loads on first use. */
const SERVERS: Record<Kind, () => Promise<StartProbeServer>> = {
  openocd: async () => (await import("./openocd/server.ts")).startOpenocd,
  jlink: async () => (await import("./jlink.ts")).startJlink,
  pyocd: async () => (await import("./pyocd.ts")).startPyocd,
  command: async () => (await import("./gdb-server.ts")).startGdbServerCommand,
  address: async () => (await import("./gdb-server.ts")).useRunningGdbServer,
};

function kindOf({ address, server }: ProbeSettings): Kind {
  if (address) return "address";
  return Array.isArray(server) ? "command" : server;
}

/** A plain gdb server reads memory only while the core is halted. */
export function offersRtt(settings: ProbeSettings): boolean {
  return kindOf(settings) !== "command" && kindOf(settings) !== "address";
}

/** J-Link's server reads RTT by itself, and offers no other way to read a running chip. */
export function readsRunningChip(settings: ProbeSettings): boolean {
  return kindOf(settings) === "openocd" || kindOf(settings) === "pyocd";
}

export const startProbeServer: StartProbeServer = async (launch) => (await SERVERS[kindOf(launch.settings)]())(launch);
