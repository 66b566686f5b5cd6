// ESP-IDF's core dump: a header, an ELF core file and a checksum. The layout is that of esp-coredump's loader.py.
import { createHash } from "node:crypto";
import { crc32 } from "node:zlib";
import { BenchError, unsupported } from "../../base/errors.ts";
import type { Note } from "../../symbols/elf.ts";
import { CORE_DUMP_END, CORE_DUMP_START } from "../../text/core-dump.ts";

/** What ESP-IDF's own notes in the core file say. */
export interface EspFacts {
  /** The first digits of the firmware's ELF's SHA-256. */
  hash?: string;
  /** The name in an Xtensa toolchain's prefix. */
  xtensaChip?: string;
  /** The address of the crashed task's control block, which is also its thread's number. */
  crashedTask?: number;
  reason?: string;
}

/** By the low half of the header's version. */
const FORMATS: Record<number, { headerBytes: number; checksum: "crc32" | "sha256" }> = {
  256: { headerBytes: 20, checksum: "crc32" },
  257: { headerBytes: 20, checksum: "sha256" },
  258: { headerBytes: 24, checksum: "crc32" },
  259: { headerBytes: 24, checksum: "sha256" },
  260: { headerBytes: 12, checksum: "sha256" },
};
const BINARY_FORMATS = [1, 2, 3];
/** By the high half of the version. */
const XTENSA_CHIPS: Record<number, string> = { 0: "esp32", 2: "esp32s2", 9: "esp32s3" };
const NOTE = { info: 8266, extraInfo: 677, panicDetails: 679 };

export function invalidCore(problem: string, hint: string): BenchError {
  return new BenchError("invalid_core", `The core dump cannot be read: ${problem}.`, hint);
}

const versionOf = (image: Buffer): number => (image.length >= 8 ? image.readUInt16LE(4) : 0);
const isImage = (bytes: Buffer): boolean => versionOf(bytes) in FORMATS || BINARY_FORMATS.includes(versionOf(bytes));

/** The last dump in a log, or all of a text with no markers. Each line is base64 by itself, with its own padding. */
function decodeLines(text: string): Buffer {
  const [body = ""] = text.slice(Math.max(0, text.lastIndexOf(CORE_DUMP_START))).split(CORE_DUMP_END, 1);
  const lines = body.split(/[\r\n]/).map((line) => line.trim());
  const encoded = lines.filter((line) => /^[A-Za-z0-9+/]+={0,2}$/.test(line));
  return Buffer.concat(encoded.map((line) => Buffer.from(line, "base64")));
}

/** The ELF core file inside a dump, whether raw as in its flash partition, in base64, or within a log. */
export function unpackEspCore(bytes: Buffer): Buffer {
  // PowerShell saves a redirected log as UTF-16.
  const image = isImage(bytes) ? bytes : decodeLines(bytes.toString(bytes[0] === 0xff ? "utf16le" : "utf8"));
  if (!isImage(image))
    throw invalidCore(
      "it is neither an ELF core file nor ESP-IDF's",
      "Give gcore's file, or ESP-IDF's dump, raw or in base64.",
    );
  const format = FORMATS[versionOf(image)];
  if (!format)
    throw unsupported("This core dump is in ESP-IDF's binary format.", "Set CONFIG_ESP_COREDUMP_DATA_FORMAT_ELF.");
  const length = image.readUInt32LE(0);
  const again = "Bytes were lost or changed on the way. Capture it again.";
  if (image.length < length) throw invalidCore(`it has ${image.length} of its ${length} bytes`, again);
  const end = length - (format.checksum === "crc32" ? 4 : 32);
  const covered = image.subarray(0, end);
  const intact =
    end > format.headerBytes &&
    (format.checksum === "crc32"
      ? crc32(covered) === image.readUInt32LE(end)
      : createHash("sha256").update(covered).digest().equals(image.subarray(end, length)));
  if (!intact) throw invalidCore("its checksum is wrong", again);
  return covered.subarray(format.headerBytes);
}

export function espFacts(notes: Note[]): EspFacts {
  const dataOf = (type: number): Buffer | undefined =>
    notes.find((note) => note.type === type && note.owner !== "CORE" && note.data.length >= 4)?.data;
  const info = dataOf(NOTE.info);
  return {
    hash: info && /^(?!0+\b)[\da-f]{4,64}/.exec(info.toString("latin1", 4))?.[0],
    xtensaChip: info && XTENSA_CHIPS[info.readUInt16LE(2)],
    crashedTask: dataOf(NOTE.extraInfo)?.readUInt32LE(0),
    reason: dataOf(NOTE.panicDetails)?.toString("utf8", 0, 300).split("\0")[0]?.trim(),
  };
}
