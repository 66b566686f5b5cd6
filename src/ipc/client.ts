import { once } from "node:events";
import { connect } from "node:net";
import { BenchError, codeOf } from "../base/errors.ts";
import { VERSION } from "../base/package-root.ts";
import type { Request } from "../tools/call-tool.ts";
import { GUARDED_TOOLS } from "../tools/table.ts";
import type { Fields } from "../tools/tool.ts";
import { Link } from "./link.ts";
import type {
  EventOf,
  RequestOf,
  RequestType,
  ResponseMessage,
  ResultOf,
  ServerInfo,
  ToolRequest,
} from "./protocol.ts";
import { type Listing, listings, withdraw } from "./registry.ts";

export type RunningServer = Listing & ServerInfo;

export interface FoundServers {
  running: RunningServer[];
  /** Servers that ended without removing their socket. The survey has removed it. */
  crashed: Listing[];
  /** Servers that accept a link but do not answer, as a suspended process does. */
  unresponsive: Listing[];
}

const HELLO_MS = 5000;

export function titleOf({ shared, pid }: Listing): string {
  return `${shared ? "shared bench" : "server"} (pid ${pid})`;
}

export function benchEnded(server: Listing): BenchError {
  return new BenchError(
    "bench_ended",
    `The ${titleOf(server)} has ended, and its connections with it.`,
    "What they printed is kept, and `log` reads it. Open them again to go on.",
  );
}

export function notAnswering(server: Listing): BenchError {
  return new BenchError(
    "bench_not_answering",
    `The ${titleOf(server)} does not answer.`,
    "If it was suspended with Ctrl-Z, resume it. Otherwise end that process and try again.",
  );
}

/** One request to a running server. */
export class ServerRequest<Type extends RequestType> {
  readonly link: Link;
  private readonly server: Listing;

  constructor(server: Listing, type: Type, request: RequestOf<Type>) {
    this.server = server;
    this.link = new Link(connect(server.address));
    this.link.send({ ...request, type, version: VERSION });
  }

  /** Returns the next event or the result. Throws the server's error, or `bench_ended`. */
  async next(): Promise<{ event: EventOf<Type> } | { result: ResultOf<Type> }> {
    const answer = await this.link.next<ResponseMessage<Type>>();
    if (!answer) throw benchEnded(this.server);
    if ("error" in answer) throw new BenchError(answer.error.code, answer.error.message, answer.error.hint);
    if (!("identifyAt" in answer)) return answer;
    // The server closes that pipe as soon as it knows.
    connect(answer.identifyAt)
      .on("error", () => {})
      .resume();
    return this.next();
  }

  /** Resolves with the result. The server sends events no faster than `onEvent` takes them. */
  async result(onEvent?: (event: EventOf<Type>) => unknown): Promise<ResultOf<Type>> {
    try {
      for (;;) {
        const answer = await this.next();
        if ("result" in answer) return answer.result;
        await onEvent?.(answer.event);
      }
    } finally {
      this.link.close();
    }
  }
}

/** True if a process listens on the server's socket. */
export async function isListening({ address }: Listing): Promise<boolean> {
  const socket = connect(address);
  try {
    await once(socket, "connect");
    return true;
  } catch (error) {
    if (codeOf(error) === "ECONNREFUSED" || codeOf(error) === "ENOENT") return false;
    // Other errors, such as a full backlog or a sandbox that forbids sockets, do not mean that the server is gone.
    return true;
  } finally {
    socket.destroy();
  }
}

async function requestInfo(server: Listing): Promise<ServerInfo | undefined> {
  const hello = new ServerRequest(server, "hello", {});
  const timer = setTimeout(() => hello.link.close(), HELLO_MS);
  const info = await hello.result().catch(() => undefined);
  clearTimeout(timer);
  return info;
}

/** Finds the servers of one project. The shared bench comes first. */
export async function findServers(
  stateDir: string,
  wanted: (server: Listing) => boolean = () => true,
): Promise<FoundServers> {
  const found: FoundServers = { running: [], crashed: [], unresponsive: [] };
  const ask = async (server: Listing): Promise<void> => {
    const info = await requestInfo(server);
    if (info) found.running.push({ ...server, ...info });
    else if (await isListening(server)) found.unresponsive.push(server);
    else if (listings(stateDir).some(({ file }) => file === server.file)) {
      withdraw(server);
      found.crashed.push(server);
    }
  };
  await Promise.all(listings(stateDir).filter(wanted).map(ask));
  found.running.sort((a, b) => Number(b.shared) - Number(a.shared) || a.pid - b.pid);
  return found;
}

export type CallWatch = Pick<Request, "signal" | "progress" | "clientLeft">;

/** Runs a tool on a server. An abort rejects with its reason, unless the tool returns what it has. */
export async function callOnServer(server: RunningServer, request: ToolRequest, watch: CallWatch): Promise<Fields> {
  const { signal, progress, clientLeft } = watch;
  const serverRequest = new ServerRequest(server, "tool", request);
  const cancel = (): void => {
    const left = clientLeft?.();
    if (!left) serverRequest.link.send({ cancel: true });
    const answers = GUARDED_TOOLS.some(
      ({ name, returnsWhenCancelled }) => name === request.tool && returnsWhenCancelled,
    );
    if (left || !answers) serverRequest.link.finish();
  };
  signal.addEventListener("abort", cancel);
  try {
    return await serverRequest.result(progress);
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    signal.removeEventListener("abort", cancel);
  }
}
