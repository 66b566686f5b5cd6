import { BenchError, codeOf } from "../../base/errors.ts";
import { addressOf } from "../../connection/port/address.ts";
import { listProbes } from "../../devices/probes.ts";
import type { ProbeSection } from "../../firmware/probe-settings.ts";
import type { Artifacts } from "../../firmware/toolchain.ts";
import { chooseProbe } from "./choice.ts";
import { rttAddressIn } from "./rtt-places.ts";
import { offersRtt } from "./table.ts";

export interface PortSearch {
  sections: readonly ProbeSection[];
  projectDir: string;
  /** Builds the project: only its ELF tells whether the firmware has RTT. Undefined if the build fails. */
  build(): Promise<Artifacts | undefined>;
  /** Throws `port_not_found` unless a likely board is attached. */
  likelyBoard(): Promise<string>;
}

export async function rttOrNone(built: Artifacts | undefined, probe = built?.probe): Promise<"rtt://" | "probe://"> {
  if (probe && !offersRtt(probe)) return "probe://";
  return (await rttAddressIn(built?.elf)) === undefined ? "probe://" : "rtt://";
}

/** The console of the board that [probe] is for, by what is most certainly that board's. */
export async function consoleOfProbe({ sections, projectDir, build, likelyBoard }: PortSearch): Promise<string> {
  const [only, second] = sections;
  if (second) {
    const ports = sections.map(({ port }) => port).join(", ");
    throw new BenchError(
      "ambiguous_port",
      `benchwire.toml has probes for several boards: ${ports}.`,
      "Name one as `port`.",
    );
  }
  if (only?.port) return only.port;
  const facts = { sections, projectDir, attached: await listProbes() };
  const choice = await chooseProbe(await addressOf("probe://", projectDir), facts);
  if (choice?.refusal) throw choice.refusal;
  const own = choice?.candidates.length === 1 ? choice.candidates[0]?.ports[0] : undefined;
  if (own) return own;
  const built = await build();
  const byProbe = await rttOrNone(built, choice?.settings);
  if (!built || byProbe === "rtt://") return byProbe;
  try {
    const port = await likelyBoard();
    const theirs = await chooseProbe(await addressOf(port, projectDir), facts);
    return theirs && theirs.key === choice?.key && !theirs.refusal ? port : "probe://";
  } catch (error) {
    if (codeOf(error) === "port_not_found") return "probe://";
    throw error;
  }
}
