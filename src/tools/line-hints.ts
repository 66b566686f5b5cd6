import type { Output } from "../connection/output.ts";
import { PortConnection } from "../connection/port/port-connection.ts";
import type { Wait, WaitResult } from "../connection/wait/wait.ts";
import { readBytes } from "../journal/read-bytes.ts";
import type { FramingType } from "../protocol/framing-spec.ts";
import type { Protocol } from "../protocol/protocol.ts";
import { LineRegex } from "../text/regex.ts";
import { looksLikeWrongBaud } from "../text/wrong-baud.ts";
import { nameHolders, otherReadersOf } from "../transport/holders.ts";

const BAUD_SAMPLE_BYTES = 4096;
const REGEX_SYNTAX = /\\[dswbn]|\.[*+]|\]\+|\||^\^/;
const REGEX_SAMPLE = 4096;
const TEXT_FRAMINGS: FramingType[] = ["line", "nmea", "modbus_ascii"];

function baudHint(output: Output, from: number, to: number): string | undefined {
  if (!(output instanceof PortConnection)) return undefined;
  if (!looksLikeWrongBaud(readBytes(output.journal, Math.max(from, to - BAUD_SAMPLE_BYTES), to))) return undefined;
  const cure =
    output.state === "open" && !output.requireTransport().configure
      ? ": check the server's settings"
      : ` (it is ${output.settings.baud}): try control with detect_baud`;
  return `This looks like a wrong baud rate${cure}. If the device speaks binary, read with format "hex".`;
}

function framesHint(output: Output, { name, type }: Protocol, result: WaitResult): string | undefined {
  const { frames = [], from, next, remaining = 0 } = result;
  const to = frames.length > 0 ? next : next + remaining;
  const suspect = TEXT_FRAMINGS.includes(type) && frames.every(({ encoding }) => encoding === "hex");
  const wrongBaud = suspect ? baudHint(output, from, to) : undefined;
  if (wrongBaud || frames.length > 0 || (remaining === 0 && !result.frames_skipped?.length)) return wrongBaud;
  return `Bytes came, but no whole ${name} frame. To see them, read with from: ${from} and format "hex".`;
}

/** Returns a hint if bytes arrived that cannot be read in the requested format. */
export function unreadableHint(output: Output, { format, protocol }: Wait, result: WaitResult): string | undefined {
  const { text = "", binary, from, next } = result;
  if (format === "frames") return protocol && framesHint(output, protocol, result);
  const suspect = format === "text" && (binary || text.length < (next - from) / 2);
  return suspect ? baudHint(output, from, next) : undefined;
}

/** Returns a hint if another program may be taking what the device prints. */
export async function otherReaderHint(output: Output): Promise<string | undefined> {
  if (!(output instanceof PortConnection) || !output.address.local || output.state !== "open") return undefined;
  const readers = await otherReadersOf(output.address.port);
  if (readers.length === 0) return undefined;
  return `${output.address.port} is also open in ${nameHolders(readers)}. What that reads never arrives here: ask the user to close it.`;
}

/** Returns a hint if a wait failed only because its regex was taken as literal text. */
export async function literalHint({ args }: Wait, { stop, text = "", from }: WaitResult): Promise<string | undefined> {
  if (args.match || (stop !== "timeout" && stop !== "idle" && stop !== "exit")) return undefined;
  const source = args.until?.find((pattern) => REGEX_SYNTAX.test(pattern));
  const regex = source ? await LineRegex.compile(source, "until").catch(() => undefined) : undefined;
  if (!regex?.mayMatch(text.slice(-REGEX_SAMPLE))) return undefined;
  return `until was taken as plain text. If it is a regex, read with from: ${from} and match: "regex".`;
}
