import type { Bench } from "../bench/bench.ts";
import { readBytes } from "../journal/read-bytes.ts";
import { sendOnChange } from "./feed.ts";
import { forwardKeys } from "./keyboard.ts";
import type { Link } from "./link.ts";
import { linkPeer } from "./peer.ts";
import type { WatchRequest } from "./protocol.ts";
import { replayStart } from "./replay.ts";
import { Timeline } from "./timeline.ts";
import type { Update } from "./views.ts";

const PAUSE_MS = 20;
/**
 * How much output a page starts with, and goes on from after a skip.
 * @limit Output that the page's terminal opens with.
 * @past The newest, or the screen of a full-screen program.
 */
const REPLAY_BYTES = 128 * 1024;
const MAX_UPDATE_BYTES = 512 * 1024;
/** @limit Output that a page is behind. @past It skips to the present, and marks the gap. */
const MAX_BEHIND_BYTES = 4 * 1024 * 1024;

/** Streams one connection to the web page. Unlike `attach`, it skips output to keep up, and says how much. */
export async function watch(bench: Bench, request: WatchRequest, link: Link): Promise<void> {
  const connection = bench.workspace.connections.get(request.connection);
  const { journal } = connection;
  const timeline = new Timeline(bench.workspace, connection);
  const peer = await linkPeer(bench.workspace.stateDir, link);
  if (!request.readOnly) forwardKeys(bench, connection, "web", link, peer).catch(() => link.close());
  let position: number | undefined;

  const send = async (again: () => void): Promise<void> => {
    const { from, picture } =
      position !== undefined && position >= Math.max(journal.start, journal.end - MAX_BEHIND_BYTES)
        ? { from: position, picture: "" }
        : await replayStart(connection, REPLAY_BYTES);
    const hasOlder = from > (position ?? journal.start);
    const skipped = from - (position ?? from);
    position = Math.min(journal.end, from + MAX_UPDATE_BYTES);
    if (position < journal.end) again();
    const output = readBytes(journal, from, position).toString("base64");
    const [resizable, size] = [connection.resizable, connection.terminal.size];
    const entries = await timeline.advance(position, link.closed);
    const update: Update = { skipped, picture, size, resizable, output, end: position, hasOlder, ...entries };
    link.send({ event: update });
  };
  return sendOnChange(link, PAUSE_MS, (changed) => connection.subscribe(changed), send);
}
