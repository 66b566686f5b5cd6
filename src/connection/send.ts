import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, limitExceeded } from "../base/errors.ts";
import type { Progress } from "../base/jobs.ts";
import { LIMITS } from "../base/limits.ts";
import { WriteFailed } from "../transport/transport.ts";
import type { Connection } from "./connection.ts";

export interface Pacing {
  char_delay_ms?: number;
  line_delay_ms?: number;
  deadlineMs?: number;
}

const [CR, LF] = [0x0d, 0x0a];

export function checkWriteSize(length: number): void {
  if (length <= LIMITS.writeBytes) return;
  throw limitExceeded(
    `That is ${length} bytes, and one call sends at most ${LIMITS.writeBytes}.`,
    "Send it in parts, or use `transfer`.",
  );
}

/** Writes all of `bytes`, pausing between characters and after lines for a device with little room. */
export async function writePaced(
  connection: Connection,
  bytes: Buffer,
  pacing: Pacing,
  signal: AbortSignal,
  progress?: (progress: Progress) => void,
): Promise<void> {
  const { char_delay_ms = 0, line_delay_ms = 0, deadlineMs } = pacing;
  if (bytes.includes(CR) || bytes.includes(LF)) connection.prompts.typedAt = true;
  if (!char_delay_ms && !line_delay_ms) return connection.write(bytes, signal, { deadlineMs });
  await connection.writer.writeInPieces(bytes, signal, { deadlineMs }, async (bytes, write) => {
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
