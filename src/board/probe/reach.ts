// A board with a debug probe can be reached in several ways. Guards and the allowlist must hold on each of them.

import { isDeepStrictEqual } from "node:util";
import { lineUnder } from "../../base/config-examples.ts";
import { BenchError } from "../../base/errors.ts";
import { type Address, addressOf, sameAddress } from "../../connection/port/address.ts";
import { listPorts, portInfoOf } from "../../devices/discovery.ts";
import { schemeOf } from "../../devices/port-name.ts";
import { listProbes, type ProbeInfo } from "../../devices/probes.ts";
import type { ProbeSection } from "../../firmware/probe-settings.ts";
import type { Allowlist } from "../../guard/allowlist.ts";
import type { OtherWays } from "../../guard/policy.ts";
import type { GuardSection } from "../../guard/section.ts";
import { guardsPort, type Target } from "../../guard/targets.ts";
import type { DriverContext } from "../driver.ts";
import { chooseProbe, isProbeUrl, type ProbeChoice, probeOfPort } from "./choice.ts";

export interface Wiring {
  projectDir: string;
  /** An agent can edit [probe], so only what the server started with can rule a guard out. */
  atStart: readonly ProbeSection[];
  now: readonly ProbeSection[];
  isVirtual: DriverContext["isVirtual"];
}

/** A placeholder for the toolchain's probe settings, which guards are matched without. */
const ANY_PROBE = { server: "openocd" } as const;

const namesProbeUrl = ({ port = [] }: GuardSection): boolean =>
  port.some((pattern) => isProbeUrl({ scheme: schemeOf(pattern) }));

function isTrusted({ section }: ProbeChoice, { atStart }: Wiring): boolean {
  return atStart.some((other) => isDeepStrictEqual(section, other));
}

/** The probe as a USB device, and each of its serial ports. */
async function waysTo(probes: readonly ProbeInfo[], projectDir: string): Promise<Target[]> {
  const devices = probes.map(({ name, ports: _ports, ...usb }) => {
    const info = portInfoOf({ ...usb, port: name, transport: "usb" });
    return { port: name, names: [], local: false, info };
  });
  const ports = probes.flatMap((probe) => probe.ports).map((port) => addressOf(port, projectDir));
  return [...devices, ...(await Promise.all(ports))];
}

async function guardsAny(guard: Partial<GuardSection>, targets: Target[], projectDir: string): Promise<boolean> {
  return (await Promise.all(targets.map((target) => guardsPort(guard, target, projectDir)))).includes(true);
}

/** Whether the guard names this probe, one of its ports, or the console that [probe] gives it. */
async function namesProbe(guard: GuardSection, choice: ProbeChoice, projectDir: string): Promise<boolean> {
  const probes = await waysTo(choice.candidates, projectDir);
  if (await guardsAny(guard, [...probes, ...(choice.console ? [choice.console] : [])], projectDir)) return true;
  if (!namesProbeUrl(guard)) return false;
  // Beside rtt:// or probe://, USB names narrow the guard to one probe.
  return probes.length === 0 || guardsAny({ ...guard, port: undefined }, probes, projectDir);
}

/** True only if the guarded device is known to be on another board than this probe. */
async function isElsewhere(
  guard: GuardSection,
  choice: ProbeChoice,
  wiring: Wiring,
  attached: ProbeInfo[],
): Promise<boolean> {
  const { projectDir } = wiring;
  const { settings, candidates, console } = choice;
  if (guard.port?.every((pattern) => wiring.isVirtual(schemeOf(pattern)))) return true;
  if (console && isTrusted(choice, wiring)) return true;
  // Benchwire cannot make another's gdb server use a certain probe.
  const enforced = !settings.address && !Array.isArray(settings.server);
  if (candidates.length !== 1 || !(enforced || isTrusted(choice, wiring))) return false;
  const others = await waysTo(
    attached.filter((probe) => !candidates.includes(probe)),
    projectDir,
  );
  const plain = (await listPorts()).filter(({ port }) => !attached.some(({ ports }) => ports.includes(port)));
  const bridges = await Promise.all(plain.map(({ port }) => addressOf(port, projectDir)));
  const parts = namesProbeUrl(guard) ? [undefined] : (guard.port?.map((pattern) => [pattern]) ?? [undefined]);
  for (const port of parts) if (!(await guardsAny({ ...guard, port }, others, projectDir))) return false;
  return !(await guardsAny(guard, bridges, projectDir));
}

