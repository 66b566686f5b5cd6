import { invalidArgument } from "../../base/errors.ts";
import { lrcOf } from "../checksums.ts";
import { MAX_MESSAGE_BYTES, messageLength, refuseBadLength } from "../modbus/messages.ts";
import type { Framing, ScanResult, SkipReason } from "./framing.ts";
import { sentenceScanner } from "./framing.ts";
import { hexByteAt } from "./trailer.ts";

const MAX_LINE_BYTES = 1 + 2 * (MAX_MESSAGE_BYTES + 1);
const NOT_HEX: SkipReason = { kind: "malformed", reason: "not the hex digits of a Modbus message" };

/** Reads the hex digits of a message and its LRC, with or without the colon before them. */
export function readAsciiMessage(text: Buffer): { message: Buffer; valid: boolean } | undefined {
  const from = text[0] === 0x3a ? 1 : 0;
  const length = (text.length - from) / 2 - 1;
  if (!Number.isInteger(length) || length < 2) return undefined;
  const message = Buffer.allocUnsafe(length);
  for (let index = 0; index < length; index++) {
    const byte = hexByteAt(text, from + 2 * index);
    if (Number.isNaN(byte)) return undefined;
    message[index] = byte;
  }
  const lrc = hexByteAt(text, text.length - 2);
  return Number.isNaN(lrc) ? undefined : { message, valid: lrc === lrcOf(message) };
}

/**
 * Returns the message in a payload: either its bytes, or its hex digits as a manual prints them, with or without the
 * LRC.
 */
export function asciiMessageOf(payload: Buffer): Buffer {
  const digits = /^:?((?:[0-9a-f]{2}){2,256})$/i.exec(payload.toString("latin1"))?.[1];
  if (!digits) return payload;
  const bytes = Buffer.from(digits, "hex");
  const length = messageLength(bytes, 0, "request");
  const lrcFits = lrcOf(bytes) === 0;
  const endsWithLrc = length === undefined ? lrcFits && bytes.length > 2 : bytes.length === length + 1;
  if (endsWithLrc && !lrcFits) {
    throw invalidArgument("The last byte of the request is not its LRC.", "Leave the LRC out, and it is added.");
  }
  return endsWithLrc ? bytes.subarray(0, -1) : bytes;
}

function readLine(line: Buffer, to: number): ScanResult {
  const read = readAsciiMessage(line);
  return read ? { to, payload: read.message, valid: read.valid } : { to, problem: NOT_HEX };
}

export function modbusAsciiFraming(): Framing {
  return {
    encode(payload) {
      const message = asciiMessageOf(payload);
      refuseBadLength(message);
      const digits = Buffer.concat([message, Buffer.of(lrcOf(message))]).toString("hex");
      return Buffer.from(`:${digits.toUpperCase()}\r\n`);
    },
    scanner: () => sentenceScanner(":", MAX_LINE_BYTES, readLine),
    usesSilence: true,
  };
}
