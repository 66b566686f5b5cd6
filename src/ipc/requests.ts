import { randomUUID } from "node:crypto";
import type { Socket } from "node:net";
import { BenchError, reportOf, unsupported } from "../base/errors.ts";
import { VERSION } from "../base/package-root.ts";
import { Session } from "../bench/session.ts";
import { attach } from "./attach.ts";
import type { CallWatch } from "./client.ts";
import { followLog } from "./follow.ts";
import type { Host, Sharing } from "./host.ts";
import { Link, MAX_REQUEST_LENGTH } from "./link.ts";
import { linkPeer } from "./peer.ts";
import type { RequestOf, RequestType, ResultOf } from "./protocol.ts";
import { runTool } from "./run-tool.ts";

/** Handles one type of request. If it returns undefined, no result is sent. */
type Handler<Type extends RequestType> = (
  request: RequestOf<Type>,
  host: Host,
  link: Link,
) => Promise<ResultOf<Type> | undefined>;

const ANY_VERSION: readonly RequestType[] = ["hello", "stop"];

function sharingOf({ sharing }: Host): Sharing {
  if (sharing) return sharing;
  throw unsupported("This server belongs to one client, and ends with it.", "Start the client with --shared.");
}

/** To add a request, add a handler here and its types to `Requests`. */
const HANDLERS: { [Type in RequestType]: Handler<Type> } = {
  hello: async (_, host) => host.info(),

  async stop({ ifIdle }, host, link) {
    const sharing = sharingOf(host);
    if (ifIdle && (host.busy || !sharing.endsWhenIdle)) return null;
    sharing.stop();
    await link.nextLine();
    return undefined;
  },

  async mcp({ client }, host, link) {
    const sharing = sharingOf(host);
    const session = await Session.open(host.bench, { ...client, grantedTools: sharing.grantedTools });
    const peer = await linkPeer(host.bench.workspace.stateDir, link);
    link.send({ event: "ready" });
    await sharing.serveMcp(session, link, peer).finally(() => session.end());
    return undefined;
  },

  async session({ client }, { bench, sharing, sessions }, link) {
    const { tools, readOnly } = client;
    const id = randomUUID();
    sessions.set(id, await Session.open(bench, { tools, readOnly, grantedTools: sharing?.grantedTools }));
    link.send({ event: { id } });
    await link.nextLine();
    sessions.get(id)?.end();
    sessions.delete(id);
    return undefined;
  },

  tool(request, { bench, sharing, sessions }, link) {
    const ended = new AbortController();
    let cancelled = false;
    void link.nextLine().then((line) => {
      cancelled = line !== undefined;
      ended.abort();
    });
    const watch: CallWatch = {
      signal: ended.signal,
      clientLeft: () => !cancelled,
      progress: (event) => link.behind || link.send({ event }),
    };
    if (request.session === undefined)
      return runTool(bench, request, { ...watch, grantedTools: sharing?.grantedTools });
    const session = sessions.get(request.session);
    if (!session) throw new BenchError("client_closed", "This client's session has ended.", "Connect again.");
    return session.call(request.tool, request.args, { ...watch, neverJob: true });
  },

  follow: ({ args }, { bench }, link) => followLog(bench.workspace, args, link),
  attach: (request, { bench }, link) => attach(bench, request, link),
  overview: async (_, { bench }, link) => void (await (await import("./overview.ts")).sendOverviews(bench, link)),
  watch: async (request, { bench }, link) => void (await (await import("./watch.ts")).watch(bench, request, link)),
  recover: async (request, { bench }, link) => (await import("./recover.ts")).recover(bench, request, link),
  pending: async (_, { bench }) => bench.workspace.approvals.pending(),

  async decide({ id, approved, by = "terminal" }, { bench }, link) {
    await (await linkPeer(bench.workspace.stateDir, link)).requirePerson();
    return bench.workspace.approvals.decide(id, approved, by);
  },
};

async function handle(host: Host, link: Link): Promise<unknown> {
  const request = await link.next<{ type: RequestType; version: string }>();
  if (!request) return undefined;
  const { type, version } = request;
  const run = (): Promise<unknown> => HANDLERS[type](request as never, host, link);
  if (ANY_VERSION.includes(type)) return run();
  if (version !== VERSION || !Object.hasOwn(HANDLERS, type)) {
    throw new BenchError(
      "other_version",
      `The running server is Benchwire ${VERSION}, and this command is ${version}.`,
      host.sharing
        ? "Run `benchwire stop`, which closes its connections, and try again."
        : "Restart the client that started it, or use the same version.",
    );
  }
  host.clients++;
  try {
    return await run();
  } finally {
    host.clients--;
    host.lastLeftMs = performance.now();
  }
}

export async function serveSocket(host: Host, socket: Socket): Promise<void> {
  const link = new Link(socket, MAX_REQUEST_LENGTH);
  try {
    const result = await handle(host, link);
    if (result !== undefined) link.send({ result });
  } catch (error) {
    link.send({ error: reportOf(error) });
  }
  link.finish();
}
