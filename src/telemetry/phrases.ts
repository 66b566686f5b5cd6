// Numbers in free wording, such as "Approx. Altitude = 12 m" or "TVOC 4 ppb". Only its recurrence tells such a line
// from a message.
import { type Reading, readingOf, UNIT } from "./readings.ts";

const MAX_LINE_CHARACTERS = 256;
/** A number that is no part of a word, a version, a time or an address. */
const NUMBER = String.raw`(?<![\p{L}\p{N}_.^/#+-]|\d[:,])([-+]?(?:0x[\da-f]+|\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)|nan)(?:\]| ?(${UNIT}))?(?![\p{L}\p{N}_/*-]|[.:,]\d)`;
const AFTER_SIGN = new RegExp(String.raw`[:=]\s{0,32}${NUMBER}`, "giu");
const ANYWHERE = new RegExp(NUMBER, "giu");
/** Words, then two or more numbers between tabs or commas: "IMU,1,2,3". */
const NAMED_ROW = /^([\p{L}_][\p{L}\p{N}_/ ]{0,31})((?:[\t,;] ?[-+]?[\d.]+){2,16})$/u;
/** A label that ends so leads to a line number. */
const SOURCE_FILE = /\.(?:[ch](?:pp)?|cc|ino|py|rs)$/;
const LINKING_WORD = /(?:^| )(?:of|in|to|at|on|and|from|for|with|after|by)$/;

const endOf = (match: RegExpExecArray | undefined): number => (match ? match.index + match[0].length : 0);

/** The groups of words between two values. The last names the value that follows. */
function clausesOf(before: string): string[] {
  return before
    .split(/[,;|\t]|\.\.\.|! /)
    .map((piece) => piece.replace(/^[^\p{L}_]+|[\s'"[(:>-]+$/gu, "").replace(/ +/g, " "))
    .filter(Boolean);
}

/** One number may have any words round it. Several must form a plain list: "sent 3 of 4" has no field named "of". */
function readingsAt(line: string, matches: RegExpExecArray[]): Reading[] {
  const readings = matches.flatMap((match, index) => {
    const [name, ...others] = clausesOf(line.slice(endOf(matches[index - 1]), match.index)).reverse();
    if (!name || SOURCE_FILE.test(name)) return [];
    if (matches.length > 1 && (others.length > 0 || LINKING_WORD.test(name))) return [];
    const reading = readingOf(name, match[1] ?? "");
    return reading ? { ...reading, unit: match[2] } : [];
  });
  return readings.length === matches.length ? readings : [];
}

/** Each number of a line, named by the words before it. Empty unless every number is accounted for. */
export function phraseReadings(line: string): Reading[] {
  if (line.length > MAX_LINE_CHARACTERS) return [];
  const [, name, row] = NAMED_ROW.exec(line) ?? [];
  const cells = row?.split(/[\t,;] ?/).slice(1);
  if (cells) return cells.flatMap((cell, index) => readingOf(`${name}.${index}`, cell) ?? []);
  const [signed, all] = [[...line.matchAll(AFTER_SIGN)], [...line.matchAll(ANYWHERE)]];
  if (signed.length === 0) return /(?<![\p{L}\d^])\d/u.test(line.replace(ANYWHERE, "")) ? [] : readingsAt(line, all);
  // Before a sign a number belongs to the name, as in "Temperature of device 1 is: 21". After the last, it has none.
  return endOf(all.at(-1)) > endOf(signed.at(-1)) ? [] : readingsAt(line, signed);
}
