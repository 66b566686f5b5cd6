import { createRequire } from "node:module";
import type { crc32 } from "js-crc";
import { invalidArgument } from "../base/errors.ts";

type ByteOrder = "big" | "little";

export interface Algorithm {
  name: string;
  /** The checksum's size in bytes. */
  size: number;
  /** The usual byte order on the wire. */
  byteOrder: ByteOrder;
  /** Returns the checksum, most significant byte first. */
  compute(bytes: Uint8Array): number[];
}

export interface ChecksumResult {
  algorithm: string;
  /** The value in upper case, most significant digit first. */
  hex: string;
  /** The value as a number, or as decimal text if it is too wide for a JSON number. */
  value: number | string;
  /** The checksum's bytes in their usual order on the wire. */
  wire_hex: string;
  byte_count: number;
}

export const CHECKSUM_NAMES = [
  "xor",
  "lrc",
  "sum8",
  "sum16",
  "crc8",
  "crc8_maxim",
  "crc16_modbus",
  "crc16_xmodem",
  "crc16_ccitt_false",
  "crc16_kermit",
  "crc16_x25",
  "crc16_arc",
  "crc32",
  "crc32c",
] as const;

export function xorOf(bytes: Uint8Array, from = 0, to = bytes.length): number {
  let result = 0;
  for (let at = from; at < to; at++) result ^= bytes[at] as number;
  return result;
}

function sumOf(bytes: Uint8Array): number {
  let result = 0;
  for (let at = 0; at < bytes.length; at++) result = (result + (bytes[at] as number)) & 0xffff;
  return result;
}

export function lrcOf(bytes: Uint8Array): number {
  return -sumOf(bytes) & 0xff;
}

const SIMPLE = new Map<string, (bytes: Uint8Array) => number[]>([
  ["xor", (bytes) => [xorOf(bytes)]],
  ["lrc", (bytes) => [lrcOf(bytes)]],
  ["sum8", (bytes) => [sumOf(bytes) & 0xff]],
  ["sum16", (bytes) => [sumOf(bytes) >> 8, sumOf(bytes) & 0xff]],
]);

const ALIASES = new Map([
  ["sum", "sum8"],
  ["xor8", "xor"],
  ["nmea", "xor"],
  ["crc8dallas", "crc8maxim"],
  ["modbuscrc", "crc16modbus"],
]);

const CCITT = "crc16_ccitt_false (starts at FFFF), crc16_xmodem (starts at 0), crc16_kermit (reflected) or crc16_x25";

/** Names that are refused: datasheets use each for several CRCs, and a wrong guess looks like a dead device. */
const AMBIGUOUS = new Map([
  ["crc", "crc8, crc16_modbus, crc16_xmodem or crc32"],
  ["crc16", "crc16_modbus, crc16_xmodem, crc16_ccitt_false or crc16_arc"],
  ["crc16ibm", "crc16_arc (starts at 0) or crc16_modbus (starts at FFFF)"],
  ["crc16ccitt", CCITT],
  ["crcccitt", CCITT],
  ["ccitt", CCITT],
]);

function keyOf(name: string): string {
  return name.toLowerCase().replace(/[^a-z0-9]/g, "");
}

let crcModels: Map<string, typeof crc32> | undefined;

function crcModel(key: string): typeof crc32 | undefined {
  if (!crcModels) {
    const models: Record<string, typeof crc32> = createRequire(import.meta.url)("js-crc/models");
    crcModels = new Map(Object.entries(models).map(([name, model]) => [keyOf(name), model]));
  }
  return crcModels.get(key);
}

export function algorithmNamed(name: string): Algorithm {
  const key = ALIASES.get(keyOf(name)) ?? keyOf(name);
  const simple = SIMPLE.get(key);
  if (simple) return { name, size: simple(new Uint8Array()).length, byteOrder: "big", compute: simple };
  const choices = AMBIGUOUS.get(key);
  if (choices) throw invalidArgument(`"${name}" is the name of several different checksums.`, `Use ${choices}.`);
  const model = crcModel(key);
  if (!model) {
    throw invalidArgument(
      `There is no checksum named "${name}".`,
      `Use ${CHECKSUM_NAMES.join(", ")}, or a name from the CRC RevEng catalogue such as CRC-16/DNP.`,
    );
  }
  // A reflected CRC is sent low byte first. js-crc exposes `refin` only on instances.
  const reflected = Reflect.get(model.create(), "refin") === true;
  return { name, size: model.array([]).length, byteOrder: reflected ? "little" : "big", compute: model.array };
}

export function checksum(algorithm: string, bytes: Uint8Array): ChecksumResult {
  const { compute, byteOrder } = algorithmNamed(algorithm);
  const digest = Buffer.from(compute(bytes));
  const hex = digest.toString("hex").toUpperCase();
  return {
    algorithm,
    hex,
    value: digest.length <= 6 ? digest.readUIntBE(0, digest.length) : BigInt(`0x${hex}`).toString(),
    wire_hex: byteOrder === "big" ? hex : digest.reverse().toString("hex").toUpperCase(),
    byte_count: bytes.length,
  };
}
