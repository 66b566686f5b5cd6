import { readFile, stat } from "node:fs/promises";
import { BenchError, codeOf, messageOf } from "../../base/errors.ts";
import { GdbError } from "../../board/gdb/session.ts";
import { type Inspector, refusal } from "../inspector.ts";
import { findPlace, type Place, parseSvd } from "./device.ts";
import { invalidSvd } from "./elements.ts";
import { assign, namesIn, type RegisterBus, type Selection, select, show } from "./registers.ts";

/** The largest vendors' files have about 30 MB. @limit An SVD file. @past Its names give an error. */
const MAX_SVD_BYTES = 64 * 1024 * 1024;

/** Makes one write to a device's address. `write` does it in the plain way. */
export type DeviceWrite = (address: bigint, write: () => Promise<void>) => Promise<void>;

let lastRead: { key: string; device: Place } | undefined;

async function readSvd(path: string): Promise<Place> {
  const stats = await stat(path).catch((error: unknown) => {
    throw invalidSvd(`${path} ${codeOf(error) === "ENOENT" ? "does not exist" : messageOf(error)}`);
  });
  if (!stats.isFile() || stats.size > MAX_SVD_BYTES) throw invalidSvd(`${path} is not a file of at most 64 MiB`);
  const key = JSON.stringify([path, stats.size, stats.ctimeMs]);
  if (lastRead?.key !== key) {
    const bytes = await readFile(path);
    lastRead = { key, device: parseSvd(bytes.toString(bytes[0] === 0xff ? "utf16le" : "utf8")) };
  }
  return lastRead.device;
}

async function busOf(inspector: Inspector, deviceWrite: DeviceWrite = (_, write) => write()): Promise<RegisterBus> {
  const { gdb } = inspector;
  const bigEndian = (await gdb.console("show endian")).includes("big endian");
  const reorder = (bytes: Buffer): string => (bigEndian ? bytes : bytes.reverse()).toString("hex");
  return {
    async read(address, count) {
      const bytes = await inspector.readBytes(address, count);
      return bytes && BigInt(`0x${reorder(bytes)}`);
    },
    async write(address, count, value) {
      const bytes = reorder(Buffer.from(value.toString(16).padStart(2 * count, "0"), "hex"));
      await deviceWrite(address, async () => void (await gdb.command(`-data-write-memory-bytes ${address} ${bytes}`)));
    },
  };
}

/** The names in a chip's SVD file, for `print` and `set`. */
export class ChipRegisters {
  /** A faulty file is an error only for names that gdb does not know either. */
  private readonly device: Place | BenchError;

  private constructor(device: Place | BenchError) {
    this.device = device;
  }

  static async read(path: string): Promise<ChipRegisters> {
    return new ChipRegisters(
      await readSvd(path).catch((error: unknown) =>
        error instanceof BenchError ? error : invalidSvd(messageOf(error)),
      ),
    );
  }

  /** The address that a name may stand for, for the guard to judge a write. */
  addressOf(expression: string): bigint | undefined {
    const found = this.lookUp(expression);
    return found instanceof BenchError ? undefined : found?.selection.place.address;
  }

  /** Undefined if the expression is for gdb. */
  async print(inspector: Inspector, expression: string): Promise<string | undefined> {
    try {
      const selection = await this.select(inspector, expression);
      return selection && (await show(selection, await busOf(inspector), inspector.warnings));
    } catch (error) {
      if (!(error instanceof BenchError) || !["invalid_argument", "invalid_svd"].includes(error.code)) throw error;
      return `error: ${error.message} ${error.hint}`;
    }
  }

  /** False if the target is for gdb. */
  async set(inspector: Inspector, target: string, operation: string, deviceWrite: DeviceWrite): Promise<boolean> {
    const selection = await this.select(inspector, target);
    if (!selection) return false;
    const [, operator = "", operand = ""] = /^([^=]*)=(.*)$/.exec(operation.trim()) ?? [];
    const evaluate = async (text: string): Promise<bigint | undefined> => {
      const value = await inspector.evaluate(text).catch(refusal);
      const integer = value instanceof GdbError ? undefined : /^(?:\(.*\) )?(-?\d+|0x[\da-f]+)(?: |$)/.exec(value)?.[1];
      return integer === undefined ? undefined : BigInt(integer);
    };
    await assign(selection, { operator, operand: operand.trim() }, evaluate, await busOf(inspector, deviceWrite));
    return true;
  }

  private lookUp(expression: string): { selection: Selection; exact: boolean } | BenchError | undefined {
    const [first, ...rest] = namesIn(expression) ?? [];
    if (!first) return undefined;
    if (this.device instanceof BenchError) return this.device;
    try {
      const peripheral = findPlace(this.device, first);
      return peripheral && { selection: select(peripheral, rest), exact: peripheral.name === first };
    } catch (error) {
      if (error instanceof BenchError) return error;
      throw error;
    }
  }

  /** A C variable such as `uart0` wins over the peripheral UART0, and over a name that the file lacks. */
  private async select(inspector: Inspector, expression: string): Promise<Selection | undefined> {
    const found = this.lookUp(expression);
    if (!found) return undefined;
    if (!(found instanceof BenchError) && found.exact) return found.selection;
    const type = await inspector.gdb.console(`whatis ${expression}`).catch(refusal);
    if (!(type instanceof GdbError)) return undefined;
    if (found instanceof BenchError) throw found;
    return found.selection;
  }
}
