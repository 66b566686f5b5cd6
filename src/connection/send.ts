import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, invalidArgument, limitExceeded } from "../base/errors.ts";
import type { Progress } from "../base/jobs.ts";
import { LIMITS } from "../base/limits.ts";
import { decodePayload, type PayloadEncoding } from "../protocol/payload.ts";
import type { Protocol } from "../protocol/protocol.ts";
import { keyText } from "../text/keys.ts";
import { WriteFailed } from "../transport/transport.ts";
import type { Invocation } from "./caller.ts";
import type { Connection } from "./connection.ts";
import { LINE_ENDINGS } from "./settings.ts";
import { Wait, type WaitArguments, type Waited } from "./wait/wait.ts";
import { waitOn } from "./wait/wait-on.ts";
import { deadlineAfter } from "./writer.ts";

export interface Pacing {
  char_delay_ms?: number;
  line_delay_ms?: number;
  deadlineMs?: number;
}

export interface SendRequest extends WaitArguments, Omit<Pacing, "deadlineMs"> {
  data?: string;
  encoding?: PayloadEncoding;
  enter?: boolean;
  keys?: string[];
  secret?: boolean;
}

export interface Sent {
  sentBytes: number;
  wait: Wait;
  /** Absent if there was nothing to wait for. */
  waited?: Waited;
  hint?: string;
}

const [CR, LF] = [0x0d, 0x0a];
const HEX_DIGITS = /^[\da-fx ,]{4,}$/i;
/** A program gets this long to start redrawing after a key. */
const AFTER_KEYS = { idleMs: 150, timeoutMs: 1000 };

export function checkWriteSize(length: number): void {
  if (length <= LIMITS.writeBytes) return;
  throw limitExceeded(
    `That is ${length} bytes, and one call sends at most ${LIMITS.writeBytes}.`,
    "Send it in parts, or use `transfer`.",
  );
}

/**
 * Writes with pauses between characters and after lines, for a device with a small buffer. Returns the count of bytes
 * sent.
 */
export async function writePaced(
  connection: Connection,
  bytes: Buffer,
  pacing: Pacing,
  signal: AbortSignal,
  progress?: (progress: Progress) => void,
): Promise<number> {
  const { char_delay_ms = 0, line_delay_ms = 0, deadlineMs } = pacing;
  if (bytes.includes(CR) || bytes.includes(LF)) connection.prompts.noteLineTyped();
  if (!char_delay_ms && !line_delay_ms) return connection.write(bytes, signal, { deadlineMs });
  return connection.writer.writeInPieces(bytes, signal, { deadlineMs }, async (bytes, write) => {
    let start = 0;
    for (let end = 1; end <= bytes.length; end++) {
      const endsLine = bytes[end - 1] === LF || (bytes[end - 1] === CR && bytes[end] !== LF);
      const pauseMs = Math.max(char_delay_ms, endsLine ? line_delay_ms : 0);
      if (!pauseMs && end < bytes.length) continue;
      try {
        await write(bytes.subarray(start, end));
      } catch (error) {
        if (error instanceof WriteFailed) throw new WriteFailed(error.code, start + error.written, bytes.length);
        throw start > 0 && codeOf(error) === "disconnected"
          ? new WriteFailed("disconnected", start, bytes.length)
          : error;
      }
      progress?.({ message: `${end} of ${bytes.length} bytes sent`, fraction: end / bytes.length });
      if (end < bytes.length) await sleep(Math.round(connection.wireMs(end - start)) + pauseMs, undefined, { signal });
      start = end;
    }
  });
}

function keyBytes({ settings, terminal }: Connection, keys: string[]): Buffer {
  const keyboard = { enter: LINE_ENDINGS[settings.eol], applicationKeys: terminal.applicationKeys };
  return Buffer.from(keys.map((key) => keyText(key, keyboard)).join(""));
}

