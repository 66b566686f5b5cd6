import type { Connection } from "../connection/connection.ts";
import { readBytes } from "../journal/read-bytes.ts";
import { paint } from "../text/paint.ts";
import { openEmulator, play } from "../text/screen.ts";

/** What a replay needs of a connection. */
export type ReplaySource = Pick<Connection, "journal" | "start" | "terminal" | "resizable">;

/**
 * @limit Output that is replayed to rebuild a drawn screen, for the page or `attach`.
 * @past What was drawn earlier, and not again since, is blank.
 */
const DRAWING_BYTES = 8 * 1024 * 1024;
const ENTER_FULL_SCREEN = "\x1b[?1049h";
const [LF, ESC] = [0x0a, 0x1b];

/** The start of the first whole line in the `count` bytes before `end`. Output with no lines is cut at an escape. */
function lineStart({ journal, start }: ReplaySource, end: number, count: number): number {
  const oldest = Math.max(start, journal.start);
  if (end - count <= oldest) return oldest;
  const bytes = readBytes(journal, end - count, end);
  return end - count + (bytes.indexOf(LF) + 1 || Math.max(0, bytes.indexOf(ESC)));
}

/** Up to `count` bytes of what went to the main screen before `end`, without the full-screen programs in between. */
function mainScreenBefore(source: ReplaySource, end: number, count: number): string {
  const { journal, terminal } = source;
  const from = lineStart(source, end, count);
  const span = terminal.modes.spans.findLast(({ to }) => end - count < to && to <= end);
  if (!span) return terminal.modes.standingAt(from) + readBytes(journal, from, end).toString();
  return mainScreenBefore(source, span.from, count - (end - span.to)) + readBytes(journal, span.to, end).toString();
}

/** Replays the output from `begin` to `end` on a terminal of its own, and returns the sequences that draw the result. */
async function drawing({ journal, terminal, resizable }: ReplaySource, begin: number, end: number): Promise<string> {
  const { modes, size } = terminal;
  const from = Math.max(begin, end - DRAWING_BYTES);
  const setup = (modes.spanAt(from) ? ENTER_FULL_SCREEN : "") + modes.standingAt(from);
  // On a port's main screen, the page takes LF alone as a line ending.
  const emulator = await openEmulator({ ...size, convertEol: !resizable && !modes.spanAt(end) });
  try {
    await new Promise<void>((parsed) => emulator.write(setup, parsed));
    await play(emulator, journal.blocks(from, end));
    return paint(emulator);
  } finally {
    emulator.dispose();
  }
}

/**
 * Where a new viewer starts, about `replayBytes` before the end. `picture` puts its terminal in the state that the
 * output before `from` would have left.
 */
export async function replayStart(
  source: ReplaySource,
  replayBytes: number,
): Promise<{ from: number; picture: string }> {
  const { journal, start, terminal } = source;
  const { modes } = terminal;
  const recent = lineStart(source, journal.end, replayBytes);
  const running = modes.spanAt(journal.end);
  if (running) {
    // The program may have drawn at another size, so its screen is rebuilt up to its last whole sequence.
    const from = Math.max(recent, modes.lastEnd);
    const behind = mainScreenBefore(source, running.from, replayBytes);
    const settings = ENTER_FULL_SCREEN + modes.standingAt(from);
    return { from, picture: behind + settings + (await drawing(source, running.from, from)) };
  }
  const ended = modes.spanAt(recent) ?? modes.spanAt(journal.end - replayBytes);
  const from = ended?.to ?? recent;
  const behind = ended ? mainScreenBefore(source, ended.from, replayBytes) : "";
  // A dashboard draws its labels once, and then only changes values or scrolls a region.
  const drawn = !ended && from > start && (modes.addressedAt > from || modes.hasScrollRegion);
  return { from, picture: behind + modes.standingAt(from) + (drawn ? await drawing(source, start, from) : "") };
}
