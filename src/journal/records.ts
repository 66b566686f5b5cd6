import type { Stamp } from "../base/clock.ts";
import type { EventDetails, EventName, JournalEvent } from "./events.ts";

/** Received bytes and the absolute offset of the first. */
export interface Block {
  offset: number;
  bytes: Buffer;
}

/** One read from the transport. */
export interface ReceivedRecord extends Block, Stamp {
  kind: "received";
}

/** `offset` is the count of bytes received before it, here and in events. */
export interface SentRecord extends Block, Stamp {
  kind: "sent";
}

export type EventRecord<Name extends EventName = EventName> = Stamp & {
  kind: "event";
  offset: number;
} & JournalEvent<Name>;

/** A tool call that has ended, as JSON. Only steps are made from these, so no other view has to parse them. */
export interface CallRecord extends Block, Stamp {
  kind: "call";
}

export type JournalRecord = ReceivedRecord | SentRecord | EventRecord;

/**
 * What every view reads. Reading is synchronous and lazy, with bounded memory: a caller that reads much yields to the
 * event loop between items, and an iterator survives appends and retention meanwhile. Ranges are half open and
 * clamped to what exists. Bytes that retention or damage took show as a jump in `offset`. Buffers are never reused.
 */
export interface JournalReader {
  readonly name: string;
  /** The oldest offset still held. */
  readonly start: number;
  /** The offset that the next received byte will have. */
  readonly end: number;
  /** `offset`, or `start` if retention has removed it. Unlike `start`, it needs no system call for recent output. */
  heldFrom(offset: number): number;
  /** Received bytes, joined into pieces of at most 64 KiB. */
  blocks(from: number, to: number): Iterable<Block>;
  /** Every kind but calls, in the order written: received bytes cut to the range, others when `from <= offset <= to`. */
  records(from: number, to: number): Iterable<JournalRecord>;
  /** Like `records`, with the calls among them. */
  recordsAndCalls(from: number, to: number): Iterable<JournalRecord | CallRecord>;
  /** Events, newest first, without reading the received bytes between them. */
  eventsNewestFirst(): Iterable<EventRecord>;
  /** The offset of the first byte received at or after that time; `end` if there is none. */
  offsetAt(wallUs: number): number;
  /** When the byte at `offset` was received. */
  stampAt(offset: number): Stamp | undefined;
  /** Sentences for the user about damage found so far, and about a disk that cannot be written. */
  readonly problems: readonly string[];
}

export interface JournalWriter extends JournalReader {
  /** Takes ownership of `bytes`. No append ever throws: when the disk fails, the journal goes on in memory. */
  appendReceived(bytes: Buffer, stamp: Stamp): void;
  appendSent(bytes: Buffer, stamp: Stamp): void;
  appendEvent<Name extends EventName>(event: Name, detail: EventDetails[Name], stamp: Stamp): void;
  appendCall(json: string, stamp: Stamp): void;
  /** Writes all that was appended, so that it survives a kill. It costs nothing when there is nothing new. */
  flush(): void;
  /** Flushes and releases the lock, or does so later if the disk fails now. The journal can still be read. */
  close(): void;
}

/** The events with one of these names, newest first. */
export function eventsNamed<Name extends EventName>(
  journal: JournalReader,
  ...names: Name[]
): Iterable<EventRecord<Name>>;
export function* eventsNamed(journal: JournalReader, ...names: EventName[]): Iterable<EventRecord> {
  for (const record of journal.eventsNewestFirst()) if (names.includes(record.event)) yield record;
}

/** The offset at which the output after an opening or a boot begins. A boot may be recorded after its first bytes. */
export function outputStartOf(record: EventRecord<"open" | "boot">): number {
  return record.event === "boot" ? record.detail.from : record.offset;
}
