import { type BenchError, invalidArgument } from "../../base/errors.ts";
import type { FramingSpec } from "../framing-spec.ts";
import { decodePayload, spacedHex } from "../payload.ts";
import {
  afterLineEnd,
  CR,
  dropOverflow,
  type Framing,
  finder,
  finderOfAny,
  LF,
  type Scanner,
  type ScanResult,
  TOO_LONG,
} from "./framing.ts";
import { maxLengthOf, refuseOverlong, type Trailer, trailerOf } from "./trailer.ts";

const ENDINGS = { lf: "\n", cr: "\r", crlf: "\r\n" };

export function markerBytes(text: string | undefined, encoding: FramingSpec["marker_encoding"], name: string): Buffer {
  const bytes = decodePayload(text ?? "", encoding ?? "utf8", `framing.${name}`);
  if (bytes.length === 0) throw invalidArgument(`This framing needs ${name}.`, `Give framing.${name} a byte or more.`);
  return bytes;
}

export function earlyTerminatorError(payload: Buffer, terminator: Buffer, trailer: Trailer): BenchError {
  const what = `the bytes that end a frame (${spacedHex(terminator)})`;
  return trailer.size > 0 && !payload.includes(terminator)
    ? invalidArgument(`The checksum of this data makes ${what}.`, 'Use checksum.format "hex", or slip or cobs framing.')
    : invalidArgument(
        `The data holds ${what}, so the device would see the frame end early.`,
        'Leave them out, as the framing adds them, or send exact bytes with protocol "none".',
      );
}

function terminate(payload: Buffer, terminator: Buffer, trailer: Trailer, maxLength: number): Buffer {
  const body = trailer.append(payload);
  refuseOverlong(body.length, maxLength);
  const frame = Buffer.concat([body, terminator]);
  if (frame.indexOf(terminator) < body.length) throw earlyTerminatorError(payload, terminator, trailer);
  return frame;
}

function frameOf(to: number, body: Buffer, trailer: Trailer, maxLength: number): ScanResult {
  if (body.length > maxLength) return { to, problem: TOO_LONG };
  // An empty line between checksummed lines is padding, and not a damaged frame.
  return body.length === 0 && trailer.size > 0 ? { to } : trailer.frame(to, body);
}

function delimiterScanner(delimiter: Buffer, trailer: Trailer, maxLength: number): Scanner {
  const find = finder(delimiter);
  return (window, at) => {
    const end = find(window, at);
    if (end === Infinity) return dropOverflow(window, at, maxLength + delimiter.length);
    return frameOf(end + delimiter.length, window.data.subarray(at, end), trailer, maxLength);
  };
}

function anyLineScanner(trailer: Trailer, maxLength: number, byteBefore: number | undefined): Scanner {
  const find = finderOfAny([Buffer.of(CR), Buffer.of(LF)]);
  let afterCr = byteBefore === CR;
  return (window, at) => {
    const { data } = window;
    const lateLf = afterCr && data[at] === LF;
    afterCr = false;
    if (lateLf) return { to: at + 1 };
    const end = find(window, at);
    if (end === Infinity) return dropOverflow(window, at, maxLength + 1);
    const to = afterLineEnd(window, end);
    if (to === undefined) return undefined;
    afterCr = data[to - 1] === CR;
    return frameOf(to, data.subarray(at, end), trailer, maxLength);
  };
}

export function delimiterFraming(spec: FramingSpec): Framing {
  const delimiter = markerBytes(spec.delimiter, spec.delimiter_encoding, "delimiter");
  const trailer = trailerOf(spec);
  const maxLength = maxLengthOf(spec);
  return {
    encode: (payload) => terminate(payload, delimiter, trailer, maxLength),
    scanner: () => delimiterScanner(delimiter, trailer, maxLength),
    usesSilence: false,
  };
}

export function lineFraming(spec: FramingSpec): Framing {
  const trailer = trailerOf(spec);
  const maxLength = maxLengthOf(spec);
  const ending = spec.ending ?? "auto";
  return {
    encode(payload) {
      const sendEnding = spec.send_ending ?? spec.ending ?? "lf";
      if (sendEnding === "auto") {
        throw invalidArgument(
          'The line ending "auto" does not say what to send.',
          "Set framing.ending, or framing.send_ending, to lf, cr or crlf.",
        );
      }
      const lineBreak =
        ending === "auto" ? trailer.append(payload).find((byte) => byte === CR || byte === LF) : undefined;
      if (lineBreak) throw earlyTerminatorError(payload, Buffer.of(lineBreak), trailer);
      return terminate(payload, Buffer.from(ENDINGS[sendEnding]), trailer, maxLength);
    },
    scanner: ({ byteBefore }) =>
      ending === "auto"
        ? anyLineScanner(trailer, maxLength, byteBefore)
        : delimiterScanner(Buffer.from(ENDINGS[ending]), trailer, maxLength),
    usesSilence: ending === "auto",
  };
}
