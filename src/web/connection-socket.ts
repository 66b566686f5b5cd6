import * as z from "zod";
import { invalidArgument, reportOf } from "../base/errors.ts";
import { ServerRequest } from "../ipc/client.ts";
import type { InputFeedback, Update } from "../ipc/views.ts";
import { type ConnectionInput, type ConnectionMessage, MAX_TYPED_BYTES } from "./messages.ts";
import type { PageSocket } from "./page-socket.ts";
import { type PageContext, serverNamed } from "./servers-socket.ts";

const SHOWN = z.strictObject({ shown: z.literal(true) });
const INPUT: z.ZodType<ConnectionInput> = z.union([SHOWN, z.strictObject({ typed: z.string().max(MAX_TYPED_BYTES) })]);

async function relay(context: PageContext, query: URLSearchParams, page: PageSocket<ConnectionMessage>): Promise<void> {
  const server = serverNamed(context, query.get("server"));
  if (!server) throw invalidArgument("Its server has ended.", "Choose another connection.");
  const serverRequest = new ServerRequest(server, "watch", {
    connection: query.get("name") ?? "",
    readOnly: context.watchOnly,
  });
  let shown = (): void => {};
  page.closed.addEventListener("abort", () => {
    serverRequest.link.close();
    shown();
  });
  page.receive<ConnectionInput>(context.watchOnly ? SHOWN : INPUT, async (input) => {
    if ("shown" in input) return shown();
    serverRequest.link.send(input);
    await serverRequest.link.drained();
  });
  // Browsers apply no backpressure to a WebSocket, so wait until the page says that it has shown each update.
  await serverRequest.result(async (event: Update | InputFeedback) => {
    if (page.closed.aborted) return;
    if (!("output" in event)) return page.send(event);
    const wanted = new Promise<void>((resolve) => (shown = resolve));
    await Promise.all([page.send(event), wanted]);
  });
}

/** Streams one connection's output and timeline to the page, and passes the page's keys back. */
export async function serveConnection(
  context: PageContext,
  query: URLSearchParams,
  page: PageSocket<ConnectionMessage>,
): Promise<void> {
  await relay(context, query, page).catch((error: unknown) => page.send({ note: reportOf(error).message }));
  page.close();
}
