// The registers and stack that a RISC-V ESP32 prints, as in ESP-IDF's panic_arch.c.
import { hexAddress } from "../../journal/crash.ts";
import { MACHINE } from "../../symbols/elf.ts";

export interface Panic {
  /** The program counter, then x1 to x31. */
  registers: number[];
  /** The words from the stack pointer up. */
  stack: number[];
  /** The program counter, if the core could not fetch from it. No function began there, so the stack is the caller's. */
  wildPc?: string;
}

/** The order of both the panic and a core file. */
const REGISTERS =
  "MEPC RA SP GP TP T0 T1 T2 S0/FP S1 A0 A1 A2 A3 A4 A5 A6 A7 S2 S3 S4 S5 S6 S7 S8 S9 S10 S11 T3 T4 T5 T6".split(" ");
const SP = 2;
const INSTRUCTION_ACCESS_FAULT = 1;

const ET_CORE = 4;
const PT_LOAD = 1;
const PT_NOTE = 4;
const NT_PRSTATUS = 1;
const HEADER_BYTES = 52;
const SEGMENT_HEADER_BYTES = 32;
/** Linux's `elf_prstatus` for 32-bit RISC-V, which gdb also expects of bare-metal cores. */
const STATUS = { bytes: 204, threadAt: 24, registersAt: 72 };

/** Undefined unless every register is there. The stack ends at the first row that is missing or damaged. */
export function parsePanic(text: string): Panic | undefined {
  // A chip with two cores prints the failing one first.
  const [, own = ""] = `\n${text}`.split(/\n(?=MEPC *:)/, 2);
  const printed = new Map<string, number>();
  for (const [, name = "", value] of own.matchAll(/\b([A-Z][A-Z\d/]{1,7}) *: (0x[\da-f]{8})\b/g))
    if (!printed.has(name)) printed.set(name, Number(value));
  const registers = REGISTERS.flatMap((name) => printed.get(name) ?? []);
  if (registers.length < REGISTERS.length) return undefined;
  const stack: number[] = [];
  for (const [, address, row = ""] of own.matchAll(/^([\da-f]{8}):((?: 0x[\da-f]{8}){8}) *$/gm)) {
    if (Number(`0x${address}`) === (registers[SP] ?? 0) + 4 * stack.length)
      stack.push(...row.trim().split(" ").map(Number));
  }
  const pc = hexAddress(registers[0] ?? 0);
  return { registers, stack, wildPc: printed.get("MCAUSE") === INSTRUCTION_ACCESS_FAULT ? pc : undefined };
}

function pack(bytes: 2 | 4, ...values: number[]): Buffer {
  const packed = Buffer.alloc(bytes * values.length);
  for (const [index, value] of values.entries()) packed.writeUIntLE(value, bytes * index, bytes);
  return packed;
}

/** An ELF core file with the panic's registers and stack. */
export function coreOf({ registers, stack, wildPc }: Panic): Buffer {
  const status = Buffer.alloc(STATUS.bytes);
  status.writeUInt32LE(1, STATUS.threadAt);
  pack(4, ...registers).copy(status, STATUS.registersAt);
  // gdb goes on to the caller from address 0, but from no other address that has no code.
  if (wildPc) status.writeUInt32LE(0, STATUS.registersAt);
  const note = Buffer.concat([pack(4, 5, status.length, NT_PRSTATUS), Buffer.from("CORE\0\0\0\0"), status]);
  const memory = pack(4, ...stack);
  const noteAt = HEADER_BYTES + 2 * SEGMENT_HEADER_BYTES;
  const address = registers[SP] ?? 0;
  return Buffer.concat([
    Buffer.from("\x7fELF\x01\x01\x01".padEnd(16, "\0"), "latin1"),
    pack(2, ET_CORE, MACHINE.riscv),
    pack(4, 1, 0, HEADER_BYTES, 0, 0),
    pack(2, HEADER_BYTES, SEGMENT_HEADER_BYTES, 2, 0, 0, 0),
    pack(4, PT_NOTE, noteAt, 0, 0, note.length, 0, 0, 4),
    pack(4, PT_LOAD, noteAt + note.length, address, address, memory.length, memory.length, 6, 4),
    note,
    memory,
  ]);
}
