import { TimeSlicer } from "../base/time-slices.ts";
import type { Connection } from "../connection/connection.ts";
import type { EventRecord, SentRecord } from "../journal/records.ts";
import { asPrinted } from "../symbols/backtrace.ts";
import { crashReport } from "../tools/results.ts";
import type { Workspace } from "../tools/tool.ts";
import { type Entry, joinWrites, type Update, WRITE_BYTES_SHOWN, type Write } from "./views.ts";

/**
 * How far back writes are listed. Finding them means scanning the output between them, which events do not need.
 * @limit Output whose writes the timeline opens with.
 * @past The newest are shown.
 */
const LOOK_BACK_BYTES = 16 * 1024 * 1024;
/** @limit Entries in the page's timeline. @past The oldest go. */
const MAX_ENTRIES = 500;
/**
 * Only this many crashes are decoded, since each may run addr2line.
 * @limit Decoded crashes that the timeline opens with.
 * @past The newest are decoded.
 */
const CRASHES_DECODED = 8;

type Item = Write | EventRecord;

function writeOf({ wallUs, offset, bytes }: SentRecord, by: string): Write {
  const [sent, last] = [bytes.toString("latin1", 0, WRITE_BYTES_SHOWN), bytes.at(-1)];
  return { at: wallUs / 1000, offset, sent, length: bytes.length, by, endsLine: last === 0x0a || last === 0x0d };
}

function addWrite(items: Item[], write: Write): void {
  const before = items.at(-1);
  const whole = before && "sent" in before && joinWrites(before, write);
  if (whole) items.pop();
  items.push(whole || write);
}

/** Follows what was sent to a connection, by whom, and its events. */
export class Timeline {
  private readonly workspace: Workspace;
  private readonly connection: Connection;
  private offset: number;
  /** How many of the records at `offset` have been listed. Many records can share an offset. */
  private taken = 0;
  private writer = "agent";

  constructor(workspace: Workspace, connection: Connection) {
    this.workspace = workspace;
    this.connection = connection;
    this.offset = connection.start;
  }

  /** Returns the new entries, up to the journal offset `end`. */
  async advance(end: number, signal: AbortSignal): Promise<Pick<Update, "entries" | "entriesOmitted">> {
    const { journal, start } = this.connection;
    const slicer = new TimeSlicer(signal);
    const oldest = Math.max(journal.start, end - LOOK_BACK_BYTES);
    let entriesOmitted = oldest > this.offset;
    let items: Item[] = entriesOmitted ? await this.jumpTo(oldest, slicer) : [];
    let [offset, count] = [this.offset, 0];
    for (const record of journal.records(this.offset, end)) {
      if (slicer.due) await slicer.pause();
      if (record.kind === "received") continue;
      [offset, count] = [record.offset, record.offset === offset ? count + 1 : 1];
      if (offset === this.offset && count <= this.taken) continue;
      if (record.kind === "sent") addWrite(items, writeOf(record, this.writer));
      else if (record.event === "writer") this.writer = record.detail.by;
      // Drop the last records of an earlier connection of this name, which have the same offset.
      else if (record.event === "open" && offset === start) [items, this.writer] = [[record], "agent"];
      else items.push(record);
      if (items.length <= MAX_ENTRIES) continue;
      items.shift();
      entriesOmitted = true;
    }
    [this.offset, this.taken] = [end, offset === end ? count : 0];
    const decoded: Item[] = items.filter((item) => "event" in item && item.event === "crash").slice(-CRASHES_DECODED);
    const entries = await Promise.all(items.map((item) => this.entryOf(item, decoded.includes(item))));
    return { entries, entriesOmitted };
  }

  /** Skips ahead to `target`, and returns the newest of the events that were skipped. */
  private async jumpTo(target: number, slicer: TimeSlicer): Promise<EventRecord[]> {
    const passed: EventRecord[] = [];
    let writer: string | undefined;
    for (const record of this.connection.journal.eventsNewestFirst()) {
      if (slicer.due) await slicer.pause();
      const { event, offset, detail } = record;
      if (offset >= target) continue;
      const wanted = passed.length < MAX_ENTRIES && (offset > this.offset || (offset === this.offset && !this.taken));
      if (event === "writer") writer ??= detail.by;
      else if (wanted) passed.push(record);
      if (event === "open" || (writer && !wanted)) break;
    }
    [this.offset, this.taken, this.writer] = [target, 0, writer ?? "agent"];
    return passed.reverse();
  }

  private async entryOf(item: Item, decode: boolean): Promise<Entry> {
    if ("sent" in item) return item;
    const at = item.wallUs / 1000;
    // A boot or a crash is recorded after its first bytes.
    const offset = item.event === "boot" || item.event === "crash" ? item.detail.from : item.offset;
    if (item.event !== "crash") {
      const { kind: _kind, offset: _offset, wallUs: _wallUs, monoUs: _monoUs, ...event } = item;
      return { at, offset, ...event };
    }
    const sighting = item.detail;
    if (decode) return { at, offset, crash: await crashReport(this.workspace, this.connection, sighting) };
    const { kind, reason, frames } = sighting.crash;
    return { at, offset, crash: { kind, reason, backtrace: frames.map(asPrinted) } };
  }
}
