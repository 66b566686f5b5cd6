import type { Bench } from "../bench/bench.ts";
import type { Connection } from "../connection/connection.ts";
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
/** Reads that are closer together than this share a timestamp. */
const STAMP_MS = 5;

function outputOf({ journal }: Connection, from: number, to: number): Pick<Update, "output" | "stamps"> {
  const pieces: Buffer[] = [];
  const stamps: Update["stamps"] = [];
  for (const record of journal.records(from, to)) {
    if (record.kind !== "received") continue;
    pieces.push(record.bytes);
    const [last, at] = [stamps.at(-1), Math.round(record.wallUs / 1000)];
    if (last && Math.abs(at - last[1]) < STAMP_MS) last[0] += record.bytes.length;
    else stamps.push([record.bytes.length, at]);
  }
  return { output: Buffer.concat(pieces).toString("base64"), stamps };
}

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
    const skipped = from - (position ?? from);
    position = Math.min(journal.end, from + MAX_UPDATE_BYTES);
    if (position < journal.end) again();
    const output = outputOf(connection, from, position);
    const {
      resizable,
      terminal: { size, fullScreen },
    } = connection;
    const entries = await timeline.advance(position, link.closed);
    const update: Update = { skipped, picture, size, resizable, fullScreen, ...output, ...entries };
    link.send({ event: update });
  };
  return sendOnChange(link, PAUSE_MS, (changed) => connection.subscribe(changed), send);
}
