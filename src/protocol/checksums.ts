import { createHash } from "node:crypto";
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
  /** For data that comes in pieces. */
  start(): RunningChecksum;
}

interface RunningChecksum {
  update(bytes: Uint8Array): unknown;
  array(): number[];
}

export interface ChecksumResult {
  /** The algorithm's name. */
  algorithm: string;
  /** The value in upper case, most significant digit first. A hash is in lower case, as sha256sum prints it. */
  hex: string;
  /** The value as a number, or as decimal text if it is too wide for a JSON number. A hash has none. */
  value?: number | string;
  /** The checksum's bytes in their usual order on the wire. */
  wire_hex?: string;
  /** How many bytes were summed. */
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

/** A checksum that folds bytes into a total, from which its digest follows. */
function folding(fold: (total: number, bytes: Uint8Array) => number, digest: (total: number) => number[]): Simple {
  return {
    compute: (bytes) => digest(fold(0, bytes)),
    start() {
      let total = 0;
      const update = (bytes: Uint8Array): void => {
        total = fold(total, bytes);
      };
      return { update, array: () => digest(total) };
    },
  };
}

type Simple = Pick<Algorithm, "compute" | "start">;

const addUp = (total: number, bytes: Uint8Array): number => (total + sumOf(bytes)) & 0xffff;

const SIMPLE = new Map<string, Simple>([
  [
    "xor",
    folding(
      (total, bytes) => total ^ xorOf(bytes),
      (total) => [total],
    ),
  ],
  ["lrc", folding(addUp, (total) => [-total & 0xff])],
  ["sum8", folding(addUp, (total) => [total & 0xff])],
  ["sum16", folding(addUp, (total) => [total >> 8, total & 0xff])],
]);

/** For comparing a file with its copy on a device. They are not for frames. */
export const HASH_NAMES = ["md5", "sha1", "sha256"];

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
  if (simple) return { name, size: simple.compute(new Uint8Array()).length, byteOrder: "big", ...simple };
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
  return {
    name,
    size: model.array([]).length,
    byteOrder: reflected ? "little" : "big",
    compute: model.array,
    start: model.create,
  };
}

function resultOf(digest: Buffer, byteOrder: ByteOrder): Omit<ChecksumResult, "algorithm" | "byte_count"> {
  const hex = digest.toString("hex").toUpperCase();
  return {
    hex,
    value: digest.length <= 6 ? digest.readUIntBE(0, digest.length) : BigInt(`0x${hex}`).toString(),
    wire_hex: byteOrder === "big" ? hex : digest.reverse().toString("hex").toUpperCase(),
  };
}

/** A checksum or a hash of data that comes in pieces. */
export function startChecksum(algorithm: string): { update(bytes: Uint8Array): void; result(): ChecksumResult } {
  let byte_count = 0;
  const counting =
    (running: Pick<RunningChecksum, "update">) =>
    (bytes: Uint8Array): void => {
      running.update(bytes);
      byte_count += bytes.length;
    };
  if (HASH_NAMES.includes(keyOf(algorithm))) {
    const hash = createHash(keyOf(algorithm));
    return { update: counting(hash), result: () => ({ algorithm, hex: hash.digest("hex"), byte_count }) };
  }
  const { start, byteOrder } = algorithmNamed(algorithm);
  const running = start();
  return {
    update: counting(running),
    result: () => ({ algorithm, ...resultOf(Buffer.from(running.array()), byteOrder), byte_count }),
  };
}

export function checksum(algorithm: string, bytes: Uint8Array): ChecksumResult {
  const { update, result } = startChecksum(algorithm);
  update(bytes);
  return result();
}
