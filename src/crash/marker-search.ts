/** The shortest marker allowed. */
const WINDOW = 8;
/** The search reads three characters at every STEP, so any WINDOW of the text holds one whole triple. */
const STEP = WINDOW - 2;

/** A reused buffer: allocating one for each chunk would take as long as searching it. */
const scratch = Buffer.allocUnsafeSlow(64 * 1024);

/**
 * Returns each character's low byte, valid until the next call. A buffer is several times as fast to read as a sliced
 * string.
 */
function bytesOf(text: string): Buffer {
  return text.length > scratch.length
    ? Buffer.from(text, "latin1")
    : scratch.subarray(0, scratch.write(text, "latin1"));
}

function tripleAt(bytes: Buffer, index: number): number {
  return (((bytes[index] ?? 0) << 10) ^ ((bytes[index + 1] ?? 0) << 5) ^ (bytes[index + 2] ?? 0)) & 0xffff;
}

/** Finds any of many literals in one pass, while skipping half of the text. */
export class MarkerSearch {
  /** For each triple's hash, a bit for each index at which some marker has that triple. */
  readonly #places = new Uint8Array(0x10000);
  readonly #byFirstTriple = new Map<number, string[]>();

  constructor(markers: string[]) {
    for (const marker of new Set(markers)) {
      if (marker.length < WINDOW) throw new Error(`The marker "${marker}" is shorter than ${WINDOW} characters`);
      const bytes = bytesOf(marker);
      for (let place = 0; place < STEP; place++) {
        const triple = tripleAt(bytes, place);
        this.#places[triple] = (this.#places[triple] ?? 0) | (1 << place);
      }
      const first = tripleAt(bytes, 0);
      this.#byFirstTriple.set(first, [...(this.#byFirstTriple.get(first) ?? []), marker]);
    }
  }

  /**
   * Returns a function that finds the first marker at or after an index of `text`, or -1. It is valid until the next
   * call.
   */
  in(text: string): (from: number) => number {
    const bytes = bytesOf(text);
    return (from) => this.#find(text, bytes, from);
  }

  #find(text: string, bytes: Buffer, from: number): number {
    const places = this.#places;
    const end = bytes.length - 2;
    for (let probe = from + STEP - 1; probe < end; probe += STEP) {
      let candidates = places[tripleAt(bytes, probe)] ?? 0;
      while (candidates !== 0) {
        const place = 31 - Math.clz32(candidates);
        candidates ^= 1 << place;
        const start = probe - place;
        const first = tripleAt(bytes, start);
        if (((places[first] ?? 0) & 1) === 0) continue;
        if (this.#byFirstTriple.get(first)?.some((marker) => text.startsWith(marker, start))) return start;
      }
    }
    return -1;
  }
}
