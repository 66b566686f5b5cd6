import { invalidArgument } from "../../base/errors.ts";
import type { DecoderOptions } from "../decoded.ts";
import type { FramingSpec } from "../framing-spec.ts";
import {
  BAD_CHECKSUM,
  type Framing,
  NOISE,
  type Scanner,
  type ScanResult,
  type SkipReason,
  type Window,
} from "./framing.ts";
import { maxLengthOf, refuseOverlong, trailerOf } from "./trailer.ts";

/**
 * The largest frame that resynchronising can find. It computes a checksum at every byte, which costs a frame's length
 * each time.
 */
const MAX_RESYNC_FRAME_BYTES = 512;

const INITIAL_OFFSET: SkipReason = { kind: "noise", reason: "initial_offset" };
const ABSURD_LENGTH: SkipReason = { kind: "too_long", reason: "length prefix is more than a frame may hold" };

export function lengthPrefixedFraming(spec: FramingSpec): Framing {
  if (!spec.prefix_size) throw invalidArgument("This framing needs prefix_size.", "Set it to 1, 2 or 4 bytes.");
  const size: number = spec.prefix_size;
  const little = spec.endianness === "little";
  const trailer = trailerOf(spec);
  const uncounted = spec.checksum?.in_length === false ? trailer.size : 0;
  const maxLength = Math.min(maxLengthOf(spec), 256 ** size - 1 + uncounted);

  const bodyLength = (data: Buffer, at: number): number =>
    (little ? data.readUIntLE(at, size) : data.readUIntBE(at, size)) + uncounted;

  function frameAt(data: Buffer, at: number, to: number): ScanResult {
    const header = spec.checksum?.include_header ? data.subarray(at, at + size) : undefined;
    return trailer.frame(to, data.subarray(at + size, to), header);
  }

  /** Returns the end of a short, valid frame at `at`, false if there is none, or undefined if more bytes are needed. */
  function goodFrameEnd({ data, silent }: Window, at: number): number | false | undefined {
    const unknown = silent ? false : undefined;
    if (at + size > data.length) return unknown;
    const length = bodyLength(data, at);
    if (length <= trailer.size || length > Math.min(maxLength, MAX_RESYNC_FRAME_BYTES)) return false;
    const to = at + size + length;
    if (to > data.length) return unknown;
    return frameAt(data, at, to).valid === true && to;
  }

  function resumesAt(window: Window, at: number): boolean | undefined {
    const end = goodFrameEnd(window, at);
    if (typeof end !== "number") return end;
    if (!trailer.weak || (window.silent && end === window.data.length)) return true;
    const next = goodFrameEnd(window, end);
    return typeof next === "number" || next;
  }

  function scanner({ midStream, request }: DecoderOptions): Scanner {
    let offset = midStream || request ? (spec.initial_offset ?? 0) : 0;
    /** The last frame with a wrong checksum, and how far it has been searched for the start of a valid one. */
    let suspect: { from: number; searchedTo: number } | undefined;

    return (window, at) => {
      const { data, base } = window;
      if (offset > 0) {
        if (at + offset > data.length) return undefined;
        const to = at + offset;
        offset = 0;
        return { to, problem: INITIAL_OFFSET };
      }
      if (at + size > data.length) return undefined;
      const length = bodyLength(data, at);
      if (length > maxLength) return { to: at + 1, problem: ABSURD_LENGTH };
      if (length < trailer.size) return { to: at + 1, problem: NOISE };
      const to = at + size + length;

      if (to > data.length) {
        if (!window.silent || trailer.size === 0) return undefined;
        // After silence, look for a later frame: noise that reads as a large length would otherwise block it.
        for (let next = at + 1; next < data.length; next++) {
          if (resumesAt(window, next)) return { to: next, problem: NOISE };
        }
        return undefined;
      }

      if (suspect?.from !== base + at) {
        const scanned = frameAt(data, at, to);
        if (scanned.valid !== false || spec.parser?.validate === false) return scanned;
        suspect = { from: base + at, searchedTo: base + at + 1 };
      }
      // The length prefix may be the corrupted part, so look for a valid frame inside this one.
      for (; suspect.searchedTo < base + to; suspect.searchedTo++) {
        const resumes = resumesAt(window, suspect.searchedTo - base);
        if (resumes === undefined) return undefined;
        if (resumes) break;
      }
      return { to: suspect.searchedTo - base, problem: BAD_CHECKSUM };
    };
  }

  return {
    encode(payload) {
      const length = payload.length + trailer.size;
      refuseOverlong(length, maxLength);
      const prefix = Buffer.alloc(size);
      prefix.writeUIntBE(length - uncounted, 0, size);
      if (little) prefix.reverse();
      return Buffer.concat([prefix, trailer.append(payload, prefix)]);
    },
    scanner,
    usesSilence: trailer.size > 0,
  };
}
