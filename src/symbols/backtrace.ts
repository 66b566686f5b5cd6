import type { Crash, Frame } from "../journal/crash.ts";
import type { SourceLocation } from "./addr2line.ts";
import { type Elf, MACHINE } from "./elf.ts";

/** One call in a backtrace. @shared Stack frame */
export interface ResolvedFrame extends Omit<Frame, "role"> {
  /** Not a certain caller: it may be left over from a call that had already returned. */
  guess?: true;
  /** How many calls in a row this frame stands for. */
  repeats?: number;
}

export interface Lookup {
  frame: Frame;
  /** The instruction to ask addr2line about, when the ELF has it. */
  target?: bigint;
  guess?: true;
}

/** @limit Guessed frames. @past Left out. */
const MAX_GUESSES = 8;

export function asPrinted({ role: _role, ...frame }: Frame): ResolvedFrame {
  return frame;
}

/** The addresses of the symbols in Linux's `symbol+0xoffset` frames, which are right wherever the kernel was loaded. */
async function kernelSymbols(frames: Frame[], elf: Elf): Promise<Map<string, bigint>> {
  const names = frames.flatMap((frame) => (frame.function && frame.offset ? [frame.function] : []));
  if (names.length === 0) return new Map();
  const symbols = await elf.findSymbols(new Set([...names, "linux_banner"]));
  return symbols.has("linux_banner") ? symbols : new Map();
}

function targetOf(frame: Frame, symbols: Map<string, bigint>, elf: Elf): bigint | undefined {
  const symbol = frame.module ? undefined : symbols.get(frame.function ?? "");
  const base = frame.address ? BigInt(frame.address) : symbol;
  if (base === undefined) return undefined;
  // On Arm the lowest bit only marks Thumb code.
  const address = (elf.machine === MACHINE.arm ? base & ~1n : base) + BigInt(frame.offset ?? 0);
  const target = frame.role ? address - 1n : address;
  return elf.hasCodeAt(target) ? target : undefined;
}

/** The addresses to look up: the dump's own frames, then the words of its stack that follow a call instruction. */
export async function planLookups(crash: Crash, elf: Elf): Promise<Lookup[]> {
  const symbols = await kernelSymbols(crash.frames, elf);
  const lookups: Lookup[] = crash.frames.map((frame) => ({ frame, target: targetOf(frame, symbols, elf) }));
  for (const address of new Set(crash.stack_words)) {
    if (lookups.length === crash.frames.length + MAX_GUESSES) break;
    if (crash.frames.some((frame) => frame.address === address) || !(await followsCall(elf, BigInt(address)))) continue;
    lookups.push({ frame: { address }, target: targetOf({ address, role: "return" }, symbols, elf), guess: true });
  }
  return lookups;
}

export function assemble(lookups: Lookup[], locationsAt: Map<bigint | undefined, SourceLocation[]>): ResolvedFrame[] {
  const backtrace: ResolvedFrame[] = [];
  for (const { frame, target, guess } of lookups) {
    const locations = locationsAt.get(target) ?? [];
    const outermost = locations.at(-1);
    if (!outermost) {
      if (!guess) backtrace.push(asPrinted(frame));
      continue;
    }
    // A function that has made a call of its own leaves the link register pointing into itself.
    if (frame.role === "link" && outermost.function === backtrace.at(-1)?.function) continue;
    for (const location of locations) {
      const whole = location === outermost ? asPrinted(frame) : { inlined: true as const };
      backtrace.push({ ...location, ...whole, ...(guess && { guess }) });
    }
  }
  return backtrace;
}

function endsInRiscvCall(code: Buffer): boolean {
  if (code.length < 4) return false;
  // jal or jalr with rd = ra; then the compressed c.jal, and c.jalr with a register.
  const opcodeAndRd = code.readUInt16LE(0) & 0xfff;
  if (opcodeAndRd === 0x0ef || opcodeAndRd === 0x0e7) return true;
  const compressed = code.readUInt16LE(2);
  return (compressed & 0xe003) === 0x2001 || ((compressed & 0xf07f) === 0x9002 && compressed !== 0x9002);
}

/** True for jal, jalr and their compressed forms with any link register, so also for a tail call. */
export function endsInRiscvJump(code: Buffer): boolean {
  if (code.length < 4) return false;
  const compressed = code.readUInt16LE(2);
  return (code.readUInt8(0) & 0x77) === 0x67 || (compressed & 0x6003) === 0x2001 || (compressed & 0xe07f) === 0x8002;
}

/** Looks for call0 and callx0 only, because the ESP8266 has no register windows. */
function endsInXtensaCall(code: Buffer): boolean {
  if (code.length < 3) return false;
  const instruction = code.readUIntLE(code.length - 3, 3);
  return (instruction & 0x3f) === 0x05 || (instruction & 0xfff0ff) === 0x0000c0;
}

/** True if the last four bytes end in a Thumb BLX with a register, or are a BL. */
export function endsInThumbCall(code: Buffer): boolean {
  if (code.length < 4) return false;
  const [first, second] = [code.readUInt16LE(0), code.readUInt16LE(2)];
  return (second & 0xff87) === 0x4780 || ((first & 0xf800) === 0xf000 && (second & 0xd000) === 0xd000);
}

/** Tells a return address from the pointers to functions and constants that also lie on a stack. */
async function followsCall(elf: Elf, address: bigint): Promise<boolean> {
  if (elf.machine === MACHINE.arm) return address % 2n === 1n && endsInThumbCall(await elf.codeBefore(address - 1n, 4));
  const code = await elf.codeBefore(address, 4);
  if (elf.machine === MACHINE.riscv) return endsInRiscvCall(code);
  return elf.machine === MACHINE.xtensa && endsInXtensaCall(code);
}
