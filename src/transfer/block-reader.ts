import { CAN, type Check, checkBytes, EOT, LONG_BLOCK, SHORT_BLOCK, SOH, STX } from "./blocks.ts";
import { after, type Link } from "./link.ts";

export interface ReceivedBlock {
  number: number;
  data: Buffer;
  check: Check;
}

/** What came from the sender. "end" is EOT, "damaged" is binary data that is no valid block, and "nothing" is silence or console text. */
export type Arrival = ReceivedBlock | "end" | "damaged" | "nothing";

/** The longest pause inside a block. */
const BYTE_TIMEOUT_MS = 1000;
/** A sender that has been silent for this long is waiting for an answer. */
export const QUIET_MS = 200;
/** The longest time spent discarding a damaged block: a long block at 1200 baud fits in it. */
const MAX_DISCARD_MS = 10_000;

/** Reads the next block or EOT, and skips console text. `number` is the expected block, and `checks` the accepted checksums. */
export async function readArrival(link: Link, deadline: number, number: number, checks: Check[]): Promise<Arrival> {
  let previous: number | undefined;
  for (;;) {
    const byte = await link.next(deadline);
    if (byte === undefined) return "nothing";
    if (byte === SOH || byte === STX) {
      const block = await readBlock(link, byte === STX ? LONG_BLOCK : SHORT_BLOCK, checks);
      return block ?? discardRest(link);
    }
    if (byte === EOT) {
      // EOT is also the number of block 4, so more bytes mean a block that lost its first byte.
      if ((await link.peek(after(QUIET_MS))) !== undefined) return discardRest(link);
      link.claim();
      return "end";
    }
    // The expected block number and its complement show a block whose first byte was damaged or lost.
    if (previous === (number & 0xff) && (previous ^ byte) === 0xff) return discardRest(link);
    if (byte === CAN) await link.checkCancelled();
    previous = byte;
  }
}

async function readBlock(link: Link, size: number, checks: Check[]): Promise<ReceivedBlock | undefined> {
  const body = await link.take(2 + size + 1, BYTE_TIMEOUT_MS);
  if (body.length < 2 + size + 1) return undefined;
  const number = body.readUInt8(0);
  if ((number ^ body.readUInt8(1)) !== 0xff) return undefined;
  const data = body.subarray(2, -1);
  const rest = checks.includes("crc") ? await link.take(1, BYTE_TIMEOUT_MS) : Buffer.alloc(0);
  const received = Buffer.concat([body.subarray(-1), rest]);
  const check = checks.find((candidate) => checkBytes(data, candidate).equals(received));
  return check && { number, data, check };
}

/** Discards the rest of a damaged block. Its bytes could look like control codes, and the sender is not listening yet. */
async function discardRest(link: Link): Promise<"damaged"> {
  const deadline = after(MAX_DISCARD_MS);
  while ((await link.next(Math.min(after(QUIET_MS), deadline))) !== undefined);
  link.claim();
  return "damaged";
}
