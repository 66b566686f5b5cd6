import { PassThrough, Writable } from "node:stream";
import type { Session } from "../bench/session.ts";
import type { Link } from "../ipc/link.ts";
import type { Peer } from "../ipc/peer.ts";
import { peers } from "./approval.ts";
import { serveStreams } from "./streams.ts";

/** Serves a client of the shared bench until it has gone. While it reads no replies, none of its requests are read. */
export async function serveRelayed(session: Session, link: Link, peer: Peer): Promise<void> {
  peers.set(session, peer);
  const input = new PassThrough();
  const output = new Writable({
    decodeStrings: false,
    write(message: string, _encoding, done) {
      link.sendLine(message.trimEnd());
      done();
    },
  });
  // It never queues, so that the link's bound covers all that is unsent.
  Object.defineProperty(output, "writableNeedDrain", { get: () => link.behind });
  const served = serveStreams(session, input, output, ({ message }) => process.stderr.write(`benchwire: ${message}\n`));
  for (let line = await link.nextLine(); line !== undefined; line = await link.nextLine()) {
    await link.drained();
    if (link.closed.aborted) break;
    input.write(`${line}\n`);
  }
  await served.close();
}
