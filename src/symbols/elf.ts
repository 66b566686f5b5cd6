import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import type { FileHandle } from "node:fs/promises";

/** Values of e_machine. */
export const MACHINE = { arm: 40, avr: 83, xtensa: 94, aarch64: 183, riscv: 243 } as const;

const PT_LOAD = 1;
const PT_NOTE = 4;
const SHT_PROGBITS = 1;
const SHT_SYMTAB = 2;
const SHT_NOBITS = 8;
const SHF_WRITE = 1;
const SHF_ALLOC = 2;
const SHF_EXECINSTR = 4;
/** A larger table means damaged headers: a distribution's vmlinux has about 10 MB of symbols. */
const MAX_TABLE_BYTES = 256 * 1024 * 1024;

interface Section {
  /** An offset into the table of section names. */
  name: number;
  type: number;
  flags: number;
  address: bigint;
  offset: number;
  size: number;
  link: number;
}

/** Bytes of the file that a loader puts in memory. */
export interface Segment {
  /** Where they are loaded. Start-up code may copy them to `virtualAddress`. */
  address: bigint;
  virtualAddress: bigint;
  offset: number;
  size: number;
}

/** A section that takes up memory in the running program. */
export interface MemorySection {
  address: bigint;
  offset: number;
  size: number;
  /** False for code and constants. */
  variable: boolean;
}

export interface Note {
  owner: string;
  type: number;
  data: Buffer;
}

export async function sha256Of(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  return hash.digest("hex");
}

/** Reads an ELF's sections and symbols. It loads only the parts asked for, because a vmlinux can be 1 GB. */
export class Elf {
  /** e_type. */
  type = 0;
  machine = 0;
  entry = 0n;
  readonly #file: FileHandle;
  #is64 = false;
  #littleEndian = true;
  #sections: Section[] = [];
  #namesSection = 0;

  private constructor(file: FileHandle) {
    this.#file = file;
  }

  static async read(file: FileHandle): Promise<Elf> {
    const elf = new Elf(file);
    await elf.#readHeaders();
    return elf;
  }

  get is64(): boolean {
    return this.#is64;
  }

