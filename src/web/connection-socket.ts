import { z } from "zod";
import { invalidArgument, reportOf } from "../base/errors.ts";
import { Exchange } from "../ipc/client.ts";
import type { ToKeyboard, Update } from "../ipc/views.ts";
import { type ConnectionInput, type ConnectionNews, MAX_TYPED_BYTES } from "./messages.ts";
import type { PageSocket } from "./page-socket.ts";
import { type Desk, serverNamed } from "./servers-socket.ts";
import { Traces } from "./traces.ts";

const SHOWN = z.strictObject({ shown: z.literal(true) });
const INPUT: z.ZodType<ConnectionInput> = z.union([
  SHOWN,
  z.strictObject({ typed: z.string().max(MAX_TYPED_BYTES) }),
  z.strictObject({ approved: z.boolean() }),
]);

async function relay(desk: Desk, query: URLSearchParams, page: PageSocket<ConnectionNews>): Promise<void> {
  const server = serverNamed(desk, query.get("server"));
  if (!server) throw invalidArgument("Its server has ended.", "Choose another connection.");
  const exchange = new Exchange(server, "watch", { connection: query.get("name") ?? "", readOnly: desk.watchOnly });
  const traces = new Traces();
  let shown = (): void => {};
  page.closed.addEventListener("abort", () => {
    exchange.link.close();
    shown();
  });
  page.receive<ConnectionInput>(desk.watchOnly ? SHOWN : INPUT, async (input) => {
    if ("shown" in input) return shown();
    exchange.link.send(input);
    await exchange.link.drained();
  });
  // A browser takes all that a socket brings, however far its page is behind, so the page itself asks for more.
  await exchange.result(async (event: Update | ToKeyboard) => {
    if (page.closed.aborted) return;
    if (!("output" in event)) return page.send(event);
    const { stamps: _stamps, ...update } = event;
    const wanted = new Promise<void>((resolve) => (shown = resolve));
    await Promise.all([page.send({ ...update, traces: traces.take(event) }), wanted]);
  });
}

/** One connection's output, timeline and numbers go to the page, and its keys come back. */
export async function serveConnection(
  desk: Desk,
  query: URLSearchParams,
  page: PageSocket<ConnectionNews>,
): Promise<void> {
  await relay(desk, query, page).catch((error: unknown) => page.send({ note: reportOf(error).message }));
  page.close();
}
