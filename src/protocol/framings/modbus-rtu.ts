// RTU separates frames by 3.5 characters of silence, which does not survive a USB adapter or a network.
// Frames are found by the length that their function implies, and confirmed by their CRC.
import type { DecoderOptions } from "../decoded.ts";
import {
  MAX_MESSAGE_BYTES,
  MAX_READ_BITS,
  MAX_READ_REGISTERS,
  matchesRequest,
  messageLength,
  refuseBadLength,
  replyRepeats,
} from "../modbus/messages.ts";
import { BAD_CHECKSUM, type Framing, type Scanner, type ScanResult, type SkipReason, type Window } from "./framing.ts";

const CRC_BYTES = 2;
const NO_FRAME: SkipReason = { kind: "noise", reason: "no Modbus RTU frame with a correct CRC" };

/** A message's length, false if there is no message, or undefined if more bytes are needed. */
type FrameLength = number | false | undefined;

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

/**
 * Computes the CRC without js-crc, whose set-up costs more than a short frame. A CRC is tried at every byte of noise.
 */
function crcOf(data: Buffer, from: number, to: number): number {
  let crc = 0xffff;
  for (let at = from; at < to; at++) crc = (crc >> 8) ^ (CRC_TABLE[(crc ^ (data[at] as number)) & 0xff] as number);
  return crc;
}

function checkCrc(data: Buffer, at: number, length: number | undefined): FrameLength {
  if (length === undefined || length > MAX_MESSAGE_BYTES) return false;
  const end = at + length;
  if (end + CRC_BYTES > data.length) return undefined;
  return data.readUInt16LE(end) === crcOf(data, at, end) && length;
}

function requestOrReply({ data, silent }: Window, at: number): FrameLength {
  const replyLength = messageLength(data, at, "reply");
  const requestLength = asksForTooMany(data, at) ? undefined : messageLength(data, at, "request");
  if (requestLength === undefined || replyLength === undefined) return checkCrc(data, at, replyLength);
  const shorter = Math.min(requestLength, replyLength);
  const longer = Math.max(requestLength, replyLength);
  const found = checkCrc(data, at, shorter);
  if (found === false) return checkCrc(data, at, longer);
  if (found === undefined || longer !== shorter + 1) return found;
  // A frame whose CRC ends in 00 also passes the check one byte short, as one two-register reply in 256 does.
  const foundLonger = checkCrc(data, at, longer);
  return foundLonger === undefined && !silent ? undefined : foundLonger || shorter;
}

function echoOrReply(window: Window, at: number, request: Buffer): FrameLength {
  const { data } = window;
  const seen = Math.min(request.length, data.length - at);
  const echo = request.compare(data, at, at + seen, 0, seen) === 0 && checkCrc(data, at, request.length);
  if (echo) return echo;
  const length = messageLength(data, at, "reply");
  const reply = length === undefined ? replyOfUnknownLength(window, at) : checkCrc(data, at, length);
  return reply === false ? echo : reply;
}

/**
 * For a vendor-specific function, whose length is unknown: the reply is whatever passes the CRC once the line is quiet.
 */
function replyOfUnknownLength({ data, silent }: Window, at: number): FrameLength {
  const length = data.length - at - CRC_BYTES;
  if (length > MAX_MESSAGE_BYTES) return false;
  return (silent && length >= 2 && checkCrc(data, at, length)) || undefined;
}

/** Skips a reply with a wrong CRC, but stops at any byte that could start the real reply. */
function skipDamagedReply(data: Buffer, at: number, request: Buffer): ScanResult {
  const end = Math.min(at + (messageLength(data, at, "reply") ?? 0) + CRC_BYTES, data.length);
  let to = at + 1;
  while (to < end && !(to + 1 === data.length ? data[to] === request[0] : matchesRequest(request, data, to))) to++;
  return { to, problem: BAD_CHECKSUM };
}

function scanner(options: DecoderOptions): Scanner {
  let { request } = options;

  function lengthAt(window: Window, at: number): FrameLength {
    if (at + 2 > window.data.length) return undefined;
    return request && matchesRequest(request, window.data, at)
      ? echoOrReply(window, at, request)
      : requestOrReply(window, at);
  }

  /** Finds a later whole frame, which noise that reads as the start of a long frame would otherwise block. */
  function skipToWholeFrame(window: Window, at: number): ScanResult | undefined {
    for (let to = at + 1; to < window.data.length; to++) if (lengthAt(window, to)) return { to, problem: NO_FRAME };
    return undefined;
  }

  return (window, at) => {
    const length = lengthAt(window, at);
    if (length === undefined) return window.silent ? skipToWholeFrame(window, at) : undefined;
    if (length === false && request && matchesRequest(request, window.data, at))
      return skipDamagedReply(window.data, at, request);
    if (length === false) return { to: at + 1, problem: NO_FRAME };
    const payload = window.data.subarray(at, at + length);
    if (request && matchesRequest(request, payload) && (replyRepeats(request) || !payload.equals(request))) {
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
    usesSilence: true,
  };
}
