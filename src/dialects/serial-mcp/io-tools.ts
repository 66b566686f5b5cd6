import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, unsupported } from "../../base/errors.ts";
import { markBootNow } from "../../board/reset.ts";
import type { PortConnection } from "../../connection/port/port-connection.ts";
import { checkWriteSize } from "../../connection/send.ts";
import { deadlineAfter } from "../../connection/writer.ts";
import { described, flag, required, type Values, verbatim, withDefault } from "../../tools/arguments.ts";
import type { Fields } from "../../tools/tool.ts";
import type { LineLevels } from "../../transport/transport.ts";
import { type DialectTool, dialectTool } from "../dialect.ts";
import { connection_id, decoded, duration, encoding, from, object, RX, TX } from "./arguments.ts";
import type { Budget } from "./budget.ts";
import { txFramer } from "./framing.ts";
import { PortView } from "./port-view.ts";
import { receive } from "./receive.ts";
import { Receiver, startOf } from "./receiver.ts";

export interface Pulse {
  held: LineLevels;
  holdMs: number;
  released: LineLevels;
}

/** A reset with the caller's own levels, which are released even if it is cancelled. Returns the offset before it. */
async function resetByPulse(connection: PortConnection, pulse: Pulse, signal: AbortSignal): Promise<number> {
  const { lines } = connection.requireTransport();
  if (!lines)
    throw unsupported(`${connection.name} has no DTR or RTS line.`, "Ask for no reset, and press the board's button.");
  // Custom DTR/RTS levels need the `control` permission as well as `reset`.
  connection.guard.admit({ type: "reset" }, { type: "control" });
  const mark = await markBootNow(connection, "reset");
  try {
    await lines.set(pulse.held);
    await sleep(pulse.holdMs, undefined, { signal });
  } finally {
    // A board with native USB may have left the bus by now.
    await lines.set(pulse.released).catch((error: unknown) => {
      if (codeOf(error) !== "disconnected") throw error;
    });
  }
  return mark;
}

const READ_TIMEOUT_MS = 1000;
const BOOT_TIMEOUT_MS = 5000;

const WRITE = { connection_id, data: required(verbatim()), encoding, ...TX };

/** Checks and frames the data. Returns a function that sends it. */
function prepareWrite(
  view: PortView,
  args: Values<typeof WRITE>,
): (signal: AbortSignal, deadlineMs?: number) => Promise<Fields> {
  const { port } = view;
  const payload = decoded(args.data, args.encoding, "data");
  checkWriteSize(payload.length);
  const frame = txFramer(args, view.settings);
  const bytes = frame?.(payload) ?? payload;
  checkWriteSize(bytes.length);
  return async (signal, deadlineMs) => {
    if (frame) port.secrets.inspect(bytes);
    // Mark the frame as whole, so that a guard does not hold it back as an unfinished line.
    if (frame) port.guard.admit({ type: "write", bytes, whole: true });
    const bytes_written = bytes.length > 0 ? await port.write(bytes, signal, { deadlineMs }) : 0;
    view.counters.write_ops++;
    return { ...view.identity, bytes_written, decoded_bytes: payload.length, encoding: args.encoding };
  };
}

const write = dialectTool({
  name: "write",
  description:
    "Send data as it is, or framed by tx_framing or protocol. No line ending is added otherwise. To get the reply too, use transact.",
  effect: "device",
  needs: ["send"],
  input: WRITE,
  async run(args, { workspace, signal }) {
    const view = PortView.withId(workspace, args.connection_id);
    return { fields: await prepareWrite(view, args)(signal), about: view.port };
  },
});

