import type { Connection } from "../connection/connection.ts";
import { readBytes } from "../journal/read-bytes.ts";

/** Where a person joins: the last lines, or for a full-screen program a picture of its screen. */
export async function opening(
  { journal, start, terminal, screen }: Connection,
  replayBytes: number,
): Promise<{ from: number; picture: string }> {
  const { end } = journal;
  const keys = terminal.applicationKeys ? "\x1b[?1h" : "";
  if (terminal.fullScreen) {
    const { text, cursor } = await screen.at(end);
    const rows = text.replaceAll("\n", "\r\n");
    return { from: end, picture: `${keys}\x1b[?1049h\x1b[2J\x1b[H${rows}\x1b[${cursor.row};${cursor.col}H` };
  }
  const oldest = Math.max(start, journal.start);
  if (end - replayBytes <= oldest) return { from: oldest, picture: keys };
  return { from: end - replayBytes + readBytes(journal, end - replayBytes, end).indexOf(0x0a) + 1, picture: keys };
}
