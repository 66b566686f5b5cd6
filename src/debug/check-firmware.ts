import { open } from "node:fs/promises";
import { EXAMPLE_LINES } from "../base/config-examples.ts";
import type { Halted } from "./debugger.ts";
import { NO_DEBUG_INFO_HINT } from "./refusals.ts";

/** The core is halted while it is compared, so a larger image is only sampled. */
const SAMPLE_BYTES = 512;
const SAMPLES = 8;

const SECTION = /(0x[\da-f]+)->(0x[\da-f]+) at (0x[\da-f]+): (\S+) (.*)/g;

interface Piece {
  address: number;
  offset: number;
  size: number;
}

/** Pieces spread evenly over what the firmware cannot change, with its first and its last. */
function samplesOf(sections: RegExpExecArray[]): Piece[] {
  const pieces = sections.flatMap(([, start, end, offset, , flags = ""]) => {
    if (!/\bLOAD READONLY\b.*HAS_CONTENTS/.test(flags)) return [];
    const size = Number(end) - Number(start);
    return Array.from({ length: Math.ceil(size / SAMPLE_BYTES) }, (_, index) => ({
      address: Number(start) + index * SAMPLE_BYTES,
      offset: Number(offset) + index * SAMPLE_BYTES,
      size: Math.min(SAMPLE_BYTES, size - index * SAMPLE_BYTES),
    }));
  });
  const picked = Array.from({ length: SAMPLES }, (_, index) =>
    Math.round((index * (pieces.length - 1)) / (SAMPLES - 1)),
  );
  return [...new Set(picked)].flatMap((index) => pieces[index] ?? []);
}

/** gdb's `compare-sections` is no use here: OpenOCD runs its checksum on the chip, over the firmware's RAM. */
async function firstDifference({ inspector }: Halted, path: string, pieces: Piece[]): Promise<number | undefined> {
  const file = await open(path);
  try {
    for (const { address, offset, size } of pieces) {
      const { buffer } = await file.read(Buffer.alloc(size), 0, size, offset);
      const held = await inspector.readBytes(address, size);
      const index = held ? buffer.findIndex((byte, at) => byte !== held[at]) : 0;
      if (index >= 0) return address + index;
    }
    return undefined;
  } finally {
    await file.close();
  }
}

/** Warns if names and lines will be missing or wrong. */
export async function checkFirmware(halted: Halted): Promise<void> {
  const { inspector, firmware, access } = halted;
  const { warnings, gdb } = inspector;
  if (!firmware) {
    warnings.add(`No ELF is known, so there are no names. Use \`flash\`, or set ${EXAMPLE_LINES.elf}.`);
    return;
  }
  const sections = [...(await gdb.console("maintenance info sections")).matchAll(SECTION)];
  const difference = access.emulated ? undefined : await firstDifference(halted, firmware.path, samplesOf(sections));
  if (difference !== undefined) {
    warnings.add(
      `The chip does not run this ELF: they differ at 0x${difference.toString(16)}. Names, lines and values may be wrong. \`flash\` makes them agree.`,
    );
  }
  const described = sections.some(([, , , , name = ""]) => /^\.(?:z?debug_info|gnu_debuglink)$/.test(name));
  if (!described) warnings.add(`The ELF has no debug information. ${NO_DEBUG_INFO_HINT}`);
}
