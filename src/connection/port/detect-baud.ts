import { rebootsAt } from "../../devices/boards.ts";
import { startsBootloader } from "../../devices/reset-sequences.ts";
import { readBytes } from "../../journal/read-bytes.ts";
import { textScore } from "../../text/wrong-baud.ts";
import type { Invocation } from "../caller.ts";
import type { ProfileFields } from "../connection.ts";
import { type Condition, follow } from "../wait/follow.ts";
import type { PortConnection } from "./port-connection.ts";

/** The rates to try, most likely first. 74880 is the ESP8266 boot ROM's. */
const USUAL_RATES = [115200, 9600, 57600, 38400, 19200, 74880, 230400, 460800, 921600, 4800, 2400, 1200];
/** The time spent at each rate: enough for two lines from a device that prints once a second. */
const LISTEN_MS = 2200;
const MIN_SAMPLE_BYTES = 64;
const MAX_SAMPLE_BYTES = 512;
/** Bytes that arrive this soon after a change of rate are ignored, because they may straddle both rates. */
const SWITCH_MS = 30;
const CLEARLY_TEXT = 0.95;
const CLEARLY_NOISE = 0.25;
const SHORT_TEXT = /^[ -~\t\r\n]{6,}$/;
const LINE_END = /\r\n|[ -~]{2}\n|[ -~]{4}\r/;
const VARIED_BYTES = 14;
/** After this many silent rates the device is taken to be silent: a wrong rate almost always yields some bytes. */
const SILENT_RATES = 2;

/** `from` is where the output at that rate begins. */
export type Detection = { baud: number; from: number } | { baud?: undefined; reason: string };

export function isText(bytes: Buffer): boolean {
  const characters = bytes.toString("latin1");
  const score = textScore(bytes);
  // A sensor may print only a short line a second, which is too little to score.
  const clean = score === undefined ? SHORT_TEXT.test(characters) : score >= CLEARLY_TEXT;
  // Require a line ending or varied bytes: a repeated message at a wrong rate often gives the same few letters.
  return clean && (LINE_END.test(characters) || new Set(bytes).size >= VARIED_BYTES);
}

async function sample(connection: PortConnection, signal: AbortSignal): Promise<{ from: number; bytes: Buffer }> {
  const { journal } = connection;
  const listening = { stopOnCrash: false, signal };
  await follow(connection, { ...listening, from: journal.end, conditions: [], timeoutMs: SWITCH_MS });
  const from = journal.end;
  const enough: Condition = {
    push({ offset, bytes }) {
      const next = offset + bytes.length;
      const heard = readBytes(journal, from, next);
      const score = textScore(heard) ?? 1;
      const awaitsLineEnd = score >= CLEARLY_TEXT && !isText(heard);
      const decided = score < CLEARLY_NOISE || heard.length >= (awaitsLineEnd ? MAX_SAMPLE_BYTES : MIN_SAMPLE_BYTES);
      return decided ? { stop: "data", next } : undefined;
    },
  };
  const { next } = await follow(connection, { ...listening, from, conditions: [enough], timeoutMs: LISTEN_MS });
  return { from, bytes: readBytes(journal, from, next) };
}

/** Listens at each usual rate, and sends nothing. The port is left at the rate that gave text, or as it was. */
export async function detectBaud(
  connection: PortConnection,
  signal: AbortSignal,
  trying: (baud: number) => void,
): Promise<Detection> {
  connection.requireConfigure();
  const original = connection.settings.baud;
  // Skip rates that start bootloaders on a guarded board, and on one that is known to restart at them.
  const rates = USUAL_RATES.filter(
    (baud) => !(connection.guard.rules ? startsBootloader(baud) : rebootsAt(connection.address.info, baud)),
  );
  let found: number | undefined;
  let heard = 0;
  try {
    for (const [index, baud] of [...new Set([original, ...rates])].entries()) {
      if (index >= SILENT_RATES && heard === 0) break;
      trying(baud);
      await connection.applySettings({ baud });
      const { from, bytes } = await sample(connection, signal);
      heard += bytes.length;
      if (!isText(bytes)) continue;
      found = baud;
      return { baud, from };
    }
  } finally {
    if (!found) await connection.restoreBaud(original);
  }
  connection.requireTransport();
  const why =
    heard === 0
      ? "the device sent nothing. Make it print, with its reset button for instance, and try again"
      : "no usual rate gave text. It may speak a binary protocol, or use another rate or parity";
  return { reason: `Cannot tell the baud rate: ${why}. It is still ${original}.` };
}

export interface DetectedBaud extends ProfileFields {
  /** Whether `detect_baud` found a rate. If not, the old one stays. */
  baud_detected: boolean;
  /** The rate that gave text. */
  baud?: number;
  /** Bytes that were received at wrong rates, which the caller's cursor has passed over. */
  noise_skipped?: number;
  /** What to try, such as when no rate was found. */
  hint?: string;
}

/** Detects the baud rate, saves it in the profile, and moves the caller's cursor past the noise. */
export async function adoptDetectedBaud(
  connection: PortConnection,
  { caller, signal, progress }: Invocation,
): Promise<DetectedBaud> {
  const before = connection.settings.baud;
  const found = await detectBaud(connection, signal, (baud) => progress({ message: `listening at ${baud} baud` }));
  if (found.baud === undefined) return { baud_detected: false, hint: found.reason };
  const noise = found.baud === before ? 0 : Math.max(0, found.from - caller.cursor(connection));
  if (noise > 0) caller.moveTo(connection, found.from);
  return {
    baud_detected: true,
    baud: found.baud,
    noise_skipped: noise || undefined,
    ...connection.profileFields(await connection.changeSettings({ baud: found.baud })),
  };
}
