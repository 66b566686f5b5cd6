import { type Reading, readingOf, UNIT } from "./readings.ts";

/**
 * Matches a name with its `:` or `=`, a quoted value, a separator, or a word. Commas between digits stay in their word.
 */
const TOKEN =
  /([\p{L}_][\p{L}\p{N}_.%°/()[\]-]{0,63}(?: \d{1,3}(?=:(?!\d\d:)))?|[\p{L}_]\w{0,31} [([][^\s)\]]{1,8}[)\]]) ?([:=]) *|"([^"]*)"|([,;|\t&])|((?:[^\s,;|&]|(?<=\d),(?=[-+]?\d))+)/gu;
const SPACED_UNIT = new RegExp(String.raw` {0,8}(${UNIT})(?![^\s,;|&]| ?[:=])`, "iuy");
const ITEM = String.raw`(?:[-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?|nan|None)`;
/** A value that is a list: in brackets, or with a space after each comma, or with tabs, or of decimals with spaces. */
const LIST = new RegExp(
  String.raw`\t?(?:[[(] ?${ITEM}(?:,\s{0,8}${ITEM}){0,255},? ?[\])]|${ITEM}(?:(?:, {1,8}| ?\t ?)${ITEM}){1,255}|[-+]?\d+\.\d+(?: {1,8}[-+]?\d+\.\d+){2,255})(?![^\s,;|&]|,\d)`,
  "y",
);
const AXIS = /^(?:[xyzw]|roll|pitch|yaw)$/i;
const MAX_LABEL_WORDS = 3;

function listOf(name: string, text: string): Reading[] {
  const items = text.replace(/^[[(]|[\])]$/g, "").split(",");
  const readings = items.flatMap((item, index) => readingOf(`${name}.${index}`, item) ?? []);
  return readings.length === items.length ? readings : [];
}

/** Takes what a sticky pattern matches right after the last token. */
function takeNext(pattern: RegExp, line: string): RegExpExecArray | null {
  pattern.lastIndex = TOKEN.lastIndex;
  const match = pattern.exec(line);
  if (match) TOKEN.lastIndex = pattern.lastIndex;
  return match;
}

/**
 * Returns the numbers in `a=1 b=2` or `a:1,b:2`. A line with as many other words as pairs is prose, and gives none. The
 * words that lead a group of pairs are its readings' `source`.
 */
export function pairReadings(line: string): Reading[] {
  const readings: Reading[] = [];
  let [pairs, prose] = [0, 0];
  let words: string[] = [];
  let name: string | undefined;
  let source: string | undefined;
  /** The words before the X of "Accel X: 1, Y: 2", which name the Y too. */
  let axesOf: string | undefined;
  /** True while `name` starts with the words of `source`. */
  let isLabel = false;
  let last: Reading | undefined;
  const add = (reading: Reading): void => {
    reading.source = isLabel ? undefined : source;
    readings.push(reading);
  };
  TOKEN.lastIndex = 0;
  for (let token = TOKEN.exec(line); token; token = TOKEN.exec(line)) {
    const [, key, sign, quoted, separator, word] = token;
    const text = quoted ?? word;
    const previous = last;
    last = undefined;
    if (key !== undefined) {
      // The plotter's labels may hold spaces.
      const label = sign === ":" && words.length < MAX_LABEL_WORDS && words.every((part) => /^\p{L}+$/u.test(part));
      // A name with no value, as in "Gyro: x=1", is a heading too.
      if (name !== undefined || words.length > 0) {
        source = name ?? words.join(" ");
        axesOf = label && name === undefined && AXIS.test(key) ? source : undefined;
      }
      const lead = label && words.length > 0 ? words.join(" ") : AXIS.test(key) ? axesOf : undefined;
      name = lead ? `${lead} ${key}` : key;
      isLabel = Boolean(lead);
      if (label) prose -= words.length;
      words = [];
      const list = takeNext(LIST, line)?.[0];
      if (list === undefined) continue;
      const unit = takeNext(SPACED_UNIT, line)?.[1];
      for (const item of listOf(name, list.match(/[^\s,()[\]]+/g)?.join() ?? "")) add({ ...item, unit });
      name = undefined;
      pairs++;
    } else if (separator !== undefined || text === undefined) {
      if (separator !== "\t") name = undefined;
      words = [];
    } else if (name !== undefined) {
      last = readingOf(name, text);
      for (const reading of last ? [last] : text.includes(",") ? listOf(name, text) : []) add(reading);
      const unit = last && (!last.unit || last.unit === "%") ? takeNext(SPACED_UNIT, line)?.[1] : undefined;
      if (last && unit) last.unit = (last.unit ?? "") + unit;
      name = undefined;
      pairs++;
    } else if (previous && !previous.unit && /^\d{3}(?:[.,]\d+)?$/.test(text)) {
      // 101 325 could be one number or two.
      previous.value = Number.NaN;
    } else {
      // The same value in another unit: "21.5°C 70.7°F".
      const again = previous && readingOf("", text);
      const unit = again && (again.unit ?? takeNext(SPACED_UNIT, line)?.[1]);
      if (again && unit && unit !== previous.unit)
        add({ name: `${previous.name} (${unit})`, value: again.value, unit });
      // Any other word counts as prose, except for a leading tag such as DATA.
      else if (token.index === 0 && /^[$#]?[A-Z]{2,}$/.test(text) && line.includes("=")) source = text;
      else {
        words.push(text);
        prose++;
      }
    }
  }
  return prose < pairs ? readings : [];
}
