import { messageOf, unsupported } from "../../base/errors.ts";
import { KeyedMutex } from "../../base/mutex.ts";
import { described } from "../../tools/arguments.ts";
import { type DialectTool, dialectTool, perClient } from "../dialect.ts";
import { connection_id, from, RX } from "./arguments.ts";
import type { Budget } from "./budget.ts";
import { PortView } from "./port-view.ts";
import { Receiver, startOf } from "./receiver.ts";
import { Subscription } from "./subscription.ts";

/**
 * For each client, the functions that stop its subscriptions, by connection id. Each resolves once the summary is sent.
 */
const stateOf = perClient(() => ({ stoppers: new Map<string, () => Promise<void>>(), mutex: new KeyedMutex() }));

const subscribeTool = (budget: Budget): DialectTool =>
  dialectTool({
    name: "subscribe",
    description:
      "Stream output as logging notifications (logger serial:ID): chunks or frames, then a summary. It ends at a match, max_frames, silence, timeout_ms (default none), close or unsubscribe. It replaces your earlier one on the connection, and your cursor stays.",
    effect: "none",
    needs: ["read"],
    input: { connection_id, from: described("Default: now", from), ...RX },
    async run(args, call) {
      const { workspace, caller, channel, signal } = call;
      const id = args.connection_id;
      if (!channel) {
        throw unsupported(
          "This client's MCP version has no logging notifications between calls.",
          `Use read, or listen to the resource serial://connections/${id}/raw.`,
        );
      }
      const view = PortView.withId(workspace, id);
      const start = startOf(view, caller, args.from ?? { type: "now" });
      const receiver = await Receiver.prepare(view, args);
      const { stoppers, mutex } = stateOf(call);
      return mutex.runExclusive(id, signal, async () => {
        const replaced_previous = stoppers.has(id);
        await stoppers.get(id)?.();
        const stopping = new AbortController();
        const abort = (): void => stopping.abort();
        const done = budget
          .reserve(receiver.maxBytes, () => new Subscription(receiver, start, caller, channel).run(stopping.signal))
          .catch((error: unknown) =>
            channel.send(`serial:${id}`, { connection_id: id, stop_reason: "read_error", error: messageOf(error) }),
          )
          .finally(() => {
            stoppers.delete(id);
            channel.closed.removeEventListener("abort", abort);
          });
        stoppers.set(id, () => {
          abort();
          return done;
        });
        if (channel.closed.aborted) abort();
        else channel.closed.addEventListener("abort", abort);
        const { max_buffered_bytes, poll_interval_ms } = view.settings;
        const { encoding } = args;
        return { fields: { ...view.identity, encoding, max_buffered_bytes, poll_interval_ms, replaced_previous } };
      });
    },
  });

const unsubscribe = dialectTool({
  name: "unsubscribe",
  description: "End your subscription on a connection, if there is one.",
  effect: "none",
  needs: ["read"],
  input: { connection_id },
  run({ connection_id: id }, call) {
    const { stoppers, mutex } = stateOf(call);
    const name = PortView.all(call.workspace).find(({ port }) => port.name === id)?.name ?? null;
    return mutex.runExclusive(id, call.signal, async () => {
      const was_active = stoppers.has(id);
      await stoppers.get(id)?.();
      return { fields: { connection_id: id, name, was_active } };
    });
  },
});

export function subscriptionTools(budget: Budget): DialectTool[] {
  return [subscribeTool(budget), unsubscribe];
}