/** The guards of every board that this probe may be wired to. */
export async function guardsOfProbe(
  choice: ProbeChoice,
  guards: readonly GuardSection[],
  wiring: Wiring,
  attached: ProbeInfo[],
): Promise<GuardSection[]> {
  const applies = await Promise.all(
    guards.map(
      async (guard) =>
        (await namesProbe(guard, choice, wiring.projectDir)) || !(await isElsewhere(guard, choice, wiring, attached)),
    ),
  );
  return guards.filter((_, index) => applies[index]);
}

/** The guards that hold on `address` because they name another way to its board. */
export async function guardsOfOtherWays(
  address: Address,
  guards: readonly GuardSection[],
  wiring: Wiring,
): Promise<GuardSection[]> {
  if (wiring.isVirtual(address.scheme)) return [];
  const { projectDir, atStart, now } = wiring;
  const attached = await listProbes();
  if (isProbeUrl(address)) {
    const choice = await chooseProbe(address, { sections: now, described: ANY_PROBE, attached, projectDir });
    return choice ? guardsOfProbe(choice, guards, wiring, attached) : [...guards];
  }
  const own = probeOfPort(address, attached);
  const ownWays = await waysTo(own ? [own] : [], projectDir);
  const choices = await Promise.all(
    [atStart, now].map((sections) => chooseProbe(address, { sections, attached, projectDir })),
  );
  const applies = async (guard: GuardSection): Promise<boolean> => {
    for (const choice of choices) if (choice && (await namesProbe(guard, choice, projectDir))) return true;
    if (!namesProbeUrl(guard)) return guardsAny(guard, ownWays, projectDir);
    return atStart.length === 0 && (!own || guardsAny({ ...guard, port: undefined }, ownWays, projectDir));
  };
  const found = await Promise.all(guards.map(applies));
  return guards.filter((_, index) => found[index]);
}

/** The serial port of the board behind rtt://: the one that its guards name, or else the one that [probe] does. */
async function consoleOf(
  address: Address,
  guards: readonly GuardSection[],
  wiring: Wiring,
): Promise<Target | undefined> {
  if (!isProbeUrl(address)) return undefined;
  const { projectDir, now } = wiring;
  const literal = guards.flatMap(({ port = [] }) => port).filter((pattern) => !/[*?]/.test(pattern));
  const ports = [...literal, ...(await listPorts()).map(({ port }) => port)];
  const guarded: Address[] = [];
  for (const each of await Promise.all(ports.map((port) => addressOf(port, projectDir)))) {
    if (isProbeUrl(each) || guarded.some((other) => sameAddress(other, each))) continue;
    if ((await Promise.all(guards.map((guard) => guardsPort(guard, each, projectDir)))).includes(true))
      guarded.push(each);
  }
  if (guarded.length === 1) return guarded[0];
  const choice = await chooseProbe(address, {
    sections: now,
    described: ANY_PROBE,
    attached: await listProbes(),
    projectDir,
  });
  const own = choice?.candidates.length === 1 ? choice.candidates[0]?.ports[0] : undefined;
  // With no serial port, the probe's key stands for the board.
  const board = { port: `probe ${choice?.key}`, names: [], local: true };
  if (choice?.console && !isProbeUrl(choice.console)) return choice.console;
  return own ? addressOf(own, projectDir) : board;
}

export function otherWays(wiring: Wiring): OtherWays {
  const addressOfTarget = (target: Target): Address => ({ ...target, scheme: schemeOf(target.port) });
  return {
    guardsOf: (target, guards) => guardsOfOtherWays(addressOfTarget(target), guards, wiring),
    consoleOf: (target, guards) => consoleOf(addressOfTarget(target), guards, wiring),
  };
}

/** Throws unless the allowlist permits the probe. An allowed console permits only its own board's probe. */
export function checkProbeAllowed(address: Address, choice: ProbeChoice, allowlist: Allowlist, wiring: Wiring): void {
  const { console, candidates, settings } = choice;
  if (isProbeUrl(address) || allowlist.allows(["probe://"])) return;
  if (console && sameAddress(console, address) && isTrusted(choice, wiring)) return;
  if (probeOfPort(address, candidates) && !settings.address) return;
  throw new BenchError(
    "port_not_allowed",
    `Nothing shows that the probe is on the board of ${address.port}, and probe:// is not on this server's allowlist.`,
    `Ask the user to add probe:// to --allowlist, or to set ${lineUnder("probe", `port = ${JSON.stringify(address.port)}`)} and restart the server.`,
  );
}
