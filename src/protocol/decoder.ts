import type { Decoded, DecoderOptions, Frame, FrameDecoder } from "./decoded.ts";
import type { FramingSpec } from "./framing-spec.ts";
import {
  BAD_CHECKSUM,
  type Framing,
  NO_BYTES,
  type Scanner,
  type ScanResult,
  type SkipReason,
} from "./framings/framing.ts";
import type { FrameRole, Parser, ReplyTracker } from "./parsers/parser.ts";

/** The silence after which the line counts as quiet. A USB adapter can hold bytes back for 16 ms. */
const SETTLE_MS = 50;
const MIN_BUFFER_BYTES = 4096;

const ECHO: SkipReason = { kind: "echo", reason: "the adapter's echo of the request" };
const GAP: SkipReason = { kind: "malformed", reason: "the rest of the frame is missing" };

export interface ProtocolStack {
  spec: FramingSpec;
  framing: Framing;
  parser: Parser | undefined;
}

class LazyFrame implements Frame {
  readonly type = "frame";
  declare endsReply?: true;
  declare refuses?: true;
  readonly from: number;
  readonly to: number;
  payload: Buffer;
  readonly #content: Buffer;
  readonly #parser: Parser | undefined;
  readonly #valid: boolean | undefined;
  readonly #role: FrameRole | undefined;

  constructor(from: number, to: number, content: Buffer, parser?: Parser, valid?: boolean, role?: FrameRole) {
    this.from = from;
    this.to = to;
    this.payload = content;
    this.#content = content;
    this.#parser = parser;
    this.#valid = valid;
    this.#role = role;
    if (role?.endsReply) this.endsReply = true;
    if (role?.refuses) this.refuses = true;
  }

  get parsed(): object | undefined {
    const valid = this.#valid ?? this.#parser?.checksumValid?.(this.#content);
    const fields = this.#parser && (this.#parser.parse(this.#content, this.#role) ?? { parser: "raw" });
    return valid === undefined ? fields : { ...fields, checksum_valid: valid };
  }
}

function isBlank(payload: Buffer): boolean {
  return payload.every((byte) => byte === 0x20 || (byte >= 0x09 && byte <= 0x0d));
}

function firstFrameEndsReply(): ReplyTracker {
  let ended = false;
  return (payload) => {
    const endsReply = !ended && payload.length > 0;
    ended ||= endsReply;
    return { endsReply };
  };
}

/** Buffers the unfinished frame between chunks, and turns a scanner's results into frames at stream offsets. */
export class StreamDecoder implements FrameDecoder {
  readonly #stack: ProtocolStack;
  readonly #trackReply: ReplyTracker | undefined;
  #scan: Scanner;
  /** The buffered bytes. They are never overwritten, because payloads are views of them. */
  #buffer: Buffer = NO_BYTES;
  #base = 0;
  #at = 0;
  #end = 0;
  #settled = false;

  constructor(stack: ProtocolStack, options: DecoderOptions) {
    const { request } = options;
    this.#stack = stack;
    this.#scan = stack.framing.scanner(options);
    this.#trackReply =
      request && (stack.parser?.trackReply?.(request) ?? (stack.spec.awaits_reply ? firstFrameEndsReply() : undefined));
  }

  get resumeAt(): number {
    return this.#base + this.#at;
  }

  get settleMs(): number | undefined {
    return this.#stack.framing.usesSilence && this.#at < this.#end && !this.#settled ? SETTLE_MS : undefined;
  }

  push(bytes: Buffer, offset: number): Decoded[] {
    const out: Decoded[] = [];
    if (offset !== this.#base + this.#end) {
      if (this.#at < this.#end) this.#skip(out, this.#end, GAP);
      if (this.#buffer !== NO_BYTES) this.#scan = this.#stack.framing.scanner({ midStream: true });
      this.#at = this.#end;
      this.#base = offset - this.#end;
    }
    this.#append(bytes);
    return this.#decode(out, false);
  }

  settle(): Decoded[] {
    return this.#decode([], true);
  }

  #append(bytes: Buffer): void {
    if (this.#end + bytes.length > this.#buffer.length) {
      const held = this.#end - this.#at;
      const buffer = Buffer.allocUnsafe(Math.max(MIN_BUFFER_BYTES, 2 * held + bytes.length));
      this.#buffer.copy(buffer, 0, this.#at, this.#end);
      this.#buffer = buffer;
      this.#base += this.#at;
      this.#at = 0;
      this.#end = held;
    }
    this.#end += bytes.copy(this.#buffer, this.#end);
  }

  #decode(out: Decoded[], silent: boolean): Decoded[] {
    const window = { data: this.#buffer.subarray(0, this.#end), base: this.#base, silent };
    this.#settled = silent;
    while (this.#at < this.#end) {
      const scanned = this.#scan(window, this.#at);
      if (!scanned) break;
      if (scanned.problem) this.#skip(out, scanned.to, scanned.problem);
      else if (scanned.payload) this.#emit(out, scanned, scanned.payload);
      this.#at = scanned.to;
    }
    return out;
  }

  #emit(out: Decoded[], { to, valid }: ScanResult, payload: Buffer): void {
    const { spec, parser } = this.#stack;
    const validate = spec.parser?.validate;
    const checked = valid ?? (validate ? parser?.checksumValid?.(payload) : undefined);
    if (checked === false && validate !== false) {
      this.#skip(out, to, BAD_CHECKSUM);
      return;
    }
    const role = checked === false ? undefined : this.#trackReply?.(payload);
    // An echo on a Modbus line could be taken for the reply, so it is not a frame.
    if (role?.echo && spec.type?.startsWith("modbus")) {
      this.#skip(out, to, ECHO);
      return;
    }
    if (spec.skip_empty && isBlank(payload) && !role?.endsReply) return;
    const frame = new LazyFrame(this.resumeAt, this.#base + to, payload, parser, checked, role);
    if (spec.include_terminators || spec.include_markers) frame.payload = this.#buffer.subarray(this.#at, to);
    out.push(frame);
  }

  #skip(out: Decoded[], to: number, { kind, reason }: SkipReason): void {
    const last = out.at(-1);
    // Merge adjacent skips with one reason, except for wrong checksums, which are counted one by one.
    if (last?.type === "skipped" && last.to === this.resumeAt && last.reason === reason && kind !== "checksum") {
      last.to = this.#base + to;
    } else {
      out.push({ type: "skipped", from: this.resumeAt, to: this.#base + to, kind, reason });
    }
  }
}
