import { readFile, stat } from "node:fs/promises";
import { BenchError, limitExceeded, messageOf } from "../../base/errors.ts";

export const FLASH_BYTES = 32 * 1024;
/**
 * A full flash takes about 90 kB as text.
 * @limit A HEX file for the virtual board, which has 32 KiB of flash.
 * @past `flash` fails, and the old firmware keeps running.
 */
const MAX_FILE_BYTES = 1024 * 1024;
const RECORD = { data: 0, end: 1, segment: 2, segmentStart: 3, linear: 4, linearStart: 5 };
/** The count, the address, the type and the checksum. */
const RECORD_OVERHEAD = 5;
const MAKE_HEX = "Give the .hex file that `avr-objcopy -O ihex -R .eeprom` makes from the ELF file.";

function invalidImage(path: string, problem: string): BenchError {
  return new BenchError("invalid_image", `${path} cannot be loaded: ${problem}.`, MAKE_HEX);
}

/** The whole flash of an ATmega328P, as an Intel HEX file fills it. */
export async function readFlashImage(path: string): Promise<Uint8Array> {
  const unreadable = (error: unknown): never => {
    const hint = "Build first, and check that `image` in benchwire.toml names the build's .hex file.";
    throw new BenchError("invalid_image", `${path} cannot be read: ${messageOf(error)}.`, hint, error);
  };
  const file = await stat(path).catch(unreadable);
  if (!file.isFile()) throw invalidImage(path, "it is not a file");
  if (file.size > MAX_FILE_BYTES) {
    throw limitExceeded(`${path} has ${file.size} bytes, and an image may have ${MAX_FILE_BYTES}.`, MAKE_HEX);
  }
  return parseIntelHex(await readFile(path, "utf8").catch(unreadable), path);
}

export function parseIntelHex(text: string, path: string): Uint8Array {
  const flash = new Uint8Array(FLASH_BYTES).fill(0xff);
  let base = 0;
  let hasData = false;
  for (const [index, padded] of text.split(/\r\n?|\n/).entries()) {
    const line = padded.trim(); // takes a BOM too
    if (line === "") continue;
    const faulty = (problem: string): BenchError => invalidImage(path, `line ${index + 1} ${problem}`);
    const record = Buffer.from(line.slice(1), "hex");
    if (!/^:[0-9a-f]+$/i.test(line)) throw faulty("is not an Intel HEX record in ASCII");
    if (line.length !== 1 + 2 * ((record[0] ?? 0) + RECORD_OVERHEAD)) throw faulty("is not as long as it says");
    if (record.reduce((sum, byte) => sum + byte) % 256 !== 0) throw faulty("has a wrong checksum");

    const type = record.readUInt8(3);
    const data = record.subarray(4, -1);
    if (type === RECORD.data) {
      const address = base + record.readUInt16BE(1);
      if (address + data.length > FLASH_BYTES) {
        throw limitExceeded(
          `${path} has data at 0x${address.toString(16)} (line ${index + 1}) that does not fit the Uno's ${FLASH_BYTES} bytes of flash.`,
          "Build for the ATmega328P, without EEPROM, fuses or a bootloader in the image.",
        );
      }
      flash.set(data, address);
      hasData ||= data.length > 0;
    } else if (type === RECORD.end) {
      if (!hasData) throw invalidImage(path, "it holds no program");
      return flash;
    } else if (type === RECORD.segment || type === RECORD.linear) {
      if (data.length !== 2) throw faulty("should hold a two-byte address");
      base = data.readUInt16BE() * (type === RECORD.segment ? 0x10 : 0x10000);
    } else if (type !== RECORD.segmentStart && type !== RECORD.linearStart) {
      throw faulty(`has the unknown record type ${type}`);
    }
  }
  throw invalidImage(path, "it has no end-of-file record, so it is empty or cut short");
}
