import { invalidArgument, limitExceeded } from "../../base/errors.ts";
import { algorithmNamed } from "../checksums.ts";
import { type FramingSpec, MAX_FRAME_BYTES } from "../framing-spec.ts";
import { NO_BYTES, type ScanResult } from "./framing.ts";

/** What follows the payload inside a frame: its checksum, or nothing. */
export interface Trailer {
  size: number;
  /** True for a one-byte checksum, which passes one random frame in 256. */
  weak: boolean;
  /** Returns the payload with its checksum. `header` is the length prefix or the start marker. */
  append(payload: Buffer, header?: Buffer): Buffer;
  /** Splits and checks the body of a frame that ends at `to`. */
  frame(to: number, body: Buffer, header?: Buffer): ScanResult;
}

const NO_TRAILER: Trailer = {
  size: 0,
  weak: false,
  append: (payload) => payload,
  frame: (to, payload) => ({ to, payload }),
};

export function trailerOf({ type, checksum: spec }: FramingSpec): Trailer {
  if (!spec || spec.algorithm === "none") return NO_TRAILER;
  if (spec.include_header && type !== "length_prefixed" && type !== "start_end") {
    throw invalidArgument(
      `checksum.include_header covers a length prefix or a start marker, and ${type} framing has neither.`,
      "Leave it out.",
    );
  }
  const algorithm = algorithmNamed(spec.algorithm);
  // Lines default to a hex checksum, since a binary one would sometimes contain a line ending.
  const asText = (spec.format ?? (type === "line" ? "hex" : "binary")) === "hex";
  const reversed = (spec.byte_order ?? (asText ? "big" : algorithm.byteOrder)) === "little";
  const separator = spec.separator ?? "";
  const separatorBytes = Buffer.from(separator);
  const digestSize = algorithm.size * (asText ? 2 : 1);
  const size = separatorBytes.length + digestSize;

  const digest = (payload: Buffer, header: Buffer): number[] => {
    const covered = spec.include_header ? Buffer.concat([header, payload]) : payload;
    const bytes = algorithm.compute(spec.skip ? covered.subarray(spec.skip) : covered);
    return reversed ? bytes.reverse() : bytes;
  };

  return {
    size,
    weak: algorithm.size === 1,
    append(payload, header = NO_BYTES) {
      const bytes = Buffer.from(digest(payload, header));
      return Buffer.concat([
        payload,
        separatorBytes,
        asText ? Buffer.from(bytes.toString("hex").toUpperCase()) : bytes,
      ]);
    },
    frame(to, body, header = NO_BYTES) {
      if (body.length < size) return { to, payload: body, valid: false };
      const payload = body.subarray(0, body.length - size);
      const start = body.length - digestSize;
      const valid =
        separatorBytes.every((byte, index) => body[payload.length + index] === byte) &&
        digest(payload, header).every(
          (byte, index) => byte === (asText ? hexByteAt(body, start + 2 * index) : body[start + index]),
        );
      return { to, payload, valid };
    },
  };
}

function hexDigit(code: number | undefined): number {
  if (code === undefined) return Number.NaN;
  if (code >= 0x30 && code <= 0x39) return code - 0x30;
  const letter = code | 0x20;
  return letter >= 0x61 && letter <= 0x66 ? letter - 0x57 : Number.NaN;
}

/** The byte that two hex digits spell, or NaN. */
export function hexByteAt(text: Buffer, at: number): number {
  return hexDigit(text[at]) * 16 + hexDigit(text[at + 1]);
}

export function maxLengthOf(spec: FramingSpec): number {
  return spec.max_length ?? MAX_FRAME_BYTES;
}

export function refuseOverlong(length: number, limit: number): void {
  if (length <= limit) return;
  throw limitExceeded(
    `The frame would hold ${length} bytes, and this framing allows ${limit}.`,
    "Send the data in several frames.",
  );
}
