// X/YMODEM on a console, where the other end is a command that may fail to start or miss a cancel.
import { BenchError } from "../base/errors.ts";
import type { BorrowedWire } from "../connection/borrowed-wire.ts";
import type { Connection } from "../connection/connection.ts";
import { quotable } from "../connection/wire-reader.ts";
import { readBytes } from "../journal/read-bytes.ts";
import { CTRL_U, promptWithin } from "./choose-method.ts";
import { type ByteChannel, CANCEL } from "./link.ts";
import { type TransferOptions, type TransferResult, transferFile } from "./transfer.ts";

/** The silence after which a prompt means that the command has ended. */
const PROMPT_MS = 300;
const RECENT_BYTES = 2048;
const CANCEL_ATTEMPTS = 3;
/** lrzsz takes over a second to exit after a cancel. */
const CANCEL_MS = 1500;

/** The command's output, if it has ended at the prompt. The prompt may have echoed our requests for the file. */
function outputBeforePrompt({ journal, prompts, lastHeardMs }: Connection, from: number): string | undefined {
  if (performance.now() - lastHeardMs < PROMPT_MS) return undefined;
  const text = readBytes(journal, Math.max(from, journal.end - RECENT_BYTES), journal.end).toString("latin1");
  const lineStart = text.lastIndexOf("\n");
  const line = quotable(text.slice(lineStart + 1)).replace(/ ?C+$/, "");
  const atPrompt = lineStart >= 0 && line !== "" && prompts.silenceFor(`${line} `) !== undefined;
  return atPrompt ? quotable(text.slice(0, lineStart)) : undefined;
}

/** Fails a read once the prompt is back, unless the transfer has begun. */
function watchingForPrompt(target: Connection, wire: BorrowedWire, from: number, begun: () => boolean): ByteChannel {
  return {
    write: (bytes) => wire.write(bytes),
    unread: (count) => wire.unread(count),
    async read(timeoutMs) {
      const bytes = await wire.read(timeoutMs);
      const output = bytes.length > 0 || begun() ? undefined : outputBeforePrompt(target, from);
      if (output === undefined) return bytes;
      // Drop our requests from the command line.
      if (wire.binary) await wire.write(Buffer.from(CTRL_U));
      throw new BenchError(
        "transfer_failed",
        `The command ended before the transfer began. Its output: ${JSON.stringify(output)}`,
        "Correct `command`. At a shell or a MicroPython prompt, leave out `command` and `method`: the device then needs no such program.",
      );
    },
  };
}

/** A program that is still starting drops its input, and the cancel with it. So this repeats it until the prompt is back. */
async function recoverPrompt(target: Connection): Promise<void> {
  const { signal } = new AbortController();
  for (let attempt = 0; attempt < CANCEL_ATTEMPTS && target.state === "open"; attempt++) {
    if (await promptWithin(target, CANCEL_MS, signal)) return;
    await target.exclusive(target.journal.end, (wire) => wire.write(CANCEL));
  }
}

/** `typed` is true if a command was typed at `from` to start the other end. */
export async function transferOverModem(
  target: Connection,
  from: number,
  typed: boolean,
  options: TransferOptions,
): Promise<{ result: TransferResult; next: number }> {
  let begun = false;
  const progress = (done: number, total?: number): void => {
    begun = true;
    options.progress(done, total);
  };
  try {
    return await target.exclusive(from, async (wire) => {
      const channel = typed ? watchingForPrompt(target, wire, from, () => begun) : wire;
      const result = await transferFile(channel, { ...options, progress });
      return { result, next: wire.position };
    });
  } catch (error) {
    if (typed && options.signal?.aborted && target.prompts.settled) await recoverPrompt(target).catch(() => {});
    throw error;
  }
}
