import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { fileNameOf } from "../base/paths.ts";
import type { CrashSighting } from "../journal/events.ts";
import { eventsNamed, type JournalReader } from "../journal/records.ts";
import type { ResolvedCrash, ResolveOptions } from "../symbols/resolve.ts";
import type { FirmwareProject } from "./project.ts";

function flashedBefore(journal: JournalReader, offset: number): ResolveOptions | undefined {
  for (const { detail } of eventsNamed(journal, "flash")) {
    const { ok, from = 0, elf, addr2line } = detail;
    if (!ok || from > offset) continue;
    return elf !== undefined ? { elf, addr2line } : undefined;
  }
  return undefined;
}

/** The kept ELF of the firmware that the board has now. */
export function runningElf(journal: JournalReader): string | undefined {
  return flashedBefore(journal, journal.end)?.elf;
}

export interface CrashedFirmware extends ResolveOptions {
  /** True if the ELF that was flashed is no longer kept. */
  gone?: true;
}

/** The ELF that was flashed before a crash, or else the project's. */
export async function crashedFirmware(
  journal: JournalReader,
  { from, running_hash: runningHash }: CrashSighting,
  stateDir: string,
  project: () => Promise<FirmwareProject>,
): Promise<CrashedFirmware> {
  const flashed = flashedBefore(journal, from);
  if (flashed?.elf) {
    // The event has the path of its day, and the state folder may have been moved since.
    const elf = join(stateDir, "elf", fileNameOf(journal.name), basename(flashed.elf));
    if (!existsSync(elf)) return { gone: true };
    await (await import("../symbols/elf-store.ts")).markCrashed(elf);
    return { elf, addr2line: flashed.addr2line, runningHash };
  }
  const built = await project()
    .then((found) => found.artifacts())
    .catch(() => undefined);
  return { elf: built?.elf, addr2line: built?.addr2line, runningHash };
}

/** Resolves the addresses that a crash printed. */
export async function explainCrash({ crash }: CrashSighting, firmware: CrashedFirmware): Promise<ResolvedCrash> {
  const { resolveCrash } = await import("../symbols/resolve.ts");
  const resolved = await resolveCrash(crash, firmware);
  const warning = "Addresses are not resolved: the ELF that was flashed then is no longer kept.";
  return firmware.gone ? { ...resolved, warning } : resolved;
}
