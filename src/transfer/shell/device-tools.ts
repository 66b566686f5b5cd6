// The programs that a device may have for encoding and checking a file, best first, each with its counterpart here.
import { createHash } from "node:crypto";

export interface Sum {
  update(bytes: Buffer): void;
  /** The first word that the program prints. */
  digest(): string;
}

export interface SumProgram {
  name: string;
  create(): Sum;
}

/** `script` writes the bytes that `$d` encodes. */
export interface Decoder {
  script: string;
  /** Encodes as many of `bytes` as fit in `length` characters. */
  encode(bytes: Buffer, length: number): { text: string; count: number };
}

/** `script` encodes its input as short lines. */
export interface Encoder {
  script: string;
  encoding: "base64" | "hex";
}

function hashProgram(algorithm: string): SumProgram {
  const create = (): Sum => {
    const hash = createHash(algorithm);
    return { update: (bytes) => void hash.update(bytes), digest: () => hash.digest("hex") };
  };
  return { name: `${algorithm}sum`, create };
}

/** POSIX's CRC differs from zlib's: it is not reflected, and covers the length too. */
function createCksum(): Sum {
  let [crc, length] = [0, 0];
  const add = (byte: number): void => {
    crc ^= byte << 24;
    for (let bit = 0; bit < 8; bit++) crc = (crc << 1) ^ (crc < 0 ? 0x04c11db7 : 0);
  };
  return {
    update(bytes) {
      length += bytes.length;
      for (const byte of bytes) add(byte);
    },
    digest() {
      for (; length > 0; length >>>= 8) add(length & 0xff);
      return String(~crc >>> 0);
    },
  };
}

export const SUM_PROGRAMS: SumProgram[] = [
  ...["md5", "sha256", "sha1"].map(hashProgram),
  { name: "cksum", create: createCksum },
];

export function sumOf(program: SumProgram, text: string): string {
  const sum = program.create();
  sum.update(Buffer.from(text, "latin1"));
  return sum.digest();
}

function encodeBase64(bytes: Buffer, length: number): { text: string; count: number } {
  const piece = bytes.subarray(0, (length >> 2) * 3);
  return { text: piece.toString("base64"), count: piece.length };
}

/** A format for `printf` with nothing in it that a shell, a terminal or `printf` itself would act on. */
export function encodeForPrintf(bytes: Buffer, length = Number.POSITIVE_INFINITY): { text: string; count: number } {
  let [text, count] = ["", 0];
  for (const byte of bytes) {
    const character = String.fromCharCode(byte);
    const encoded = /[\w./,:=+@]/.test(character) ? character : `\\${byte.toString(8).padStart(3, "0")}`;
    if (text.length + encoded.length > length) break;
    text += encoded;
    count++;
  }
  return { text, count };
}

export const DECODERS: Decoder[] = [
  { script: 'printf %s "$d"|base64 -d', encode: encodeBase64 },
  { script: String.raw`printf 'begin-base64 644 -\n%s\n====\n' "$d"|uudecode -o -`, encode: encodeBase64 },
  { script: 'printf "$d"', encode: encodeForPrintf },
];

export const ENCODERS: Encoder[] = [
  { script: "base64", encoding: "base64" },
  { script: "uuencode -m -|sed '1d;$d'", encoding: "base64" },
  { script: String.raw`hexdump -v -e '38/1 "%02x" "\n"'`, encoding: "hex" },
  { script: "od -An -v -tx1|tr -d ' '", encoding: "hex" },
];
