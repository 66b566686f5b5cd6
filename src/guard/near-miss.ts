import { readdir, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { editDistance } from "../base/nearest.ts";
import { portName, schemeOf } from "../devices/port-name.ts";
import type { GuardSection } from "./section.ts";
import { guardsPort, type Target } from "./targets.ts";

/** Bounds the time of a comparison. Names differ most at their end. */
const COMPARED_CHARACTERS = 128;

/** How one guard fails to match one port. */
interface Miss {
  text: string;
  /** From 0 to 1 for each key that differs. */
  distance: number;
}

function unlikeness(a: string, b: string): number {
  const [left = "", right = ""] = [a, b].map((text) => text.slice(-COMPARED_CHARACTERS).toLowerCase());
  return editDistance(left, right) / Math.max(left.length, right.length, 1);
}

const hexIds = (ids: number | number[] | undefined): string[] =>
  [ids ?? []].flat().map((id) => id.toString(16).padStart(4, "0"));

/** The keys that name a guard's device, with USB ids as `list_ports` shows them. */
function identityOf({ port, vid, pid, serial_number }: GuardSection): [key: string, values: string[]][] {
  const keys = { port: port ?? [], vid: hexIds(vid), pid: hexIds(pid), serial_number: [serial_number ?? []].flat() };
  return Object.entries(keys).filter(([, values]) => values.length > 0);
}

export function describeGuard(guard: GuardSection): string {
  return identityOf(guard)
    .map(([key, values]) => `${key} ${values.join(" or ")}`)
    .join(", ");
}

async function missOf(guard: GuardSection, target: Target, projectDir: string): Promise<Miss> {
  const { names, info } = target;
  const actual: Record<string, string[]> = {
    port: names,
    vid: hexIds(info?.vid),
    pid: hexIds(info?.pid),
    serial_number: [info?.serial_number ?? []].flat(),
  };
  const misses: Miss[] = [];
  for (const [key, values] of identityOf(guard)) {
    if (await guardsPort({ [key]: Reflect.get(guard, key) }, target, projectDir)) continue;
    const pairs = values.flatMap((wanted) =>
      (actual[key] ?? []).map((found) => ({
        text: `${key} ${wanted}, not ${found}`,
        distance: unlikeness(key === "port" ? portName(wanted, projectDir) : wanted, found),
      })),
    );
    misses.push(closest(pairs) ?? { text: `${key} ${values[0]}, and the port has no ${key}`, distance: 1 });
  }
  return {
    text: misses.map(({ text }) => text).join("; "),
    distance: misses.reduce((sum, { distance }) => sum + distance, 0),
  };
}

function closest<Each extends Miss>(misses: Each[]): Each | undefined {
  return misses.toSorted((a, b) => a.distance - b.distance)[0];
}

/** What to say about a port that none of `guards` matches. */
export async function unguardedWarning(
  guards: readonly GuardSection[],
  target: Target,
  projectDir: string,
): Promise<string> {
  const nearest = closest(await Promise.all(guards.map((guard) => missOf(guard, target, projectDir))));
  return `No [[guard]] matches ${target.port}, so writes to it are not checked. The nearest has ${nearest?.text}.`;
}

/** Ptys and links to them are not listed as ports, so those beside the paths that a guard names are looked for. */
export async function devicesBeside({ port = [] }: GuardSection, projectDir: string): Promise<Target[]> {
  if (process.platform === "win32") return [];
  const folders = new Set(port.filter((name) => !schemeOf(name)).map((name) => dirname(portName(name, projectDir))));
  const devices: Target[] = [];
  for (const folder of folders) {
    for (const name of await readdir(folder).catch(() => [])) {
      const path = join(folder, name);
      const file = await stat(path).catch(() => undefined);
      if (file?.isCharacterDevice()) devices.push({ port: path, names: [path], local: true });
    }
  }
  return devices;
}

/** Of ports that a guard does not match, the one most likely meant, and how it differs. */
export async function nearestPort(
  guard: GuardSection,
  targets: readonly Target[],
  projectDir: string,
): Promise<string | undefined> {
  const misses = targets.map(async (target) => ({ ...(await missOf(guard, target, projectDir)), target }));
  const nearest = closest(await Promise.all(misses));
  return nearest && `The nearest is ${nearest.target.port}: the guard has ${nearest.text}.`;
}
