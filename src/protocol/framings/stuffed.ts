import { invalidArgument } from "../../base/errors.ts";
import type { FramingSpec } from "../framing-spec.ts";
import { dropOverflow, type Framing, finder, NOISE, type SkipReason, TOO_LONG } from "./framing.ts";
import { maxLengthOf, refuseOverlong, trailerOf } from "./trailer.ts";

/** A byte-stuffing scheme, which keeps one byte value out of the data so that it can delimit frames. */
interface Stuffing {
  delimiter: number;
  stuff(body: Buffer): Buffer;
  unstuff(data: Buffer, from: number, to: number): Buffer | undefined;
  malformed: SkipReason;
}

// RFC 1055
const END = 0xc0;
const ESC = 0xdb;
const ESC_END = 0xdc;
const ESC_ESC = 0xdd;

const SLIP: Stuffing = {
  delimiter: END,
  malformed: { kind: "malformed", reason: "invalid SLIP escape" },
  stuff(body) {
    const out = Buffer.alloc(body.length * 2);
    let length = 0;
    for (const byte of body) {
      if (byte === END || byte === ESC) out[length++] = ESC;
      out[length++] = byte === END ? ESC_END : byte === ESC ? ESC_ESC : byte;
    }
    return out.subarray(0, length);
  },
  unstuff(data, from, to) {
    const out = Buffer.allocUnsafe(to - from);
    let length = 0;
    for (let at = from; at < to; at++) {
      let byte = data[at] as number;
      if (byte === ESC) {
        const code = data[++at];
        if (code !== ESC_END && code !== ESC_ESC) return undefined;
        byte = code === ESC_END ? END : ESC;
      }
      out[length++] = byte;
    }
    return length === out.length ? out : out.subarray(0, length);
  },
};

/** The code of a full COBS block of 254 bytes, the only kind that implies no zero after it. */
const FULL_BLOCK = 0xff;

const COBS: Stuffing = {
  delimiter: 0,
  malformed: { kind: "malformed", reason: "invalid COBS code" },
  stuff(body) {
    const out = Buffer.alloc(body.length + Math.ceil(body.length / 254) + 1);
    let codeAt = 0;
    let length = 1;
    for (const byte of body) {
      if (length - codeAt === FULL_BLOCK) {
        out[codeAt] = FULL_BLOCK;
        codeAt = length++;
      }
      if (byte === 0) {
        out[codeAt] = length - codeAt;
        codeAt = length++;
      } else {
        out[length++] = byte;
      }
    }
    out[codeAt] = length - codeAt;
    return out.subarray(0, length);
  },
  unstuff(data, from, to) {
    const out = Buffer.allocUnsafe(to - from - 1);
    let length = 0;
    for (let at = from; at < to; ) {
      const code = data[at] as number;
      const blockEnd = at + code;
      if (blockEnd > to) return undefined;
      for (at++; at < blockEnd; at++) out[length++] = data[at] as number;
      if (code !== FULL_BLOCK && at < to) out[length++] = 0;
    }
    return length === out.length ? out : out.subarray(0, length);
  },
};

function stuffedFraming({ delimiter, stuff, unstuff, malformed }: Stuffing, spec: FramingSpec): Framing {
  const trailer = trailerOf(spec);
  const maxLength = maxLengthOf(spec);
  const boundary = Buffer.of(delimiter);
  return {
    encode(payload) {
      const stuffed = stuff(trailer.append(payload));
      if (stuffed.length === 0) throw invalidArgument("SLIP receivers ignore an empty frame.", "Give some data.");
      refuseOverlong(stuffed.length, maxLength);
      return Buffer.concat([boundary, stuffed, boundary]);
    },
    scanner({ midStream, byteBefore }) {
      const find = finder(boundary);
      let inSync = !midStream || byteBefore === delimiter;
      return (window, at) => {
        const end = find(window, at);
        if (end === Infinity) return dropOverflow(window, at, maxLength + 1);
        const to = end + 1;
        const wasInSync = inSync;
        inSync = true;
        if (end === at) return { to };
        if (!wasInSync) return { to, problem: NOISE };
        if (end - at > maxLength) return { to, problem: TOO_LONG };
        const body = unstuff(window.data, at, end);
        return body ? trailer.frame(to, body) : { to, problem: malformed };
      };
    },
    usesSilence: false,
  };
}

export function slipFraming(spec: FramingSpec): Framing {
  return stuffedFraming(SLIP, spec);
}

export function cobsFraming(spec: FramingSpec): Framing {
  return stuffedFraming(COBS, spec);
}
