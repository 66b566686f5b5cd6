import { sendAndWait } from "../connection/send.ts";
import { PAYLOAD_ENCODINGS } from "../protocol/payload.ts";
import { choice, flag, integer, list, text, verbatim } from "./arguments.ts";
import { BARE_FRAMING, connection, SEND_WAIT, secret } from "./shared-arguments.ts";
import { defineTool, type Reply } from "./tool.ts";
import { protocolFor, type WaitedResult, waitedReply, withFields } from "./waiting.ts";

export interface SendResult extends Omit<WaitedResult, "elapsed_ms"> {
  /** How many bytes were written. */
  sent_bytes: number;
  /** How long the wait took. Absent if the call did not wait. */
  elapsed_ms?: number;
}

/** @limit `keys`. @past Refused. */
const MAX_KEYS = 1000;
/** @limit `char_delay_ms`, `line_delay_ms`. @past Refused. */
const MAX_DELAY_MS = 60_000;

/**
 * `keys` are `enter`, `tab`, `esc`, `space`, `backspace`, `insert`, `delete`, `up`, `down`, `left`, `right`, `home`,
 * `end`, `pageup`, `pagedown`, `f1` to `f12`, `ctrl-X`, `alt-X`, or one character.
 *
 * The delays are pauses that the device sees, on top of the time on the wire, and a wait's `timeout_ms` starts after
 * the last byte. `timeout_ms` also bounds the wait for earlier calls. Bytes that count as sent may still be in the
 * driver's queue, so a short write to a stopped device succeeds, and goes out when it resumes.
 *
 * A secret stays masked in both directions until the connection closes. An unmarked password that is under four bytes,
 * a factory default or a name that the device has just printed is masked only where it is typed and echoed, since
 * masking it everywhere would give it away. A marked one under four bytes is masked for two seconds. A credential is
 * not recognised in a command that is typed a key at a time, or after an option that is not known to take one.
 */
export const sendTool = defineTool({
  name: "send",
  description:
    "Send bytes or keys, and with a wait argument (see read) return what follows. With a protocol, data is one frame: framing and checksum are added, and any reply is awaited. At a prompt, use exec.",
  effect: "device",
  onlyWrites: true,
  dryRun: "always",
  step: "recorded",
  input: {
    connection,
    data: verbatim("Sent as given: no escapes, no line ending"),
    /** How `data` is written. Default utf8. */
    encoding: choice(PAYLOAD_ENCODINGS),
    enter: flag("Add the line ending"),
    keys: list(text(), MAX_KEYS, "Sent after data: ctrl-c, up, tab, esc, enter, f1..."),
    /** A pause after each byte, for a device with a small buffer. */
    char_delay_ms: integer(0, MAX_DELAY_MS),
    /** A pause after each line ending. */
    line_delay_ms: integer(0, MAX_DELAY_MS),
    secret,
    ...BARE_FRAMING,
    /** With a protocol, stop after this many frames. */
    max_frames: integer(1, Number.MAX_SAFE_INTEGER),
    ...SEND_WAIT,
  },
  async run(args, call): Promise<Reply<SendResult>> {
    const { workspace, caller } = call;
    const target = workspace.connections.get(args.connection);
    const protocol = protocolFor(workspace, target, args);
    return sendAndWait<Reply<SendResult>>(
      target,
      args,
      protocol,
      call,
      async ({ sentBytes: sent_bytes, wait, waited, hint }) => {
        if (waited) {
          const reply = await waitedReply(target, wait, waited, caller, true);
          return withFields({ sent_bytes, hint: reply.fields.hint ?? hint }, reply);
        }
        // The cursor stays, so the next read has the reply and all before it.
        const next = caller.cursor(target);
        const remaining = target.journal.end - next || undefined;
        return { fields: { sent_bytes, stop: "data", text: "", from: next, next, remaining }, about: target };
      },
    );
  },
});
