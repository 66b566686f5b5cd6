// Flashes a MicroPython project, whichever driver supplies the console.
import { ABSENT_PORT_MS } from "../connection/port/port-connection.ts";
import { BoardFiles, type Content } from "../connection/python/board-files.ts";
import type { Script } from "../firmware/toolchain.ts";
import type { Boot, Flashed, FlashRequest } from "./driver.ts";
import { markBootNow } from "./reset.ts";

const ANSWER_MS = 10_000;
const SOFT_RESET = Buffer.of(0x04);
const NAMES_LISTED = 10;

function contentOf(data: Buffer): Content {
  return { size: data.length, read: (at, length) => data.subarray(at, at + length), scan: (use) => use(data) };
}

function summary(copied: string[], total: number): string {
  if (copied.length === 0) return "No file had changed.";
  const names = copied.slice(0, NAMES_LISTED).join(", ") + (copied.length > NAMES_LISTED ? ", ..." : "");
  return `Copied ${copied.length} of ${total} files: ${names}`;
}

/** Copies the files that differ on the board, and deletes none. The boot is a soft reset's. */
export async function copyScripts({ connection, project, work }: FlashRequest, scripts: Script[]): Promise<Flashed> {
  await connection.whenOpen(ABSENT_PORT_MS, work.signal);
  const copied: string[] = [];
  let current: string | undefined;
  const result = await project.uploadWith(async (log, signal) => {
    await BoardFiles.use(connection, { timeoutMs: ANSWER_MS, signal }, async (files) => {
      for (const { path, data } of scripts) {
        current = path;
        const content = contentOf(data);
        if (await files.holds(path, content)) continue;
        log(`Copying ${path}`);
        await files.put(path, content, (done) => work.progress(`${path}: ${done} of ${data.length} bytes`));
        copied.push(path);
      }
    });
  }, work);
  const notes = result.ok || copied.length > 0 ? [summary(copied, scripts.length)] : [];
  if (!result.ok)
    return { upload: { ...result, cause: current ? `${current}: ${result.cause}` : result.cause, notes } };

  const start = async (): Promise<Boot> => {
    const mark = await markBootNow(connection, "flash");
    await connection.exclusive(mark, (wire) => wire.write(SOFT_RESET));
    return { mark, reset: true };
  };
  return { upload: { ...result, notes }, firmware: { from: connection.journal.end, start } };
}
