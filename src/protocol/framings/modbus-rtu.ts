// RTU separates frames by 3.5 characters of silence, which does not survive a USB adapter or a network.
// Frames are found by the length that their function implies, and confirmed by their CRC.
import type { DecoderOptions } from "../decoded.ts";
import {
  answers,
  MAX_MESSAGE_BYTES,
  MAX_READ_BITS,
  MAX_READ_REGISTERS,
  messageLength,
  refuseBadLength,
  replyRepeats,
} from "../modbus/messages.ts";
import { BAD_CHECKSUM, type Framing, type Problem, type Scanner, type ScanResult, type Window } from "./framing.ts";

const CRC_BYTES = 2;
const NO_FRAME: Problem = { kind: "noise", reason: "no Modbus RTU frame with a correct CRC" };

/** The length of a message; false if there is none; nothing if more bytes must come first. */
type Verdict = number | false | undefined;

function asksForTooMany(data: Buffer, at: number): boolean {
  const functionCode = data[at + 1] as number;
  if (functionCode > 4 || at + 6 > data.length) return false;
  const count = data.readUInt16BE(at + 4);
  return count === 0 || count > (functionCode <= 2 ? MAX_READ_BITS : MAX_READ_REGISTERS);
}

const CRC_TABLE = Uint16Array.from({ length: 256 }, (_, byte) => {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >> 1) ^ 0xa001 : crc >> 1;
  return crc;
});

/** In place, because a CRC is tried at every byte of noise, and js-crc's set-up costs more than a short frame. */
function crcOf(data: Buffer, from: number, to: number): number {
  let crc = 0xffff;
  for (let at = from; at < to; at++) crc = (crc >> 8) ^ (CRC_TABLE[(crc ^ (data[at] as number)) & 0xff] as number);
  return crc;
}

function check(data: Buffer, at: number, length: number | undefined): Verdict {
  if (length === undefined || length > MAX_MESSAGE_BYTES) return false;
  const end = at + length;
  if (end + CRC_BYTES > data.length) return undefined;
  return data.readUInt16LE(end) === crcOf(data, at, end) && length;
}

function requestOrReply({ data, silent }: Window, at: number): Verdict {
  const replyLength = messageLength(data, at, "reply");
  const requestLength = asksForTooMany(data, at) ? undefined : messageLength(data, at, "request");
  if (requestLength === undefined || replyLength === undefined) return check(data, at, replyLength);
  const shorter = Math.min(requestLength, replyLength);
  const longer = Math.max(requestLength, replyLength);
  const verdict = check(data, at, shorter);
  if (verdict === false) return check(data, at, longer);
  if (verdict === undefined || longer !== shorter + 1) return verdict;
  // A frame whose CRC ends in 00 also passes the check without that byte: one two-register reply in 256.
  const longerVerdict = check(data, at, longer);
  return longerVerdict === undefined && !silent ? undefined : longerVerdict || shorter;
}

function awaited(window: Window, at: number, request: Buffer): Verdict {
  const { data } = window;
  const seen = Math.min(request.length, data.length - at);
  const echo = request.compare(data, at, at + seen, 0, seen) === 0 && check(data, at, request.length);
  if (echo) return echo;
  const length = messageLength(data, at, "reply");
  const reply = length === undefined ? ofUnknownShape(window, at) : check(data, at, length);
  return reply === false ? echo : reply;
}

/** A vendor's own function: the reply is whatever passes the CRC once the line is quiet. */
function ofUnknownShape({ data, silent }: Window, at: number): Verdict {
  const length = data.length - at - CRC_BYTES;
  if (length > MAX_MESSAGE_BYTES) return false;
  return (silent && length >= 2 && check(data, at, length)) || undefined;
}

/** Skips a reply whose CRC is wrong, but only as far as anything in it that could start the real one. */
function skipDamagedReply(data: Buffer, at: number, request: Buffer): ScanResult {
  const end = Math.min(at + (messageLength(data, at, "reply") ?? 0) + CRC_BYTES, data.length);
  let to = at + 1;
  while (to < end && !(to + 1 === data.length ? data[to] === request[0] : answers(request, data, to))) to++;
  return { to, problem: BAD_CHECKSUM };
}

function scanner(options: DecoderOptions): Scanner {
  let { request } = options;

  function verdictAt(window: Window, at: number): Verdict {
    if (at + 2 > window.data.length) return undefined;
    return request && answers(request, window.data, at) ? awaited(window, at, request) : requestOrReply(window, at);
  }

  /** Noise that reads as the start of a long frame would otherwise hold back the frames after it. */
  function skipToWholeFrame(window: Window, at: number): ScanResult | undefined {
    for (let to = at + 1; to < window.data.length; to++) if (verdictAt(window, to)) return { to, problem: NO_FRAME };
    return undefined;
  }

  return (window, at) => {
    const length = verdictAt(window, at);
    if (length === undefined) return window.silent ? skipToWholeFrame(window, at) : undefined;
    if (length === false && request && answers(request, window.data, at))
      return skipDamagedReply(window.data, at, request);
    if (length === false) return { to: at + 1, problem: NO_FRAME };
    const payload = window.data.subarray(at, at + length);
    if (request && answers(request, payload) && (replyRepeats(request) || !payload.equals(request))) {
      request = undefined;
    }
    return { to: at + length + CRC_BYTES, payload, valid: true };
  };
}

export function modbusRtuFraming(): Framing {
  return {
    encode(message) {
      refuseBadLength(message);
      const crc = crcOf(message, 0, message.length);
      return Buffer.concat([message, Buffer.of(crc & 0xff, crc >> 8)]);
    },
    scanner,
    settles: true,
  };
}
