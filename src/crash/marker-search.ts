/** The search reads the text in aligned words of four characters. A marker of this length always covers a whole one. */
const MIN_MARKER_CHARS = 7;
/** Setting this bit in each byte makes capitals lower case. */
const FOLD = 0x20202020;

/** A reused buffer: allocating one for each chunk would take as long as searching it. */
const scratch = Buffer.allocUnsafeSlow(64 * 1024);
const scratchWords = new Int32Array(scratch.buffer);

/** Each character's low byte, valid until the next call. Words are several times as fast to read as a sliced string. */
function encode(text: string): [Buffer, Int32Array] {
  const bytes = text.length > scratch.length ? Buffer.allocUnsafeSlow(text.length) : scratch;
  bytes.write(text, "latin1");
  return [bytes, bytes === scratch ? scratchWords : new Int32Array(bytes.buffer, 0, text.length >> 2)];
}

const hashOf = (word: number): number => Math.imul(word | FOLD, 0x9e3779b1) >>> 16;

interface Candidate {
  /** In lower case. */
  marker: string;
  /** The index in the marker of the word that was seen. */
  place: number;
}

/** Finds any of many literals in one pass, whatever their letter case. */
export class MarkerSearch {
  /** For each word's hash, its index in `#candidates`, or 0. */
  readonly #table = new Uint16Array(0x10000);
  readonly #candidates: Candidate[][] = [[]];

  constructor(markers: string[]) {
    for (const marker of new Set(markers.map((text) => text.toLowerCase()))) {
      if (marker.length < MIN_MARKER_CHARS) throw new Error(`The marker "${marker}" is too short`);
      for (let place = 0; place < 4; place++) {
        const hash = hashOf(encode(marker.slice(place))[1][0] ?? 0);
        this.#table[hash] ||= this.#candidates.push([]) - 1;
        const candidates = this.#candidates[this.#table[hash]];
        candidates?.push({ marker, place });
        candidates?.sort((a, b) => b.place - a.place);
      }
    }
  }

  /**
   * Returns a function that finds the first marker at or after an index of `text`, or -1. It is valid until the next
   * call.
   */
  in(text: string): (from: number) => number {
    const [bytes, words] = encode(text);
    return (from) => this.#find(bytes, words, from, text.length);
  }

  #find(bytes: Buffer, words: Int32Array, from: number, length: number): number {
    const table = this.#table;
    for (let word = (from + 3) >> 2, end = length >> 2; word < end; word++) {
      const entry = table[hashOf(words[word] ?? 0)] ?? 0;
      if (entry === 0) continue;
      for (const { marker, place } of this.#candidates[entry] ?? []) {
        const start = 4 * word - place;
        if (start >= from && start + marker.length <= length && hasMarkerAt(bytes, start, marker)) return start;
      }
    }
    return -1;
  }
}

function hasMarkerAt(bytes: Buffer, start: number, marker: string): boolean {
  for (let index = marker.length - 1; index >= 0; index--) {
    const byte = bytes[start + index] ?? 0;
    if ((byte >= 0x41 && byte <= 0x5a ? byte | 0x20 : byte) !== marker.charCodeAt(index)) return false;
  }
  return true;
}
