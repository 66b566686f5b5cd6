import { once } from "node:events";
import { codeOf, invalidArgument, reportOf } from "../base/errors.ts";
import { clientOptionsOf } from "../bench/options.ts";
import { benchEnded, type RunningServer, ServerRequest, titleOf } from "../ipc/client.ts";
import { type Link, linesOf, MAX_REQUEST_LENGTH } from "../ipc/link.ts";
import type { ServerFlags } from "./flags.ts";
import { printError, printNotice } from "./output.ts";
import { joinShared } from "./shared-bench.ts";

type Id = string | number;

const SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId";

interface Message {
  id?: Id;
  method?: string;
  params?: {
    requestId?: Id;
    uri?: string;
    notifications?: { toolsListChanged?: boolean };
    _meta?: { [SUBSCRIPTION_ID]?: Id };
  };
}

const INTERNAL_ERROR = -32603;
/** The id prefix of requests that are replayed to a new bench. Their replies are dropped: the client has had them. */
const REPLAYED = "benchwire-replayed";

/** Returns an empty message for invalid JSON, which is passed on for the bench to report. */
function parsed(line: string): Message {
  try {
    return JSON.parse(line) ?? {};
  } catch {
    return {};
  }
}

/**
 * Relays stdio to the shared bench. It outlives the bench, because few clients restart a server that ends. The next
 * request starts a new bench, and the client's handshake and subscriptions are replayed to it.
 */
class Relay {
  private link: Link | undefined;
  private readonly unanswered = new Set<Id>();
  private readonly handshake = new Map<string, Message>();
  /** Requests of protocol version 2026-07-28 that stay open. Their notifications carry their own id. */
  private readonly listens = new Map<Id | undefined, Message>();
  private readonly flags: ServerFlags;

  constructor(flags: ServerFlags) {
    this.flags = flags;
  }

  async connect(retries = 1): Promise<void> {
    const server = await joinShared(this.flags);
    const serverRequest = new ServerRequest(server, "mcp", { client: clientOptionsOf(this.flags) });
    try {
      await serverRequest.next();
    } catch (error) {
      // The bench may have exited for idleness just as we connected.
      if (retries > 0 && codeOf(error) === "bench_ended") return this.connect(retries - 1);
      throw error;
    }
    if (this.flags.project !== undefined && !server.keepsLogFiles)
      printNotice(`The ${titleOf(server)} was started without -C, so it keeps no logs/NAME.log. Use \`log --follow\`.`);
    this.link = serverRequest.link;
    for (const [index, message] of [...this.handshake.values()].entries())
      this.link.send({ ...message, id: message.id === undefined ? undefined : `${REPLAYED}-${index}` });
    for (const message of this.listens.values()) this.link.send(message);
    this.announceTools();
    void this.passReplies(this.link, server);
  }

  /** A new bench may have other tools than the one it replaces, if benchwire.toml changed between them. */
  private announceTools(): void {
    const listening = [...this.listens.values()].filter(({ params }) => params?.notifications?.toolsListChanged);
    const audiences = listening.map(({ id }): object => ({ _meta: { [SUBSCRIPTION_ID]: id } }));
    if (this.handshake.has("notifications/initialized")) audiences.push({});
    for (const params of audiences)
      process.stdout.write(
        `${JSON.stringify({ jsonrpc: "2.0", method: "notifications/tools/list_changed", params })}\n`,
      );
  }

  async pass(line: string): Promise<void> {
    const message = parsed(line);
    const { id, method } = message;
    if (id !== undefined && method !== undefined) {
      if (!this.link) await this.connect().catch((error: unknown) => this.fail([id], error));
      if (this.link) this.unanswered.add(id);
    }
    this.remember(message);
    this.link?.sendLine(line);
    await this.link?.drained();
  }

  private remember(message: Message): void {
    const { method, params } = message;
    if (method === "initialize" || method === "notifications/initialized") this.handshake.set(method, message);
    if (method === "resources/subscribe") this.handshake.set(`${params?.uri}`, message);
    if (method === "resources/unsubscribe") this.handshake.delete(`${params?.uri}`);
    if (method === "subscriptions/listen" && this.link) this.listens.set(message.id, message);
    if (method === "notifications/cancelled") this.forget(params?.requestId ?? "");
  }

  private forget(id: Id): void {
    this.unanswered.delete(id);
    this.listens.delete(id);
  }

  private async passReplies(link: Link, server: RunningServer): Promise<void> {
    for (let line = await link.nextLine(); line !== undefined; line = await link.nextLine()) {
      const { id, method, params } = parsed(line);
      if (String(id).startsWith(REPLAYED)) continue;
      // Pass on only the first bench's acknowledgement of a subscription.
      const acknowledges = method === "notifications/subscriptions/acknowledged";
      if (acknowledges && !this.unanswered.delete(params?._meta?.[SUBSCRIPTION_ID] ?? "")) continue;
      if (id !== undefined && method === undefined) this.forget(id);
      if (!process.stdout.write(`${line}\n`)) await once(process.stdout, "drain");
    }
    this.link = undefined;
    this.fail([...this.unanswered], benchEnded(server));
    for (const id of this.unanswered) this.forget(id);
  }

  private fail(ids: Id[], failure: unknown): void {
    printError(failure);
    const data = reportOf(failure);
    const error = { code: INTERNAL_ERROR, message: `${data.message} ${data.hint}`, data };
    for (const id of ids) process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", id, error })}\n`);
  }
}

export async function relay(flags: ServerFlags): Promise<never> {
  if (flags.transport === "http")
    throw invalidArgument("--shared relays stdio, not HTTP.", "Run `benchwire serve --transport http` to have both.");
  const leave = (): never => process.exit(0);
  process.stdout.on("error", leave);
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, leave);
  const joined = new Relay(flags);
  await joined.connect();
  for await (const line of linesOf(process.stdin, MAX_REQUEST_LENGTH)) await joined.pass(line);
  return leave();
}