  async loadedSegments(): Promise<Segment[]> {
    return (await this.#segments(PT_LOAD)).filter(({ size }) => size > 0);
  }

  async notes(): Promise<Note[]> {
    const notes: Note[] = [];
    const padded = (length: number): number => Math.ceil(length / 4) * 4;
    for (const { offset, size } of await this.#segments(PT_NOTE)) {
      const bytes = await this.bytesAt(offset, size);
      for (let at = 0; at + 12 <= size; ) {
        const start = at + 12 + padded(this.#uint(bytes, at, 4));
        const length = this.#uint(bytes, at + 4, 4);
        const [owner = ""] = bytes.toString("latin1", at + 12, start).split("\0");
        notes.push({ owner, type: this.#uint(bytes, at + 8, 4), data: bytes.subarray(start, start + length) });
        at = start + padded(length);
      }
    }
    return notes;
  }

  async memorySections(): Promise<MemorySection[]> {
    const table = this.#sections[this.#namesSection];
    const names = table ? await this.bytesAt(table.offset, table.size) : Buffer.alloc(0);
    return this.#sections
      .filter(({ flags, size }) => flags & SHF_ALLOC && size > 0)
      .map(({ name, type, flags, address, offset, size }) => {
        // ESP-IDF's linker scripts mark .flash.rodata as writable.
        const constant = /rodata|\.text$/.test(names.toString("latin1", name, names.indexOf(0, name)));
        return { address, offset, size, variable: type === SHT_NOBITS || (Boolean(flags & SHF_WRITE) && !constant) };
      });
  }

  hasCodeAt(address: bigint): boolean {
    return this.#codeSection(address) !== undefined;
  }

  /** Up to `length` bytes of code that end at `address`. */
  async codeBefore(address: bigint, length: number): Promise<Buffer> {
    const section = this.#codeSection(address - 1n);
    if (!section) return Buffer.alloc(0);
    const end = Number(address - section.address);
    const start = Math.max(0, end - length);
    return this.bytesAt(section.offset + start, end - start);
  }

  /** The address of each of `names`. A name that several symbols have is left out. */
  async findSymbols(names: Set<string>): Promise<Map<string, bigint>> {
    const found = new Map<string, bigint>();
    const table = this.#sections.find((section) => section.type === SHT_SYMTAB);
    const stringTable = table && this.#sections[table.link];
    if (!table || !stringTable) return found;
    const symbols = await this.bytesAt(table.offset, table.size);
    const strings = await this.bytesAt(stringTable.offset, stringTable.size);
    const ambiguous: string[] = [];
    for (let at = 0; at < symbols.length; at += this.#is64 ? 24 : 16) {
      const start = this.#uint(symbols, at, 4);
      const name = strings.toString("latin1", start, strings.indexOf(0, start));
      if (!names.has(name)) continue;
      if (found.has(name)) ambiguous.push(name);
      found.set(name, this.#word(symbols, at + (this.#is64 ? 8 : 4)));
    }
    for (const name of ambiguous) found.delete(name);
    return found;
  }

  async #segments(type: number): Promise<Segment[]> {
    const header = await this.bytesAt(0, 64);
    const word = this.#is64 ? 8 : 4;
    const entrySize = this.#uint(header, 30 + 3 * word, 2);
    const count = this.#uint(header, 32 + 3 * word, 2);
    const table = await this.bytesAt(Number(this.#word(header, 24 + word)), entrySize * count);
    return Array.from({ length: count }, (_, index) => index * entrySize)
      .filter((at) => this.#uint(table, at, 4) === type)
      .map((at) => ({
        offset: Number(this.#word(table, at + word)),
        virtualAddress: this.#word(table, at + 2 * word),
        address: this.#word(table, at + 3 * word),
        size: Number(this.#word(table, at + 4 * word)),
      }));
  }

  async #readHeaders(): Promise<void> {
    const header = await this.bytesAt(0, 64);
    if (header.toString("latin1", 0, 4) !== "\x7fELF") throw new Error("it is not an ELF file");
    this.#is64 = header[4] === 2;
    this.#littleEndian = header[5] === 1;
    this.type = this.#uint(header, 16, 2);
    this.machine = this.#uint(header, 18, 2);
    this.entry = this.#word(header, 24);
    const word = this.#is64 ? 8 : 4;
    const entrySize = this.#uint(header, 34 + 3 * word, 2);
    const count = this.#uint(header, 36 + 3 * word, 2);
    const table = await this.bytesAt(Number(this.#word(header, 24 + 2 * word)), entrySize * count);
    this.#namesSection = this.#uint(header, 38 + 3 * word, 2);
    this.#sections = Array.from({ length: count }, (_, index) => {
      const at = index * entrySize;
      return {
        name: this.#uint(table, at, 4),
        type: this.#uint(table, at + 4, 4),
        flags: Number(this.#word(table, at + 8) & 0xffn),
        address: this.#word(table, at + 8 + word),
        offset: Number(this.#word(table, at + 8 + 2 * word)),
        size: Number(this.#word(table, at + 8 + 3 * word)),
        link: this.#uint(table, at + 8 + 4 * word, 4),
      };
    });
  }

  #codeSection(target: bigint): Section | undefined {
    return this.#sections.find(
      ({ type, flags, address, size }) =>
        type === SHT_PROGBITS && flags & SHF_EXECINSTR && target >= address && target < address + BigInt(size),
    );
  }

  async bytesAt(position: number, length: number): Promise<Buffer> {
    if (length > MAX_TABLE_BYTES || !Number.isSafeInteger(position)) throw new Error("its headers are damaged");
    const { buffer, bytesRead } = await this.#file.read(Buffer.alloc(length), 0, length, position);
    if (bytesRead < length) throw new Error("it is cut short, or not an ELF file");
    return buffer;
  }

  #uint(bytes: Buffer, at: number, length: number): number {
    return this.#littleEndian ? bytes.readUIntLE(at, length) : bytes.readUIntBE(at, length);
  }

  #word(bytes: Buffer, at: number): bigint {
    if (!this.#is64) return BigInt(this.#uint(bytes, at, 4));
    return this.#littleEndian ? bytes.readBigUInt64LE(at) : bytes.readBigUInt64BE(at);
  }
}
