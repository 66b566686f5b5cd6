import { unsupported } from "../../base/errors.ts";
import type { ProbeServerName, ProbeSettings } from "../../firmware/probe-settings.ts";
import type { StartProbeServer } from "./server.ts";

type Kind = ProbeServerName | "command" | "address";

/** Each server loads on first use. */
const SERVERS: Partial<Record<Kind, () => Promise<StartProbeServer>>> = {
  openocd: async () => (await import("./openocd/server.ts")).startOpenocd,
};

function kindOf({ address, server }: ProbeSettings): Kind {
  if (address) return "address";
  return Array.isArray(server) ? "command" : server;
}

export const startProbeServer: StartProbeServer = async (launch) => {
  const kind = kindOf(launch.settings);
  const load = SERVERS[kind];
  if (!load)
    throw unsupported(`Benchwire cannot drive a probe by ${kind}.`, "Give a `flash` command under [firmware].");
  return (await load())(launch);
};
