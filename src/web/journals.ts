import { join } from "node:path";
import { invalidArgument } from "../base/errors.ts";
import { DEFAULTS } from "../base/limits.ts";
import type { TimeSlicer } from "../base/time-slices.ts";
import type { JournalReader } from "../journal/records.ts";
import { JournalStore } from "../journal/store.ts";
import type { RecordedJournal } from "./log-messages.ts";

/** The project's journals, read from the disk. That needs no server, and costs a running one nothing. */
export class Journals {
  private readonly store: JournalStore;

  constructor(stateDir: string) {
    this.store = new JournalStore(join(stateDir, "journals"), DEFAULTS.journalBytes);
  }

  /** A snapshot, or undefined if there is no such journal. A name from a page is only compared, never made a path. */
  find(name: string): JournalReader | undefined {
    return this.store.names().includes(name) ? this.store.openReader(name) : undefined;
  }

  require(name: string): JournalReader {
    const journal = this.find(name);
    if (!journal) throw invalidArgument(`Nothing of "${name}" is on the disk.`, "Choose another connection.");
    return journal;
  }

  /** The journals that hold output, newest first. */
  async list(slicer: TimeSlicer): Promise<RecordedJournal[]> {
    const listed: RecordedJournal[] = [];
    for (const name of this.store.names()) {
      try {
        const journal = this.store.openReader(name);
        const stamp = journal?.stampAt(journal.end - 1);
        if (journal && journal.end > journal.start)
          listed.push({ name, bytes: journal.end - journal.start, at: (stamp?.wallUs ?? 0) / 1000 });
      } catch {
        // A newer Benchwire wrote this journal. Opening it says so.
        listed.push({ name, bytes: 0, at: 0 });
      }
      if (slicer.due) await slicer.pause();
    }
    return listed.sort((a, b) => b.at - a.at);
  }
}
