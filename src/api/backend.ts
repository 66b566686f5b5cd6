// The two places where a library client's calls can run: on the project's server, or on a bench in this process.
import { isMainThread } from "node:worker_threads";
import { BenchError, unsupported } from "../base/errors.ts";
import { killAllChildrenNow } from "../base/process-tree.ts";
import { Bench } from "../bench/bench.ts";
import { type BenchOptions, clientOptionsOf } from "../bench/options.ts";
import { projectFolder, projectState } from "../bench/places.ts";
import { Session } from "../bench/session.ts";
import { mismatchError, mismatchOf, pickServer } from "../ipc/choose.ts";
import {
  type CallWatch,
  callOnServer,
  findServers,
  notAnswering,
  type RunningServer,
  ServerRequest,
} from "../ipc/client.ts";
import { Host } from "../ipc/host.ts";
import { listen } from "../ipc/listen.ts";
import type { Fields } from "../tools/tool.ts";

export interface Backend {
  call(tool: string, args: Fields, watch: CallWatch): Promise<Fields>;
  close(): Promise<void>;
}

type Options = BenchOptions & { pid?: number };

async function joinServer(server: RunningServer, options: Options): Promise<Backend> {
  const client = clientOptionsOf(options);
  const serverRequest = new ServerRequest(server, "session", { client });
  const opened = await serverRequest.next().catch((error: unknown) => {
    serverRequest.link.close();
    throw error;
  });
  const session = "event" in opened ? opened.event.id : undefined;
  // Only a running call keeps the host process alive.
  serverRequest.link.socket.unref();
  return {
    call: (tool, args, watch) => callOnServer(server, { tool, args, client, session }, watch),
    close: async () => serverRequest.link.close(),
  };
}

/** A bench in this process. The project's clients in this process share it, and the last to leave closes it. */
class EmbeddedBench {
  static readonly open = new Set<EmbeddedBench>();
  readonly host: Host;
  private readonly listening: Promise<() => void>;
  private readonly killChildren = (): void => killAllChildrenNow();
  private clients = 0;

  constructor(options: Options) {
    // The serial binding polls on the main thread's event loop, whichever thread opened the port.
    if (!isMainThread) {
      throw unsupported(
        "No server runs for this project, and a bench cannot start in a worker thread.",
        'Connect from a main thread (in vitest, pool: "forks"), or start `benchwire serve` first.',
      );
    }
    // `tools` limits one client, not the others that come later.
    const benchOptions = { ...options, tools: undefined };
    this.host = new Host(new Bench(benchOptions));
    // The socket lets a person use `benchwire approve`, `attach` and `ui`. The library works without it.
    this.listening = listen(this.host, { embedded: true }).catch((error: BenchError) => {
      process.emitWarning(error.message, { type: "BenchwireWarning", code: error.code, detail: error.hint });
      return () => {};
    });
    process.on("exit", this.killChildren);
    EmbeddedBench.open.add(this);
  }

  async join(options: Options): Promise<Backend> {
    this.clients++;
    try {
      const [session] = await Promise.all([Session.open(this.host.bench, clientOptionsOf(options)), this.listening]);
      return {
        call: (tool, args, watch) => session.call(tool, args, { ...watch, neverJob: true }),
        close: () => {
          session.end();
          return this.leave();
        },
      };
    } catch (error) {
      await this.leave();
      throw error;
    }
  }

  private async leave(): Promise<void> {
    if (--this.clients > 0) return;
    EmbeddedBench.open.delete(this);
    (await this.listening)();
    await this.host.bench.close();
    process.off("exit", this.killChildren);
  }
}

/** A bench that another program's library started ends with that program, so it is joined only by `pid`. */
async function findServer(stateDir: string, { pid }: Options): Promise<RunningServer | undefined> {
  const { running: servers, unresponsive } = await findServers(stateDir, (server) =>
    pid === undefined ? !server.embedded : server.pid === pid,
  );
  if (servers.length === 0 && unresponsive[0]) throw notAnswering(unresponsive[0]);
  if (servers.length === 0 && pid !== undefined)
    throw new BenchError("no_server", `No server of this project has pid ${pid}.`, "Leave out pid.");
  return pickServer(servers, undefined, false);
}

function findEmbedded(stateDir: string, options: Options): EmbeddedBench | undefined {
  if (options.pid !== undefined && options.pid !== process.pid) return undefined;
  return [...EmbeddedBench.open].find(
    ({ host }) =>
      host.bench.workspace.stateDir === stateDir &&
      (options.readOnly || !host.bench.readOnly) &&
      !mismatchOf({ ...host.info(), project: host.bench.workspace.projectDir }, options),
  );
}

export async function openBackend(options: Options): Promise<Backend> {
  const stateDir = projectState(projectFolder(options.project), { root: options.stateDir }).folder;
  const server = findEmbedded(stateDir, options) ? undefined : await findServer(stateDir, options);
  const mismatch = server && mismatchOf(server, options);
  if (server && !mismatch) return joinServer(server, options);
  if (server && mismatch && (server.connections.length > 0 || options.pid !== undefined))
    throw mismatchError(server, mismatch);
  // Look again, since another `connect` may have started a bench during the survey.
  return (findEmbedded(stateDir, options) ?? new EmbeddedBench(options)).join(options);
}
