import { open, stat } from "node:fs/promises";
import { Elf } from "../../symbols/elf.ts";
import type { RttPlace } from "./server.ts";

const SYMBOL = "_SEGGER_RTT";
/** Where the Cortex-M memory map has its SRAM. A search ends early where the chip's RAM does. */
const SRAM = 0x20000000;
/** While the ELF's address has no control block, this much is searched from SRAM and from that address's region. */
const SEARCH_BYTES = 256 * 1024;
const REGION_BYTES = 64 * 1024;
const RECHECK_MS = 1000;

/** The address of the ELF's RTT control block. Undefined if it has none, or cannot be read. */
export async function rttAddressIn(elf: string | undefined): Promise<number | undefined> {
  const file = elf === undefined ? undefined : await open(elf).catch(() => undefined);
  if (!file) return undefined;
  try {
    const address = (await (await Elf.read(file)).findSymbols(new Set([SYMBOL]))).get(SYMBOL);
    return address === undefined ? undefined : Number(address);
  } catch {
    return undefined;
  } finally {
    await file.close();
  }
}

/** Where one board's RTT control block may be. */
export class RttPlaces {
  private readonly builtElf: () => Promise<string | undefined>;
  private flashed: number | undefined;
  private built: { version: string; address?: number } | undefined;
  private checkedMs = Number.NEGATIVE_INFINITY;

  constructor(builtElf: () => Promise<string | undefined>) {
    this.builtElf = builtElf;
  }

  /** From now on the chip runs this ELF, whatever is built later. */
  async flashing(elf: string | undefined): Promise<void> {
    this.flashed = await rttAddressIn(elf);
  }

  async list(): Promise<RttPlace[]> {
    // A search could only find what earlier firmware left in RAM.
    if (this.flashed !== undefined) return [{ address: this.flashed }];
    const address = await this.builtAddress();
    const regions = new Set([...(address === undefined ? [] : [address - (address % REGION_BYTES)]), SRAM]);
    const searches = [...regions].map((start) => ({ address: start, searchBytes: SEARCH_BYTES }));
    return address === undefined ? searches : [{ address }, ...searches];
  }

  private async builtAddress(): Promise<number | undefined> {
    if (performance.now() - this.checkedMs < RECHECK_MS) return this.built?.address;
    this.checkedMs = performance.now();
    const elf = await this.builtElf().catch(() => undefined);
    const file = elf === undefined ? undefined : await stat(elf).catch(() => undefined);
    const version = `${elf} ${file?.mtimeMs} ${file?.size}`;
    if (version !== this.built?.version) this.built = { version, address: await rttAddressIn(elf) };
    return this.built.address;
  }
}
