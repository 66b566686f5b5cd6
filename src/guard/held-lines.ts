import { limitExceeded } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import { CTRL_C } from "./judge.ts";
import { rtuRequest } from "./modbus-frames.ts";
import { isTyping } from "./readings.ts";

export const NOTHING: Buffer = Buffer.alloc(0);

/** Refuses a write that is too long for a person to review. */
export function checkGuardedSize(length: number): void {
  if (length <= LIMITS.guardedWriteBytes) return;
  throw limitExceeded(
    `That is ${length} bytes, and a guarded port takes ${LIMITS.guardedWriteBytes} at a time.`,
    "Send it in parts, or use `transfer`.",
  );
}

/** Joins `held` and `given`, and splits off an unfinished last line as `rest`. A leading Ctrl-C drops `held`. */
export function splitAtLineEnd(held: Buffer, given: Buffer, whole: boolean): { bytes: Buffer; rest: Buffer } {
  const data = Buffer.concat([given.toString("latin1", 0, 1) === CTRL_C ? NOTHING : held, given]);
  checkGuardedSize(data.length);
  const text = data.toString("latin1");
  let start = 0;
  while (text[start] === CTRL_C) start++;
  // Text with a tab is not held, so that its refusal comes at once.
  if (whole || !isTyping(text.slice(start)) || text.includes("\t") || rtuRequest(data))
    return { bytes: data, rest: NOTHING };
  const end = Math.max(start, text.lastIndexOf("\n") + 1, text.lastIndexOf("\r") + 1);
  return { bytes: data.subarray(0, end), rest: data.subarray(end) };
}

/** A write as a guard passes it on. */
export interface PlannedWrite {
  given: Buffer;
  /** `given` with the held start of its first line, and without an unfinished last line. */
  bytes: Buffer;
  /** The unfinished last line, which is held in turn. */
  rest: Buffer;
  /** True for the text of `repeat`. */
  repeated: boolean;
}

/** Unfinished lines that a guard holds back. Each caller has its own, so that two cannot make one command between them. */
export class HeldLines {
  /** `by` is the call that last wrote for the owner. */
  private readonly lines = new WeakMap<object, { bytes: Buffer; by: object }>();

  /** With `by`, only a line that this call has left. */
  of(owner: object | undefined, by?: object): Buffer {
    const line = owner && this.lines.get(owner);
    return line && (!by || line.by === by) ? line.bytes : NOTHING;
  }

  take(owner: object | undefined): Buffer {
    const held = this.of(owner);
    if (owner) this.lines.delete(owner);
    return held;
  }

  add(owner: object | undefined, rest: Buffer, by: object): void {
    if (owner) this.lines.set(owner, { bytes: Buffer.concat([this.of(owner), rest]), by });
  }
}
