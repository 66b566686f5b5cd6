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

/** Words that markers share with ordinary logs. Each time the search meets a part of one, it must stop and compare. */
const LOG_WORDS =
  " error: error, errors stack default hardware memory usage kernel failed watchdog boot: bootloader version called value" +
  " task bus file: handler register heap: reset address unable to the for was at not download mode waiting ";

/** Where the seven characters start that a log is least likely to have, judged by its words and then by its letters. */
function rarestPart(marker: string): number {
  const rarity = Array.from({ length: marker.length - MIN_MARKER_CHARS + 1 }, (_, start) => {
    const part = marker.slice(start, start + MIN_MARKER_CHARS);
    const common = [0, 1, 2, 3].filter((place) => LOG_WORDS.includes(part.slice(place, place + 4)));
    return part.replace(/[ etaoinsr]/g, "").length - MIN_MARKER_CHARS * common.length;
  });
  return rarity.indexOf(Math.max(...rarity));
}

/** Finds any of many literals in one pass, whatever their letter case. */
export class MarkerSearch {
  /** 1 at the hash of each word in `#candidates`. */
  readonly #hashes = new Uint8Array(0x10000);
  readonly #candidates = new Map<number, Candidate[]>();

  constructor(markers: string[]) {
    for (const marker of new Set(markers.map((text) => text.toLowerCase()))) {
      if (marker.length < MIN_MARKER_CHARS) throw new Error(`The marker "${marker}" is too short`);
      const first = rarestPart(marker);
      for (let place = first; place < first + 4; place++) {
        const word = (encode(marker.slice(place))[1][0] ?? 0) | FOLD;
        const candidates = [...(this.#candidates.get(word) ?? []), { marker, place }];
        this.#hashes[hashOf(word)] = 1;
        this.#candidates.set(word, candidates);
      }
    }
  }

  /**
   * Returns a function that finds the first marker at or after an index of `text`, or one that overlaps it, or -1.
   * It is valid until the next call.
   */
  in(text: string): (from: number) => number {
    const [bytes, words] = encode(text);
    return (from) => this.#find(bytes, words, from, text.length);
  }

  #find(bytes: Buffer, words: Int32Array, from: number, length: number): number {
    const end = length >> 2;
    for (let word = (from + 3) >> 2; word < end; word++) {
      word = skipUnknown(this.#hashes, words, word, end);
      const candidates = word < end ? this.#candidates.get((words[word] ?? 0) | FOLD) : undefined;
      if (!candidates) continue;
      for (const { marker, place } of candidates) {
        const start = 4 * word - place;
        if (start >= from && start + marker.length <= length && hasMarkerAt(bytes, start, marker)) return start;
      }
    }
    return -1;
  }
}

/** The index of the next word whose hash is known, or `end`. Nearly all time is spent here, so it takes four at once. */
function skipUnknown(hashes: Uint8Array, words: Int32Array, from: number, end: number): number {
  const known = (index: number): number => hashes[hashOf(words[index] as number)] as number;
  let word = from;
  while (word + 4 <= end && (known(word) | known(word + 1) | known(word + 2) | known(word + 3)) === 0) word += 4;
  while (word < end && known(word) === 0) word++;
  return word;
}

function hasMarkerAt(bytes: Buffer, start: number, marker: string): boolean {
  for (let index = marker.length - 1; index >= 0; index--) {
    const byte = bytes[start + index] ?? 0;
    if ((byte >= 0x41 && byte <= 0x5a ? byte | 0x20 : byte) !== marker.charCodeAt(index)) return false;
  }
  return true;
}

/** Adds literals of any length to a search whose `from` only grows. Each is looked for again only once it is passed. */
export function withLiterals(search: (from: number) => number, text: string, literals: string[]): typeof search {
  const searches = [search, ...literals.map((literal) => (from: number) => text.indexOf(literal, from))];
  const hits: number[] = [];
  return (from) => {
    for (const [index, find] of searches.entries()) {
      const known = hits[index];
      if (known === undefined || (known >= 0 && known < from)) hits[index] = find(from);
    }
    const found = hits.filter((hit) => hit >= 0);
    return found.length > 0 ? Math.min(...found) : -1;
  };
}
