import { invalidArgument } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import type { PortConnection } from "../../connection/port/port-connection.ts";
import { checkWriteSize } from "../../connection/send.ts";
import { listPorts } from "../../devices/discovery.ts";
import { readBytes } from "../../journal/read-bytes.ts";
import { partialUtf8Length } from "../../text/tokenizer.ts";
import { required, text, verbatim, withDefault } from "../../tools/arguments.ts";
import type { Call, Reply } from "../../tools/tool.ts";
import { ByteWait } from "../byte-wait.ts";
import { type DialectCall, dialectTool, type MakeDialect } from "../dialect.ts";
import { bareResult, baudRate, countUpTo, portLabels } from "../python-server.ts";
import { clientStateOf, connectedPort, NOT_CONNECTED } from "./client-state.ts";
import { i2cWrite } from "./i2c-write.ts";

const RECV_MS = 1000;
/** After this much silence, an incomplete UTF-8 character is returned as it is. */
const CHARACTER_MS = 100;

const listDevices = dialectTool({
  name: "list_devices",
  description: "List the serial ports.",
  effect: "none",
  needs: ["list_ports"],
  input: {},
  run: async () => bareResult((await listPorts()).map((info) => ({ port: info.port, ...portLabels(info) }))),
});

async function releasePort(call: DialectCall): Promise<void> {
  const client = clientStateOf(call);
  const port = connectedPort(call);
  if (port && !client.joined) await call.native("close", { connection: port.name });
  client.port = undefined;
}

const connect = dialectTool({
  name: "connect",
  description: "Open a serial port. It replaces the one that was open.",
  effect: "bench",
  destructive: true,
  takesToken: true,
  needs: ["open", "close"],
  input: { port: required(text()), baudrate: baudRate },
  run({ port, baudrate }, call) {
    const client = clientStateOf(call);
    return client.connecting.runExclusive(call.signal, async () => {
      const { fields, about } = await call.native("open", { port, baud: baudrate, profile: "none" });
      const opened = about as PortConnection;
      const already = "already_open" in fields && fields.already_open === true;
      if (opened !== client.port) {
        await releasePort(call);
        Object.assign(client, { port: opened, joined: already });
      }
      if (already) call.caller.moveTo(opened, opened.journal.end);
      return bareResult(`connected to ${port} at ${baudrate} baud`);
    });
  },
});

const send = dialectTool({
  name: "send",
  description: "Send ASCII text exactly as given. No line ending is added.",
  effect: "device",
  needs: ["send"],
  input: { payload: required(verbatim()) },
  async run({ payload }, call) {
    const port = connectedPort(call);
    if (!port) return bareResult(`error: ${NOT_CONNECTED}`);
    const bytes = Buffer.from(payload);
    checkWriteSize(bytes.length);
    if (bytes.length !== payload.length)
      throw invalidArgument("payload has characters that are not ASCII.", "Replace them, and send it again.");
    const sent = bytes.length > 0 ? await port.write(bytes, call.signal) : 0;
    return bareResult(`sent ${sent} bytes`);
  },
});

async function receive(port: PortConnection, maxBytes: number, { caller, signal }: Call): Promise<Reply> {
  const { journal } = port;
  const cursor = caller.cursor(port);
  const from = Math.max(cursor, journal.start);
  const { next } = await new ByteWait(port, from, {}).run({ maxBytes, timeoutMs: RECV_MS, signal });
  const bytes = readBytes(journal, from, next);
  const moreMayCome = next < journal.end || performance.now() - port.lastHeardMs < CHARACTER_MS;
  const split = moreMayCome ? partialUtf8Length(bytes) : 0;
  const kept = split < bytes.length ? split : 0;
  journal.flush();
  caller.moveTo(port, next - kept);
  const result = bytes.toString("utf8", 0, bytes.length - kept);
  return { fields: { result, ...(from > cursor && { lost: from - cursor }) } };
}

const recv = dialectTool({
  name: "recv",
  description: "Take the next bytes, waiting up to 1 s for max_bytes. Bytes that are not UTF-8 come as U+FFFD.",
  effect: "none",
  needs: ["read"],
  input: { max_bytes: withDefault(256, countUpTo(1, LIMITS.replyBytes)) },
  run: ({ max_bytes }, call) =>
    clientStateOf(call).receiving.runExclusive(call.signal, async () => {
      const port = connectedPort(call);
      return port ? receive(port, max_bytes, call) : bareResult(`error: ${NOT_CONNECTED}`);
    }),
});

const disconnect = dialectTool({
  name: "disconnect",
  description: "Close the port, if one is open.",
  effect: "bench",
  destructive: true,
  needs: ["close"],
  input: {},
  async run(_, call) {
    await clientStateOf(call).connecting.runExclusive(call.signal, () => releasePort(call));
    return bareResult("disconnected");
  },
});

export const makeDialect: MakeDialect = () => ({
  instructions:
    "One serial connection at a time: connect, then send and recv. i2c_write previews first, and writes only to addresses that the user has whitelisted. Choose setpoints and analyse telemetry, and leave control loops to the firmware.",
  tools: [listDevices, connect, send, recv, disconnect, i2cWrite],
});
