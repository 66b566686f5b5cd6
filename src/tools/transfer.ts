import { unsupported } from "../base/errors.ts";
import type { Connection } from "../connection/connection.ts";
import { PortConnection } from "../connection/port/port-connection.ts";
import { LINE_ENDINGS } from "../connection/settings.ts";
import type { Hit } from "../connection/wait/follow.ts";
import { Wait, type WaitResult } from "../connection/wait/wait.ts";
import { deadlineAfter } from "../connection/writer.ts";
import { choice, required, text, withDefault } from "./arguments.ts";
import { connection, milliseconds, waitMs } from "./shared-arguments.ts";
import { defineTool } from "./tool.ts";

const START_TIMEOUT_MS = 30_000;
/** A receiver that is already waiting has asked to start within this much of the newest output. */
const RECENT_BYTES = 256;
const PARTING = { idle_ms: 300, timeout_ms: 2000, max_bytes: 2048 };

/** What the device says of the file, up to its prompt. A command typed before that prompt would be ended by it. */
async function partingWords(target: Connection, from: number, signal: AbortSignal): Promise<WaitResult> {
  const quiet = (silenceMs: number): Hit | number | undefined => {
    const next = target.journal.end;
    const neededMs = next > from ? target.prompts.silenceFor(target.unfinishedLine) : undefined;
    return neededMs === undefined || silenceMs < neededMs ? neededMs : { stop: "prompt", next };
  };
  const wait = await Wait.prepare(PARTING);
  const also = { push: () => undefined, quiet };
  return wait.result(target, await wait.run(target, { from, signal, onPort: false, also }));
}

function checkLine(target: Connection): void {
  if (!(target instanceof PortConnection)) return;
  const { data_bits, flow_control } = target.settings;
  if (data_bits === 8 && flow_control !== "software") return;
  throw unsupported(
    `A transfer uses every byte value, and ${target.name} has ${data_bits === 8 ? "software flow control" : `${data_bits} data bits`}.`,
    'Set data_bits 8 and flow_control "none" or "hardware" with control, and the same on the device.',
  );
}

export const transferTool = defineTool({
  name: "transfer",
  description: "Send a project file to the device, or receive one, by XMODEM or YMODEM. A download overwrites nothing.",
  effect: "device",
  input: {
    connection,
    direction: required(choice(["send", "receive"])),
    path: required(text("In the project")),
    method: withDefault("ymodem", choice(["xmodem", "xmodem-1k", "ymodem"])),
    command: text("Typed first to start the other end, such as loady"),
    timeout_ms: milliseconds(`For the other end to start. Default ${START_TIMEOUT_MS}`),
    wait_ms: waitMs,
  },
  async run(
    { connection: name, direction, path, method, command, timeout_ms = START_TIMEOUT_MS },
    { workspace, caller, signal, progress },
  ) {
    const target = workspace.connections.get(name);
    const { checkTransfer, transferFile } = await import("../transfer/transfer.ts");
    const { JournalChannel } = await import("../transfer/journal-channel.ts");
    const { admitTransfer } = await import("../transfer/admit.ts");
    const file = { direction, path, projectDir: workspace.projectDir };
    checkTransfer(file);
    checkLine(target);
    const report = (done: number, total?: number): void =>
      progress({
        message: total ? `${done} of ${total} bytes` : `${done} bytes`,
        fraction: total ? done / total : undefined,
      });
    const deadlineMs = deadlineAfter(timeout_ms);
    return target.exchange(signal, deadlineMs, async () => {
      const typed = command === undefined ? undefined : Buffer.from(command + LINE_ENDINGS[target.settings.eol]);
      if (typed) target.secrets.inspect(typed);
      const source = await admitTransfer(target, file, typed);
      const beganMs = performance.now();
      // What started the other end may have been read already, and its request to start with it.
      const from =
        command === undefined ? Math.max(target.writer.wroteAt, target.journal.end - RECENT_BYTES) : target.journal.end;
      const channel = new JournalChannel(target, from);
      if (typed) {
        target.prompts.learn(target.unfinishedLine);
        await target.write(typed, signal, { deadlineMs });
      }
      const options = { ...file, source, method, startTimeoutMs: timeout_ms, signal, progress: report };
      const result = await transferFile(channel, options).finally(() => channel.close());
      target.record("transfer", { direction, method, path, bytes: result.bytes, crc32: result.crc32 });
      const elapsed_ms = Math.round(performance.now() - beganMs);
      const parting = await partingWords(target, channel.position, signal);
      // The last block's CRC can look like the start of a character.
      const text = parting.text?.replace(/^\ufffd/, "") || undefined;
      return {
        fields: { ok: true, ...result, elapsed_ms, text },
        about: target,
        read: { reader: caller, next: parting.next, wroteAt: from },
      };
    });
  },
});
