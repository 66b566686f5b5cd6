import type { CrashSighting } from "../connection/output.ts";
import type { JournalReader } from "../journal/records.ts";
import type { ResolvedCrash, ResolveOptions } from "../symbols/resolve.ts";
import type { FirmwareProject } from "./project.ts";

function flashedBefore(journal: JournalReader, offset: number): ResolveOptions | undefined {
  for (const { event, detail } of journal.eventsNewestFirst()) {
    if (event !== "flash" || !detail.ok || Number(detail.from) > offset) continue;
    const { elf, addr2line } = detail;
    return typeof elf === "string" ? { elf, addr2line: Array.isArray(addr2line) ? addr2line : undefined } : undefined;
  }
  return undefined;
}

/** Resolves a crash against the ELF that was flashed before it, or else the project's. */
export async function explainCrash(
  journal: JournalReader,
  { from, crash, running_hash }: CrashSighting,
  project: () => Promise<FirmwareProject>,
): Promise<ResolvedCrash> {
  const { resolveCrash } = await import("../symbols/resolve.ts");
  const symbols =
    flashedBefore(journal, from) ??
    (await project()
      .then((found) => found.artifacts())
      .catch(() => undefined));
  return resolveCrash(crash, { elf: symbols?.elf, addr2line: symbols?.addr2line, runningHash: running_hash });
}
