import jsCrc from "js-crc";

export const SOH = 0x01;
export const STX = 0x02;
export const EOT = 0x04;
export const ACK = 0x06;
export const NAK = 0x15;
export const CAN = 0x18;
export const PAD = 0x1a;
/** `C`: a receiver asks for blocks with a CRC. */
export const WANT_CRC = 0x43;

export const SHORT_BLOCK = 128;
export const LONG_BLOCK = 1024;
/** @limit Tries for a block of a transfer, with the first. @past `transfer_failed`. */
export const MAX_ATTEMPTS = 10;

export type Method = "xmodem" | "xmodem-1k" | "ymodem";
export type Check = "crc" | "checksum";

export interface ProtocolOptions {
  method: Method;
  startTimeoutMs: number;
  progress(done: number, total?: number): void;
}

export interface TransferStats {
  check: Check;
  /** Blocks that had to be sent, or asked for, again. */
  retries: number;
  notes: string[];
}

let crc16: typeof jsCrc.crc16 | undefined;

/** The checksum or CRC that follows a block's data. */
export function checkBytes(data: Buffer, check: Check): Buffer {
  if (check === "checksum") return Buffer.of(data.reduce((sum, byte) => sum + byte, 0) & 0xff);
  crc16 ??= jsCrc.createModel({ width: 16, poly: 0x1021, init: 0, refin: false, refout: false, xorout: 0 });
  return Buffer.from(crc16.array(data));
}

/** Encodes `data` as a short block if it fits, and otherwise as a long one. */
export function encodeBlock(number: number, data: Buffer, check: Check, fill: number): Buffer {
  const body = Buffer.alloc(data.length > SHORT_BLOCK ? LONG_BLOCK : SHORT_BLOCK, fill);
  data.copy(body);
  const head = Buffer.of(body.length === LONG_BLOCK ? STX : SOH, number & 0xff, ~number & 0xff);
  return Buffer.concat([head, body, checkBytes(body, check)]);
}

/** YMODEM's block 0. Some bootloaders read the size up to a space, so the time always follows it. */
export function encodeFileHeader(name: string, size: number, modified: Date): Buffer {
  const seconds = Math.max(0, Math.floor(modified.getTime() / 1000));
  return Buffer.from(`${name}\0${size} ${seconds.toString(8)}\0`);
}

/** Returns undefined for the empty header that ends a batch. */
export function decodeFileHeader(data: Buffer): { name: string; size: number | undefined } | undefined {
  const [name, details = ""] = data.toString().split("\0", 2);
  if (!name) return undefined;
  const digits = /^\d+/.exec(details)?.[0];
  return { name, size: digits === undefined ? undefined : Number(digits) };
}
