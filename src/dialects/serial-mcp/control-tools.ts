import { applyControl } from "../../connection/control.ts";
import { choice, flag, required, withDefault } from "../../tools/arguments.ts";
import { type DialectTool, dialectTool } from "../dialect.ts";
import { connection_id, duration, LINE } from "./arguments.ts";
import { lineFields, nativeLine } from "./defaults.ts";
import { PortView } from "./port-view.ts";

const flush = dialectTool({
  name: "flush",
  description: "input hides all that was received and moves your cursor to now. output drops bytes not yet sent.",
  effect: "bench",
  destructive: true,
  takesToken: true,
  needs: ["read"],
  input: { connection_id, target: withDefault("both", choice(["input", "output", "both"])) },
  async run({ connection_id: connection, target }, { workspace, caller, native }) {
    const view = PortView.withId(workspace, connection);
    const { port } = view;
    const fields = { ...view.identity, target };
    if (target !== "input") await native("control", { connection, flush: "output" });
    if (target === "output") return { fields };
    await port.requireTransport().drainInput?.();
    view.ringBuffer(caller).clear(view.settings.rx_buffer_size);
    return { fields, about: port, read: { reader: caller, next: port.journal.end } };
  },
});

const setDtrRts = dialectTool({
  name: "set_dtr_rts",
  description: "Set DTR, then RTS. true is asserted. To reset a board and see its boot, use capture_boot.",
  effect: "device",
  needs: ["control"],
  input: { connection_id, dtr: required(flag()), rts: required(flag()) },
  async run({ connection_id: connection, dtr, rts }, { workspace, native }) {
    const { identity } = PortView.withId(workspace, connection);
    await native("control", { connection, dtr });
    await native("control", { connection, rts });
    return { fields: { ...identity, dtr, rts } };
  },
});

const sendBreak = dialectTool({
  name: "send_break",
  description: "Hold the line in BREAK for a time.",
  effect: "device",
  needs: ["control"],
  input: { connection_id, duration_ms: withDefault(250, duration(0)) },
  async run({ connection_id: connection, duration_ms }, call) {
    const { workspace } = call;
    const { identity, port } = PortView.withId(workspace, connection);
    const beganMs = performance.now();
    // Not through the native tool, whose limit is shorter than serial-mcp's.
    await applyControl(port, { break_ms: Math.max(1, duration_ms) }, workspace.protocols, call);
    return { fields: { ...identity, duration_ms, actual_duration_ms: Math.round(performance.now() - beganMs) } };
  },
});

const setFlowControl = dialectTool({
  name: "set_flow_control",
  description: "Change flow control on an open port, and remember it in its profile.",
  effect: "device",
  needs: ["control"],
  input: { connection_id, flow_control: required(LINE.flow_control) },
  async run({ connection_id: id, flow_control }, { workspace }) {
    const view = PortView.withId(workspace, id);
    const persistence = await view.port.changeSettings({ flow_control });
    return { fields: { ...view.identity, flow_control, ...view.profileFields(persistence) } };
  },
});

const reconfigure = dialectTool({
  name: "reconfigure",
  description: "Change the named line settings on an open port, and remember them in its profile.",
  effect: "device",
  needs: ["control"],
  input: { connection_id, ...LINE },
  async run(args, { workspace }) {
    const view = PortView.withId(workspace, args.connection_id);
    const { port } = view;
    const persistence = await port.changeSettings(nativeLine(args));
    const line = { port: port.address.port, ...lineFields(port.settings) };
    return { fields: { ...view.identity, ...line, ...view.profileFields(persistence) } };
  },
});

export const CONTROL_TOOLS: DialectTool[] = [flush, setDtrRts, sendBreak, setFlowControl, reconfigure];
