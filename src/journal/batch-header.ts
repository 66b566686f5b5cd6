import { crc32 } from "node:zlib";
import type { Batch } from "./batch.ts";

export const MARKER = Buffer.from([0xfe, 0x42, 0x57, 0x01]);
export const HEADER_BYTES = 38;
const MARKER_WORD = MARKER.readUInt32LE();

/** Header fields that sum up the segment so far, so that a search by time or for events can skip batches. */
export interface SegmentSummary {
  /** The latest wall time of any received byte up to and including this batch. Unlike the clock, it never falls. */
  peakWallUs: number;
  /** The position of the previous batch with events, or -1 if there is none. */
  previousEvents: number;
}

export interface Header extends SegmentSummary {
  position: number;
  /** The position after the batch. */
  next: number;
  offset: number;
  end: number;
  hasEvents: boolean;
  bodyChecksum: number;
}

export function storedSize(batch: Batch): number {
  return HEADER_BYTES + batch.received.length + batch.table.length;
}

/** The checksum starts from the position, so a journal that a device prints is never taken for our own batches. */
export function encodeHeader(batch: Batch, position: number, summary: SegmentSummary): Buffer {
  const header = Buffer.allocUnsafe(HEADER_BYTES);
  header.writeUInt32LE(MARKER_WORD, 0);
  const receivedChecksum = batch.received.length > 0 ? crc32(batch.received) : 0;
  header.writeUInt32LE(crc32(batch.table, receivedChecksum), 8);
  header.writeUIntLE(batch.received.length, 12, 3);
  header.writeUInt32LE(batch.table.length, 15);
  header.writeUIntLE(batch.offset, 19, 6);
  header.writeDoubleLE(summary.peakWallUs, 25);
  header.writeInt32LE(summary.previousEvents, 33);
  header[37] = batch.hasEvents ? 1 : 0;
  header.writeUInt32LE(crc32(header.subarray(8), position), 4);
  return header;
}

/** Undefined unless `bytes` begins with an intact header that was written at `position`. */
export function decodeHeader(bytes: Buffer, position: number): Header | undefined {
  if (bytes.length < HEADER_BYTES || bytes.readUInt32LE(0) !== MARKER_WORD) return undefined;
  if (bytes.readUInt32LE(4) !== crc32(bytes.subarray(8, HEADER_BYTES), position)) return undefined;
  const receivedLength = bytes.readUIntLE(12, 3);
  const offset = bytes.readUIntLE(19, 6);
  return {
    position,
    next: position + HEADER_BYTES + receivedLength + bytes.readUInt32LE(15),
    offset,
    end: offset + receivedLength,
    peakWallUs: bytes.readDoubleLE(25),
    previousEvents: bytes.readInt32LE(33),
    hasEvents: bytes[37] === 1,
    bodyChecksum: bytes.readUInt32LE(8),
  };
}

/** Undefined when the body is cut short or damaged. */
export function decodeBody(header: Header, body: Buffer): Batch | undefined {
  if (body.length !== header.next - header.position - HEADER_BYTES) return undefined;
  if (crc32(body) !== header.bodyChecksum) return undefined;
  const { offset, end, hasEvents } = header;
  return { offset, received: body.subarray(0, end - offset), table: body.subarray(end - offset), hasEvents };
}
