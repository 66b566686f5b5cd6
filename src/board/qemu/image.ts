import { EXAMPLE_LINES } from "../../base/config-examples.ts";
// Checks that a paused QEMU holds an ELF and can start it. QEMU silently drops data for addresses that have no memory.

import { open } from "node:fs/promises";
import { BenchError, messageOf } from "../../base/errors.ts";
import { hexAddress } from "../../journal/crash.ts";
import { Elf, MACHINE, type Segment } from "../../symbols/elf.ts";
import type { Qmp } from "./qmp.ts";

/** As in the names of QEMU's programs. */
export type Architecture = "arm" | "aarch64" | "riscv32" | "riscv64";

const OTHER_MACHINES: Record<number, string> = { 3: "x86", 62: "x86-64", 83: "AVR", [MACHINE.xtensa]: "Xtensa" };
const LISTED_REGIONS = 6;

export interface Image {
  /** The ELF's path in the project, for messages. */
  name: string;
  /** A copy that the next build cannot change. */
  path: string;
  /** Undefined unless it is Arm or RISC-V. */
  architecture: Architecture | undefined;
  processor: string;
  entry: bigint;
  /** Bytes that must be in memory once it is loaded: the first of its code, and the last of each segment. */
  samples: { address: bigint; byte: number; segment: Segment }[];
  segments: Segment[];
}

function architectureOf({ machine, is64 }: Elf): Architecture | undefined {
  if (machine === MACHINE.riscv) return is64 ? "riscv64" : "riscv32";
  return machine === MACHINE.arm ? "arm" : machine === MACHINE.aarch64 ? "aarch64" : undefined;
}

export async function readImage(path: string, name: string): Promise<Image> {
  const file = await open(path);
  try {
    const elf = await Elf.read(file);
    const { entry } = elf;
    const segments = await elf.loadedSegments();
    if (segments.length === 0) throw new Error("it has nothing to load, so it may not be linked");
    const samples = segments.flatMap((segment) => {
      const toEntry = Number(entry - segment.virtualAddress);
      // A segment's first byte is not sampled: the linker may put the ELF's header there, below all memory.
      return [...(toEntry >= 0 && toEntry < segment.size ? [toEntry] : []), segment.size - 1].map(async (at) => ({
        segment,
        address: segment.address + BigInt(at),
        byte: (await elf.bytesAt(segment.offset + at, 1)).readUInt8(),
      }));
    });
    const architecture = architectureOf(elf);
    const processor = architecture ?? OTHER_MACHINES[elf.machine] ?? `ELF machine ${elf.machine}`;
    return { name, path, architecture, processor, entry, segments, samples: await Promise.all(samples) };
  } catch (error) {
    const hint = `Build again, or set ${EXAMPLE_LINES.elf}.`;
    throw new BenchError("invalid_image", `QEMU cannot run ${name}: ${messageOf(error)}.`, hint);
  } finally {
    await file.close();
  }
}

/** The RAM and flash that the first core sees. Those behind TrustZone's controllers are not listed. */
async function memoryMap(qmp: Qmp): Promise<string> {
  const view =
    (await qmp.monitor("info mtree -f")).split("FlatView").find((text) => text.includes('"cpu-memory-0"')) ?? "";
  if (/\btz-mpc/.test(view)) return "";
  const regions = [...view.matchAll(/([\da-f]{16})-([\da-f]{16}) \(prio -?\d+, r[ao]md?\)/g)].map(([, first, last]) => {
    const kibibytes = (BigInt(`0x${last}`) - BigInt(`0x${first}`) + 1n) / 1024n;
    return `${hexAddress(BigInt(`0x${first}`))} (${kibibytes > 4096n ? `${kibibytes / 1024n} MiB` : `${kibibytes} KiB`})`;
  });
  return regions.length > 0 ? ` Its memory is at ${regions.slice(0, LISTED_REGIONS).join(", ")}.` : "";
}

/** Undefined where there is no memory. */
async function byteAt(qmp: Qmp, address: bigint): Promise<number | undefined> {
  const digits = /: 0x([\da-f]{2})\b/.exec(await qmp.monitor(`x /1xb ${hexAddress(address)}`))?.[1];
  return digits === undefined ? undefined : Number.parseInt(digits, 16);
}

/** Throws unless the machine, paused at reset, holds the image and would start it. Returns warnings. */
export async function checkLoaded(qmp: Qmp, { name, samples, segments }: Image, machine: string): Promise<string[]> {
  const misfit = async (problem: string): Promise<BenchError> =>
    new BenchError(
      "invalid_image",
      `${name} ${problem}.${await memoryMap(qmp)}`,
      `Link it for ${machine}, or name the machine that it is built for.`,
    );
  for (const { address, byte, segment } of samples) {
    if ((await byteAt(qmp, address)) === byte) continue;
    throw await misfit(
      `loads ${segment.size} bytes at ${hexAddress(segment.address)}, where ${machine} has no memory for them`,
    );
  }
  // Only a Cortex-M has an XPSR. It has taken its stack and first instruction from the vector table by now.
  const [, sp, pc] = /R13=([\da-f]{8}).*R15=([\da-f]{8})\s+XPSR=/.exec(await qmp.monitor("info registers")) ?? [];
  if (sp === undefined) return [];
  if (BigInt(`0x${pc}`) === 0n) {
    const start = hexAddress(segments[0]?.address ?? 0n);
    throw await misfit(`has no vector table where ${machine} boots: it is linked at ${start}`);
  }
  const stack = BigInt(`0x${sp}`);
  if (stack === 0n || (await byteAt(qmp, stack - 1n)) !== undefined) return [];
  return [
    `The initial stack pointer, ${hexAddress(stack)}, is outside the memory of ${machine}.${await memoryMap(qmp)}`,
  ];
}