const readTool = (budget: Budget): DialectTool =>
  dialectTool({
    name: "read",
    description:
      "Read received bytes and move your cursor past them; they stay replayable with from. Unread bytes return at once unless there is a match or framing. Otherwise it waits for the match, max_frames, silence or timeout_ms (default 1000). A glob must cover a whole line. Bytes that are not UTF-8 come as hex.",
    effect: "none",
    needs: ["read"],
    input: { connection_id, from: described("Default: cursor", from), ...RX },
    async run(args, call) {
      const view = PortView.withId(call.workspace, args.connection_id);
      const receiver = await Receiver.prepare(view, args);
      const start = startOf(view, call.caller, args.from ?? { type: "cursor" });
      const reading = { ...start, liveFrom: view.port.journal.end, timeoutMs: args.timeout_ms ?? READ_TIMEOUT_MS };
      const { fields, next } = await budget.reserve(receiver.maxBytes, () => receive(receiver, reading, call));
      return { fields, about: view.port, read: { reader: call.caller, next } };
    },
  });

const transactTool = (budget: Budget): DialectTool =>
  dialectTool({
    name: "transact",
    description:
      "write, then read what follows, in one call. Give match, no_new_rx_timeout_ms or rx_framing.max_frames to return before timeout_ms (default 1000).",
    effect: "device",
    needs: ["send"],
    input: { ...WRITE, from: described("Default: now, just before the write", from), ...RX },
    async run(args, call) {
      const { caller, signal } = call;
      const view = PortView.withId(call.workspace, args.connection_id);
      const { port } = view;
      const [send, receiver] = [prepareWrite(view, args), await Receiver.prepare(view, args)];
      const deadlineMs = deadlineAfter(args.timeout_ms);
      return budget.reserve(receiver.maxBytes, () =>
        port.exchange(signal, deadlineMs, async () => {
          const start = startOf(view, caller, args.from ?? { type: "now" });
          const reading = { ...start, liveFrom: port.journal.end, timeoutMs: args.timeout_ms ?? READ_TIMEOUT_MS };
          const written = await send(signal, deadlineMs);
          const { fields, next } = await receive(receiver, reading, call);
          return {
            fields: { ...view.identity, write: written, read: fields },
            about: port,
            read: { reader: caller, next },
          };
        }),
      );
    },
  });

const level = required(flag());

const captureBootTool = (budget: Budget): DialectTool =>
  dialectTool({
    name: "capture_boot",
    description:
      "Mark the present, pulse DTR and RTS if reset is given, and read from the mark as read does (timeout_ms default 5000). Nothing older is returned, and your cursor stays.",
    effect: "device",
    needs: ["reset", "control"],
    input: {
      connection_id,
      reset: object({
        assert_dtr: level,
        assert_rts: level,
        release_dtr: level,
        release_rts: level,
        hold_ms: withDefault(100, duration(1)),
      }),
      settle_ms: duration(0, "Wait this long before reading. Output is kept meanwhile"),
      ...RX,
    },
    async run(args, call) {
      const { reset, settle_ms, timeout_ms: timeoutMs = BOOT_TIMEOUT_MS } = args;
      const { signal } = call;
      const view = PortView.withId(call.workspace, args.connection_id);
      const { port } = view;
      const receiver = await Receiver.prepare(view, args);
      const capture = async (): Promise<Fields> => {
        await port.requireTransport().drainInput?.();
        const pulse = reset && {
          held: { dtr: reset.assert_dtr, rts: reset.assert_rts },
          holdMs: reset.hold_ms,
          released: { dtr: reset.release_dtr, rts: reset.release_rts },
        };
        const offset = pulse ? await resetByPulse(port, pulse, signal) : port.journal.end;
        if (settle_ms) await sleep(settle_ms, undefined, { signal });
        // A caller who asks for silence wants the end of the boot, not its first bytes.
        const liveFrom = args.no_new_rx_timeout_ms ? offset : port.journal.end;
        const { fields } = await receive(receiver, { offset, lost: 0, liveFrom, timeoutMs }, call);
        const mark = view.clientOffset(offset);
        return { reset: reset ?? null, mark_offset: mark, pre_mark_bytes: mark, os_input_flushed: true, read: fields };
      };
      const captured = await budget.reserve(receiver.maxBytes, () => port.exchanges.runExclusive(signal, capture));
      return { fields: { ...view.identity, ...captured }, about: port };
    },
  });

export function ioTools(budget: Budget): DialectTool[] {
  return [write, readTool(budget), transactTool(budget), captureBootTool(budget)];
}
