import { createHash } from "node:crypto";
import { deviceOf } from "../connection/port/address.ts";
import type { PortConnection } from "../connection/port/port-connection.ts";
import type { FirmwareProject } from "../firmware/project.ts";
import type { Artifacts, BuildRequest, Script } from "../firmware/toolchain.ts";
import { irreversibleInCommand } from "../guard/irreversible/commands.ts";
import { sha256Of } from "../symbols/elf.ts";

const EVENTS_SEARCHED = 10_000;

/** For a flash's journal event: what its firmware burns, and on which board if that can be told from others. */
export interface BurntEfuses {
  efuses?: string[];
  serial_number?: string;
}

/** The commands under [firmware] that exist, with `{target}` filled in. */
function commandsOf(templates: (string[] | false | undefined)[], target: string | undefined): string[][] {
  return templates
    .filter((words) => Array.isArray(words))
    .map((words) => words.map((word) => word.replaceAll("{target}", () => target ?? "{target}")));
}

/** Throws a dry run if the project's own build or clean command does what can never be undone. */
export function admitBuild(
  guard: { admitCommand(command: string[], cwd: string): void },
  { section, directory }: FirmwareProject,
  { clean, compile, target = section.target }: BuildRequest,
): void {
  for (const command of commandsOf([clean && section.clean, compile && section.build], target))
    guard.admitCommand(command, directory);
}

/**
 * What earlier flashes have burnt on this very board. One without a serial number of its own may have been swapped
 * whenever its port was closed or gone.
 */
function burntBefore({ journal }: PortConnection, serialNumber: string | undefined): Set<string> {
  const burnt = new Set<string>();
  let searched = 0;
  for (const { event, detail } of journal.eventsNewestFirst()) {
    if (++searched > EVENTS_SEARCHED || (!serialNumber && (event === "open" || event === "disconnect"))) break;
    if (event !== "flash" || !detail.ok || detail.serial_number !== serialNumber) continue;
    for (const effect of detail.efuses ?? []) burnt.add(effect);
  }
  return burnt;
}

function describeScripts(directory: string, scripts: Script[]): string {
  const hash = createHash("sha256");
  for (const { path, data } of scripts) hash.update(`${path}\0${data.length}\0`).update(data);
  return `${scripts.length} files of ${directory}, SHA-256 ${hash.digest("hex")}`;
}

/** A token is bound to the firmware that was built, so that an edit after the preview needs a new one. */
export async function admitFlash(
  connection: PortConnection,
  { directory, section, reset }: FirmwareProject,
  artifacts: Artifacts,
  anyDevice: boolean,
): Promise<BurntEfuses> {
  const { guard, address } = connection;
  const { efusesBurntBy } = await import("../firmware/efuses.ts");
  const efuses = efusesBurntBy(directory, artifacts);
  const serial_number = address.identity?.by === "serial_number" ? address.identity.serial_number : undefined;
  const burnt = efuses.length > 0 ? burntBefore(connection, serial_number) : undefined;
  const irreversible = efuses.filter((effect) => !burnt?.has(effect));
  // The reset command follows the flash, when it is too late for a dry run.
  const commands = [
    ...commandsOf([section.flash], artifacts.target),
    ...(reset ? [reset.words(deviceOf(address), artifacts.target, "{serial_number}")] : []),
  ];
  const previewed =
    guard.rules || anyDevice || irreversible.length > 0 || commands.flatMap(irreversibleInCommand).length > 0;
  const files = previewed ? [artifacts.image, artifacts.elf].filter((file) => file !== undefined) : [];
  const digests = await Promise.all(
    files.map(async (file) => `${file} SHA-256 ${await sha256Of(file).catch(() => "unknown")}`),
  );
  const scripts = artifacts.scripts?.();
  // A MicroPython project goes over the console, so it is searched for refused lines as a transferred file is.
  const content = scripts && Buffer.concat(scripts.flatMap(({ data }) => [data, Buffer.from("\n")]));
  if (scripts && previewed) digests.push(describeScripts(directory, scripts));
  guard.admit({ type: "flash", detail: digests.join(", ") || directory, content, commands, irreversible, anyDevice });
  return efuses.length > 0 ? { efuses, serial_number } : {};
}
