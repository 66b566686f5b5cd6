import { StringDecoder } from "node:string_decoder";

const MIN_BYTES = 16;
/** Only the newest bytes are judged. */
const SAMPLE_BYTES = 4096;
/**
 * The shortest run that counts as text. Noise seldom has this many printable characters with a space or line end among
 * them.
 */
const MIN_RUN = 6;
/** The shortest run with no space or line end that counts as text, such as a row of hex. */
const MIN_UNBROKEN_RUN = 32;
/** A clean ending this long means that the noise came from a boot ROM, which has its own baud rate. */
const CLEAN_TAIL = 20;
const MIN_TEXT_SCORE = 0.5;

/** Bytes that are not UTF-8, and controls other than BEL, BS, TAB, LF, CR and ESC. */
const NOISE = /[\x00-\x06\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f-\x9f\ufffd]/;

function cleanRuns(bytes: Uint8Array): string[] {
  return new StringDecoder().write(bytes.subarray(-SAMPLE_BYTES)).split(NOISE);
}

/** The share of the characters that read as text, from 0 to 1. Undefined when there are too few to tell. */
export function textScore(bytes: Uint8Array): number | undefined {
  if (bytes.length < MIN_BYTES) return undefined;
  const runs = cleanRuns(bytes);
  if (runs.length === 1) return 1;
  let text = 0;
  let all = runs.length - 1;
  for (const run of runs) {
    all += run.length;
    if (run.length >= (/[ \n]/.test(run) ? MIN_RUN : MIN_UNBROKEN_RUN)) text += run.length;
  }
  return text / all;
}

/** Only good enough for a hint, since a binary protocol at the right baud rate looks the same. */
export function looksLikeWrongBaud(bytes: Uint8Array): boolean {
  if ((textScore(bytes) ?? 1) >= MIN_TEXT_SCORE) return false;
  const tail = cleanRuns(bytes).at(-1) ?? "";
  return tail.length < CLEAN_TAIL && !/[ -~]{5}\r?\n/.test(tail);
}
