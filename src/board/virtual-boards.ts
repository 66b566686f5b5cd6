// The boards that exist only in software. No cable or probe reaches them, and they can be listed without being opened.
import { UNO_URL } from "../transport/sim/sim-url.ts";
import type { BoardConfig } from "./driver.ts";

type ListPorts = (config: BoardConfig, projectDir: string) => Promise<string[]>;

const qemuPorts: ListPorts = async ({ qemu = {} }, projectDir) => {
  const { installedMachines } = await import("./qemu/machines.ts");
  return (await installedMachines(qemu, projectDir)).map((machine) => `qemu://${machine}`);
};

const BY_SCHEME = new Map<string | undefined, ListPorts>([
  ["sim", async () => [UNO_URL]],
  ["qemu", qemuPorts],
]);

export function isVirtual(scheme: string | undefined): boolean {
  return BY_SCHEME.has(scheme);
}

/** The ports of every virtual board of these schemes that this computer can run. */
export async function virtualPorts(
  schemes: (string | undefined)[],
  config: BoardConfig,
  projectDir: string,
): Promise<string[]> {
  const lists = [...new Set(schemes)].map((scheme) => BY_SCHEME.get(scheme)?.(config, projectDir) ?? []);
  return (await Promise.all(lists)).flat();
}
