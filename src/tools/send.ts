import { invalidArgument } from "../base/errors.ts";
import type { Connection } from "../connection/connection.ts";
import { checkWriteSize, writePaced } from "../connection/send.ts";
import { LINE_ENDINGS } from "../connection/settings.ts";
import { Wait } from "../connection/wait/wait.ts";
import { waitOn } from "../connection/wait/wait-on.ts";
import { deadlineAfter } from "../connection/writer.ts";
import { decodePayload, PAYLOAD_ENCODINGS } from "../protocol/payload.ts";
import type { Protocol } from "../protocol/protocol.ts";
import { keyText } from "../text/keys.ts";
import { choice, flag, integer, list, text, verbatim } from "./arguments.ts";
import { silenceHint } from "./line-hints.ts";
import { BARE_FRAMING, connection, SEND_WAIT, secret } from "./shared-arguments.ts";
import { defineTool } from "./tool.ts";
import { protocolFor, waitedReply, withFields } from "./waiting.ts";

const MAX_KEYS = 1000;
const HEX_DIGITS = /^[\da-fx ,]{4,}$/i;
const MAX_DELAY_MS = 60_000;
/** A program gets this long to start redrawing after a key. */
const AFTER_KEYS = { idleMs: 150, timeoutMs: 1000 };

function keyBytes({ settings, terminal }: Connection, keys: string[]): Buffer {
  const keyboard = { enter: LINE_ENDINGS[settings.eol], applicationKeys: terminal.applicationKeys };
  return Buffer.from(keys.map((key) => keyText(key, keyboard)).join(""));
}

/** `request` is the payload, if it goes as a frame. */
function compose(
  target: Connection,
  protocol: Protocol | undefined,
  { data, enter, keys = [] }: { data?: Buffer; enter?: boolean; keys?: string[] },
): { bytes: Buffer; request?: Buffer } {
  const typed = (pressed: string[]): Buffer => Buffer.concat([data ?? Buffer.alloc(0), keyBytes(target, pressed)]);
  if (protocol?.endsItself(typed(keys))) return { bytes: protocol.encode(typed(keys)), request: typed(keys) };
  // A frame brings its own ending.
  if (protocol && data) return { bytes: Buffer.concat([protocol.encode(data), keyBytes(target, keys)]), request: data };
  return { bytes: typed(enter ? ["enter", ...keys] : keys) };
}

export const sendTool = defineTool({
  name: "send",
  description:
    "Send bytes or keys. With a wait argument (see read) it returns what follows the write; otherwise it returns at once. With a protocol, data is one frame: framing and checksum are added, and a reply is awaited where the protocol has one. For a command at a prompt, use exec.",
  effect: "device",
  input: {
    connection,
    data: verbatim("Sent as given: backslashes are not interpreted"),
    encoding: choice(PAYLOAD_ENCODINGS),
    enter: flag("Add the line ending"),
    keys: list(text(), MAX_KEYS, "Sent after data: ctrl-c, up, tab, esc, enter, f1..."),
    char_delay_ms: integer(0, MAX_DELAY_MS),
    line_delay_ms: integer(0, MAX_DELAY_MS),
    secret,
    ...BARE_FRAMING,
    max_frames: integer(1, Number.MAX_SAFE_INTEGER),
    ...SEND_WAIT,
  },
  async run(args, { workspace, caller, signal, progress }) {
    const target = workspace.connections.get(args.connection);
    const protocol = protocolFor(workspace, target, args);
    const data = args.data === undefined ? undefined : decodePayload(args.data, args.encoding ?? "utf8", "data");
    checkWriteSize(data?.length ?? 0);
    if (protocol?.type === "modbus_rtu" && !args.encoding && HEX_DIGITS.test(args.data ?? "")) {
      throw invalidArgument(
        "data looks like hex, and would go out as the text of its digits.",
        'Add encoding: "hex", or use the modbus tool.',
      );
    }
    if (args.secret && data) target.secrets.add(data);
    if (args.secret) target.secrets.add(keyBytes(target, args.keys?.filter((key) => [...key].length === 1) ?? []));
    const { bytes, request } = compose(target, protocol, { ...args, data });
    checkWriteSize(bytes.length);
    // Framing can spell a secret differently, as in hex or with escapes.
    if (args.secret && request && !bytes.includes(request)) target.secrets.add(bytes);
    if (bytes.length === 0 && !args.repeat)
      throw invalidArgument("There is nothing to send.", "Give data, enter, keys or repeat. To only wait, use read.");
    const wait = await Wait.prepare(args, protocol);
    const deadlineMs = deadlineAfter(args.timeout_ms);
    const write = async (): Promise<void> => {
      if (request) target.secrets.inspect(bytes);
      // A frame is no unfinished line, for a guard to hold back.
      if (request) target.gate.admit({ type: "write", bytes, whole: true });
      if (bytes.length > 0) await writePaced(target, bytes, { ...args, deadlineMs }, signal, progress);
    };
    const sent = { sent_bytes: bytes.length };

    if (wait.conditional || (request && protocol?.awaitsReply)) {
      return target.exchange(signal, deadlineMs, async () => {
        const from = target.journal.end;
        await write();
        const waited = await waitOn(target, wait, { from, signal, request });
        const unanswered = waited.stop === "timeout" && waited.next === from && target.kind === "port";
        const how = { framedAs: request && protocol, ended: Boolean(args.enter) };
        return withFields(
          { ...sent, hint: unanswered ? silenceHint(target, how) : undefined },
          await waitedReply(target, wait, waited, caller, true),
        );
      });
    }
    const from = target.journal.end;
    await write();
    if (wait.format === "screen") {
      await wait.letDraw(target, signal, AFTER_KEYS);
      return withFields(
        sent,
        await waitedReply(target, wait, { stop: "data", from, next: from, lost: 0 }, caller, true),
      );
    }
    // The cursor stays, so the next read has the reply and all before it.
    const next = caller.cursor(target);
    return {
      fields: { ...sent, stop: "data", text: "", from: next, next, remaining: target.journal.end - next || undefined },
      about: target,
    };
  },
});
