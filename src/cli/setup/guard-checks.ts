import { isVirtual, virtualPorts } from "../../board/drivers/table.ts";
import type { QemuSettings } from "../../board/qemu/section.ts";
import { namesOf } from "../../connection/port/port-opener.ts";
import { listPorts } from "../../devices/discovery.ts";
import { schemeOf } from "../../devices/port-name.ts";
import { describeGuard, devicesBeside, nearestPort } from "../../guard/near-miss.ts";
import type { GuardSection } from "../../guard/section.ts";
import { guardsPort, type Target } from "../../guard/targets.ts";
import type { Finding } from "./finding.ts";

const LISTED = 4;

/** The emulated boards of the kinds that the guards name. */
async function emulatedBoards(guards: readonly GuardSection[], qemu: QemuSettings, project: string): Promise<Target[]> {
  const schemes = guards.flatMap(({ port = [] }) => port.map(schemeOf));
  const urls = await virtualPorts(schemes, { qemu }, project);
  return urls.map((url) => ({ port: url, names: [url], local: false }));
}

/** What a guard matches now, or else the port that it most likely means. */
async function reachOf(
  guard: GuardSection,
  known: Target[],
  project: string,
): Promise<{ matched: string[]; nearest?: string }> {
  const { port = [], vid, pid, serial_number } = guard;
  const beside = await devicesBeside(guard, project);
  const targets: Target[] = [...known, ...beside];
  const matches = await Promise.all(targets.map((target) => guardsPort(guard, target, project)));
  // Whether anything answers at other URLs shows only when they are opened. A URL has no USB identity.
  const remote = port.filter((name) => schemeOf(name) && !isVirtual(schemeOf(name)));
  const urls = (vid ?? pid ?? serial_number) === undefined ? remote.map((url) => `${url} (not tried)`) : [];
  const matched = [...new Set([...targets.filter((_, index) => matches[index]).map(({ port }) => port), ...urls])];
  if (matched.length > 0) return { matched };
  // The rest of /dev is terminals and disks, which nobody meant.
  const likely = targets.filter((target) =>
    target.local
      ? target.info || !/^\/dev\/[^/]+$/.test(target.port)
      : port.some((name) => schemeOf(name) === schemeOf(target.port)),
  );
  return { matched, nearest: await nearestPort(guard, likely, project) };
}

function unlimitedSteps({ setpoints }: GuardSection): Finding[] {
  return Object.entries(setpoints)
    .filter(([, { max_step, min_interval_ms }]) => max_step !== undefined && !min_interval_ms)
    .map(([name, { min, max }]) => ({
      level: "note",
      text: `Setpoint ${name} has max_step but no min_interval_ms, so quick steps can take it from ${min} to ${max} at once`,
      remedy: `Add min_interval_ms to [guard.setpoints.${name}].`,
    }));
}

/** A guard that matches nothing is a problem if no other matches either, or if an attached board has no guard. */
export async function guardFindings(
  guards: readonly GuardSection[],
  qemu: QemuSettings,
  project: string,
): Promise<Finding[]> {
  if (guards.length === 0) return [];
  const attached = (await listPorts()).map((info) => ({ port: info.port, names: namesOf(info), local: true, info }));
  const known = [...attached, ...(await emulatedBoards(guards, qemu, project))];
  const reaches = await Promise.all(
    guards.map(async (guard) => ({ guard, ...(await reachOf(guard, known, project)) })),
  );
  const guarded = reaches.flatMap(({ matched }) => matched);
  const exposed =
    guarded.length === 0 || attached.some(({ port, info }) => info.likely_board && !guarded.includes(port));
  return reaches.flatMap(({ guard, matched, nearest }): Finding[] => [
    matched.length > 0
      ? {
          level: "ok",
          text: `The guard for ${describeGuard(guard)} matches ${matched.slice(0, LISTED).join(", ")}${matched.length > LISTED ? " and more" : ""}`,
        }
      : {
          level: exposed ? "problem" : "note",
          text: `The guard for ${describeGuard(guard)} matches no port. ${nearest ?? "None is attached."}`,
          remedy: "Plug its board in, or correct it from `benchwire list-ports`.",
        },
    ...unlimitedSteps(guard),
  ]);
}
