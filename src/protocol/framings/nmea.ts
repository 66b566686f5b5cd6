import { invalidArgument } from "../../base/errors.ts";
import { xorOf } from "../checksums.ts";
import type { FramingSpec } from "../framing-spec.ts";
import { type Framing, NOISE, type ScanResult, type SkipReason, sentenceScanner } from "./framing.ts";
import { hexByteAt, maxLengthOf, refuseOverlong } from "./trailer.ts";

/**
 * The standard allows 82 characters, but receivers' own sentences, such as satellite lists, run far longer.
 * @limit An NMEA sentence.
 * @past Skipped.
 */
const MAX_SENTENCE_BYTES = 4096;
const NOT_TEXT: SkipReason = { kind: "malformed", reason: "sentence holds bytes that are not printable" };

function isPrintable(bytes: Buffer): boolean {
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at] as number;
    if (byte < 0x20 || byte > 0x7e) return false;
  }
  return true;
}

/** Returns undefined if the sentence has no checksum. Its leading `$` or `!` is optional. */
export function nmeaChecksumValid(sentence: Buffer): boolean | undefined {
  const star = sentence.indexOf(0x2a);
  if (star === -1) return undefined;
  const from = sentence[0] === 0x24 || sentence[0] === 0x21 ? 1 : 0;
  const to = sentence.at(-1) === 0x0d ? sentence.length - 1 : sentence.length;
  return star === to - 3 && hexByteAt(sentence, star + 1) === xorOf(sentence, from, star);
}

function readSentence(sentence: Buffer, to: number): ScanResult {
  if (sentence.length === 1) return { to, problem: NOISE };
  if (!isPrintable(sentence)) return { to, problem: NOT_TEXT };
  return { to, payload: sentence, valid: nmeaChecksumValid(sentence) };
}

function completeSentence(payload: Buffer): string {
  const [, start, body = "", given] = /^([$!]?)([^*]*)(\*.*)?$/.exec(payload.toString("latin1")) ?? [];
  if (!isPrintable(payload) || body === "" || /[$!]/.test(body)) {
    throw invalidArgument(
      "An NMEA sentence is printable ASCII, with $ or ! only at its start.",
      'Send one sentence without its line ending, such as "PMTK220,1000".',
    );
  }
  const digits = Buffer.of(xorOf(Buffer.from(body))).toString("hex");
  const suffix = `*${digits.toUpperCase()}`;
  if (given !== undefined && given.toUpperCase() !== suffix) {
    throw invalidArgument(
      `The sentence ends with ${given.slice(0, 20)}, but its checksum is ${suffix}.`,
      "Leave the checksum out, and it is added.",
    );
  }
  return `${start || "$"}${body}${suffix}`;
}

export function nmeaFraming(spec: FramingSpec): Framing {
  const maxLength = Math.min(maxLengthOf(spec), MAX_SENTENCE_BYTES);
  return {
    encode(payload) {
      const sentence = completeSentence(payload);
      refuseOverlong(sentence.length, maxLength);
      return Buffer.from(`${sentence}\r\n`);
    },
    scanner: () => sentenceScanner("$!", maxLength, readSentence),
    usesSilence: true,
  };
}
