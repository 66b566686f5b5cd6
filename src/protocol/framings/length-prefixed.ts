import { invalidArgument } from "../../base/errors.ts";
import type { DecoderOptions } from "../decoded.ts";
import type { FramingSpec } from "../framing-spec.ts";
import {
  BAD_CHECKSUM,
  type Framing,
  NOISE,
  type Problem,
  type Scanner,
  type ScanResult,
  type Window,
} from "./framing.ts";
import { maxLengthOf, refuseOverlong, trailerOf } from "./trailer.ts";

/** Trying a checksum at every byte costs the frame's length each time, so only frames up to this size are tried. */
const MAX_RESYNC_FRAME_BYTES = 512;

const INITIAL_OFFSET: Problem = { kind: "noise", reason: "initial_offset" };
const ABSURD_LENGTH: Problem = { kind: "too_long", reason: "length prefix is more than a frame may hold" };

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

  /** The end of a short, good frame at `at`; false if there is none; nothing if more bytes must come first. */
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
    /** A frame with a wrong checksum, and how far the search for a good one inside it has got. */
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
        // Noise that reads as a long length would otherwise hold back the frames after it.
        for (let next = at + 1; next < data.length; next++) {
          if (resumesAt(window, next)) return { to: next, problem: NOISE };
        }
        return undefined;
      }

      if (suspect?.from !== base + at) {
        const step = frameAt(data, at, to);
        if (step.valid !== false || spec.parser?.validate === false) return step;
        suspect = { from: base + at, searchedTo: base + at + 1 };
      }
      // The length itself may be what is wrong.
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
    settles: trailer.size > 0,
  };
}
