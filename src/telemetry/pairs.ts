import { type Reading, readingOf } from "./readings.ts";

/**
 * Matches a name with its `:` or `=`, a quoted value, a separator, or a word. Commas between digits stay in their word.
 */
const TOKEN =
  /([\p{L}_][\p{L}\p{N}_.%°/()[\]-]{0,63}(?: \d{1,3}(?=:(?!\d\d:)))?|[\p{L}_]\w{0,31} [([][^\s)\]]{1,8}[)\]]) ?([:=]) *|"([^"]*)"|([,;|\t&])|((?:[^\s,;|&]|(?<=\d),(?=[-+]?\d))+)/gu;
const SPACED_UNIT =
  /^(?:%(?:RH)?|°[CF]?|deg[CF]?|[CFK]|[mµuk]?(?:[VAWsgmT]|Hz|Pa|bar|Ah|Wh)|hPa|rpm|ppm|ppb|lu?x|dBm?|cm|ns|m\/s[2²]?|[kM]?B|bytes|ohms?|Ω)$/iu;
const MAX_LABEL_WORDS = 3;

function listOf(name: string, text: string): Reading[] {
  const items = text.replace(/^[[(]|[\])]$/g, "").split(",");
  const readings = items.flatMap((item, index) => readingOf(`${name}.${index}`, item) ?? []);
  return readings.length === items.length ? readings : [];
}

/** Returns the numbers in `a=1 b=2` or `a:1,b:2`. A line with as many other words as pairs is prose, and gives none. */
export function pairReadings(line: string): Reading[] {
  const readings: Reading[] = [];
  let [pairs, prose] = [0, 0];
  let words: string[] = [];
  let name: string | undefined;
  let unitless: Reading | undefined;
  TOKEN.lastIndex = 0;
  for (let token = TOKEN.exec(line); token; token = TOKEN.exec(line)) {
    const [, key, sign, quoted, separator, word] = token;
    const text = quoted ?? word;
    const previous = unitless;
    unitless = undefined;
    if (key !== undefined) {
      // The plotter's labels may hold spaces.
      const label = sign === ":" && words.length < MAX_LABEL_WORDS && words.every((part) => /^\p{L}+$/u.test(part));
      name = label && words.length > 0 ? `${words.join(" ")} ${key}` : key;
      if (label) prose -= words.length;
      words = [];
    } else if (separator !== undefined || text === undefined) {
      if (separator !== "\t") name = undefined;
      words = [];
    } else if (name !== undefined) {
      const reading = readingOf(name, text);
      if (reading) readings.push(reading);
      else if (text.includes(",")) readings.push(...listOf(name, text));
      if (!reading?.unit) unitless = reading;
      name = undefined;
      pairs++;
    } else if (previous && /^\d{3}(?:[.,]\d+)?$/.test(text)) {
      // 101 325 could be one number or two.
      previous.value = Number.NaN;
    } else if (previous && SPACED_UNIT.test(text)) {
      previous.unit = text;
    } else if (!(token.index === 0 && /^[$#]?[A-Z]{2,}$/.test(text) && line.includes("="))) {
      // Any other word counts as prose, except for a leading tag such as DATA.
      words.push(text);
      prose++;
    }
  }
  return prose < pairs ? readings : [];
}
