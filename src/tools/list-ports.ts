import type { ErrorReport } from "../base/errors.ts";
import { namesOf } from "../connection/port/port-opener.ts";
import { listPorts } from "../devices/discovery.ts";
import type { PortInfo } from "../devices/port-info.ts";
import type { ProfileMatch } from "../devices/profiles/profiles.ts";
import { defineTool, type Reply } from "./tool.ts";

export interface ListedPort extends Omit<PortInfo, "vid" | "pid" | "hardware_id"> {
  /** The USB vendor ID, as four hex digits. */
  vid?: string;
  /** The USB product ID, as four hex digits. */
  pid?: string;
  /** The connection that has this port open. */
  connection?: string;
  /** The processes that have it open. */
  holder?: string;
  /** False if --allowlist excludes it. */
  allowed?: false;
  /** Why it cannot be opened. */
  problem?: string;
  /** The profile that `open` would use. */
  profile?: string;
  /** How that profile was chosen. */
  profile_match: Partial<Pick<ProfileMatch, "confidence" | "outcome">> & {
    /** The profiles that match. */
    candidates?: string[];
  };
}

export interface ListPortsResult {
  /** How many ports there are. */
  count: number;
  /** The serial ports of this computer. */
  ports: ListedPort[];
  /** Why the profiles file cannot be read. */
  profiles_error?: ErrorReport;
  /** What to try when there is no port. */
  hint?: string;
}

const hex4 = (id: number | undefined): string | undefined => id?.toString(16).padStart(4, "0");

/**
 * It opens no port, so it resets nothing. On Linux it needs no udev, and leaves out ptys, virtual consoles and `ttyS`
 * slots without a UART. On macOS, ports are listed as `/dev/cu.*`.
 */
export const listPortsTool = defineTool({
  name: "list_ports",
  description: "List serial ports with USB identity, likely board, holder and profile.",
  effect: "none",
  input: {},
  async run(_, { workspace }): Promise<Reply<ListPortsResult>> {
    const { holdersOf, nameHolders } = await import("../transport/holders.ts");
    const { accessProblem } = await import("../transport/serial/open-errors.ts");
    const attached = await listPorts();
    const [holders, { matches, error }] = await Promise.all([
      holdersOf(attached.map(({ port }) => port)),
      workspace.profiles.preview(attached),
    ]);
    const ports = attached.map(async (info, index): Promise<ListedPort> => {
      const { vid, pid, hardware_id: _spelledOut, ...facts } = info;
      const { selected_profile, confidence, outcome, candidates = [] } = matches[index] ?? {};
      return {
        ...facts,
        vid: hex4(vid),
        pid: hex4(pid),
        connection: workspace.ports.ports().find(({ address, gone }) => !gone && address.info?.port === info.port)
          ?.name,
        holder: nameHolders(holders.get(info.port) ?? []) || undefined,
        allowed: workspace.allowlist.allows(namesOf(info)) ? undefined : false,
        problem: await accessProblem(info.port),
        profile: selected_profile ?? undefined,
        profile_match: {
          confidence,
          outcome,
          candidates: candidates.length > 0 ? candidates.map(({ profile_name }) => profile_name) : undefined,
        },
      };
    });
    const hint = attached.length === 0 ? 'No serial port is attached. "sim://uno" is a virtual board.' : undefined;
    return { fields: { count: attached.length, ports: await Promise.all(ports), profiles_error: error, hint } };
  },
});