/** Builds the bytes to send. `request` is the payload, if it goes as a frame. */
function compose(
  target: Connection,
  protocol: Protocol | undefined,
  { data, enter, keys = [] }: { data?: Buffer; enter?: boolean; keys?: string[] },
): { bytes: Buffer; request?: Buffer } {
  const typed = (pressed: string[]): Buffer => Buffer.concat([data ?? Buffer.alloc(0), keyBytes(target, pressed)]);
  if (protocol?.hasOwnTerminator(typed(keys))) return { bytes: protocol.encode(typed(keys)), request: typed(keys) };
  // Ignore `enter` for a frame, which has its own ending.
  if (protocol && data) return { bytes: Buffer.concat([protocol.encode(data), keyBytes(target, keys)]), request: data };
  return { bytes: typed(enter ? ["enter", ...keys] : keys) };
}

/** Checks a request and turns it into bytes. A secret among them is registered before anything can echo it. */
function encode(target: Connection, args: SendRequest, protocol: Protocol | undefined): ReturnType<typeof compose> {
  const data = args.data === undefined ? undefined : decodePayload(args.data, args.encoding ?? "utf8", "data");
  checkWriteSize(data?.length ?? 0);
  if (protocol?.type === "modbus_rtu" && !args.encoding && HEX_DIGITS.test(args.data ?? "")) {
    throw invalidArgument(
      "data looks like hex, and would go out as the text of its digits.",
      'Add encoding: "hex", or use the modbus tool.',
    );
  }
  if (args.secret && data) target.secrets.add(data);
  if (args.secret) target.secrets.add(keyBytes(target, args.keys?.filter((key) => [...key].length === 1) ?? []));
  const { bytes, request } = compose(target, protocol, { ...args, data });
  checkWriteSize(bytes.length);
  // Framing can spell a secret differently, as in hex or with escapes.
  if (args.secret && request && !bytes.includes(request)) target.secrets.add(bytes);
  if (bytes.length === 0 && !args.repeat)
    throw invalidArgument("There is nothing to send.", "Give data, enter, keys or repeat. To only wait, use read.");
  return { bytes, request };
}

/** Says what to try when a port stays silent after a write. */
function silenceHint({ settings }: Connection, sent: { framedAs?: Protocol; ended: boolean }): string {
  const { framedAs, ended } = sent;
  if (!framedAs) {
    return ended
      ? `No reply. The line ended with ${settings.eol.toUpperCase()}; control sets eol.`
      : "No reply. No line ending is added without enter: true.";
  }
  const ending = framedAs.type === "line" ? ", and the line ending (framing.send_ending)" : "";
  return `No reply to the ${framedAs.name} frame. Check baud and parity${ending}.`;
}

/**
 * Sends data and keys, and waits if the request or the protocol asks for that. `report` runs before the next
 * exchange starts, so that a screen does not show that exchange's output.
 */
export async function sendAndWait<Report>(
  target: Connection,
  args: SendRequest,
  protocol: Protocol | undefined,
  { signal, progress }: Invocation,
  report: (sent: Sent) => Promise<Report>,
): Promise<Report> {
  const { bytes, request } = encode(target, args, protocol);
  const wait = await Wait.prepare(args, protocol);
  const deadlineMs = deadlineAfter(args.timeout_ms);
  const write = async (): Promise<number> => {
    if (request) target.secrets.inspect(bytes);
    // A frame is complete, so the guard must not hold it back as an unfinished line.
    if (request) target.guard.admit({ type: "write", bytes, whole: true });
    return bytes.length > 0 ? await writePaced(target, bytes, { ...args, deadlineMs }, signal, progress) : 0;
  };

  if (wait.conditional || (request && protocol?.awaitsReply)) {
    return target.exchange(signal, deadlineMs, async () => {
      const from = target.journal.end;
      const sent = { sentBytes: await write(), wait };
      const waited = await waitOn(target, wait, { from, signal, request, sent: bytes });
      const unanswered = waited.stop === "timeout" && waited.next === from && target.line !== undefined;
      const how = { framedAs: request && protocol, ended: Boolean(args.enter) };
      return report({ ...sent, waited, hint: unanswered ? silenceHint(target, how) : undefined });
    });
  }
  const from = target.journal.end;
  const sent = { sentBytes: await write(), wait };
  if (wait.format !== "screen") return report(sent);
  await wait.letDraw(target, signal, AFTER_KEYS);
  return report({ ...sent, waited: { stop: "data", from, next: from, lost: 0 } });
}
