import type { RE2JS } from "re2js";
import { largest } from "../base/largest.ts";

/** What re2js knows that every match contains: one string, all of `subs`, or any of them. Its types leave this out. */
interface Prefilter {
  type: number;
  str: string;
  subs: Prefilter[];
}

const [EXACT, ALL, ANY] = [1, 2, 3];

const shortest = (words: string[]): number => Math.min(...words.map(({ length }) => length));

function wordsOf({ type, str, subs }: Prefilter): string[] {
  if (type === EXACT) return [str];
  const choices = subs.map(wordsOf);
  if (choices.some(({ length }) => length === 0)) return [];
  if (type === ANY) return choices.flat();
  // Any one choice would do. Longer words are rarer, and quicker to search for.
  return (type === ALL && largest(choices, shortest)) || [];
}

/** Words of which every match contains at least one. Empty if none is known, as for any part that ignores case. */
export function requiredWords(regex: RE2JS): string[] {
  const prefilter: Prefilter | null = regex.re2().prefilter;
  return prefilter ? wordsOf(prefilter) : [];
}
