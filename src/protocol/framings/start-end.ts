import { invalidArgument } from "../../base/errors.ts";
import type { FramingSpec } from "../framing-spec.ts";
import { earlyTerminatorError, markerBytes } from "./delimited.ts";
import { CUT_SHORT, type Framing, finder, finderOfAny, NOISE, type Scanner, TOO_LONG } from "./framing.ts";
import { maxLengthOf, refuseOverlong, trailerOf } from "./trailer.ts";

/** True if `marker` is at `at`, or if the data ends partway through it. */
function mayBeAt(data: Buffer, at: number, marker: Buffer): boolean {
  const length = Math.min(marker.length, data.length - at);
  for (let index = 0; index < length; index++) if (data[at + index] !== marker[index]) return false;
  return true;
}

export function startEndFraming(spec: FramingSpec): Framing {
  const sentStart = markerBytes(spec.start?.[0], spec.marker_encoding, "start");
  const starts = (spec.start ?? [])
    .map((text) => markerBytes(text, spec.marker_encoding, "start"))
    .sort((a, b) => b.length - a.length);
  const end = markerBytes(spec.end, spec.marker_encoding, "end");
  const trailer = trailerOf(spec);
  const maxLength = maxLengthOf(spec);
  const startAt = (data: Buffer, at: number): Buffer | undefined => starts.find((start) => mayBeAt(data, at, start));

  function scanner(): Scanner {
    const findFirstByte = finderOfAny(starts.map((start) => start.subarray(0, 1)));
    const ends = new Map(starts.map((start) => [start, finder(end)]));
    return (window, at) => {
      const { data } = window;
      const start = startAt(data, at);
      if (!start) return { to: Math.min(findFirstByte(window, at + 1), data.length), problem: NOISE };
      const bodyAt = at + start.length;
      const endAt = ends.get(start)?.(window, bodyAt) ?? Infinity;
      if (Math.min(endAt, data.length - end.length + 1) - bodyAt > maxLength) return { to: bodyAt, problem: TOO_LONG };
      if (endAt === Infinity) return undefined;
      // If start and end are the same marker, two in a row are the end of one frame and the start of the next.
      if (endAt === bodyAt && start.equals(end)) return { to: bodyAt, problem: NOISE };
      const body = data.subarray(bodyAt, endAt);
      const scanned = trailer.frame(endAt + end.length, body, start);
      if (scanned.valid !== false) return scanned;
      // A frame that lost its end marker runs into the next frame, so resume at the last start marker inside it.
      const lastStart = Math.max(...starts.map((marker) => body.lastIndexOf(marker)));
      return lastStart === -1 ? scanned : { to: bodyAt + lastStart, problem: CUT_SHORT };
    };
  }

  return {
    encode(payload) {
      const body = trailer.append(payload, sentStart);
      refuseOverlong(body.length, maxLength);
      if (body.length === 0 && sentStart.equals(end)) {
        throw invalidArgument("With the same marker at both ends, an empty frame is not a frame.", "Give some data.");
      }
      const frame = Buffer.concat([sentStart, body, end]);
      if (frame.indexOf(end, sentStart.length) < frame.length - end.length)
        throw earlyTerminatorError(payload, end, trailer);
      if (startAt(frame, 0)?.length !== sentStart.length) {
        throw invalidArgument(
          "The first start marker and the beginning of the data read as a longer start marker.",
          "Give only the marker to send in framing.start.",
        );
      }
      return frame;
    },
    scanner,
    usesSilence: false,
  };
}
