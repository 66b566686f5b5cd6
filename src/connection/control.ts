import { setTimeout as sleep } from "node:timers/promises";
import { invalidArgument, unsupported } from "../base/errors.ts";
import type { ProtocolsSection } from "../protocol/framing-spec.ts";
import { resolveProtocol } from "../protocol/protocol.ts";
import { type PinDrives, type PinInput, type PinOutputs, pinDrives } from "../transport/sim/pin-names.ts";
import type { ControlLines, LineLevels, TerminalSize } from "../transport/transport.ts";
import type { Invocation } from "./caller.ts";
import type { Connection, ProfileFields } from "./connection.ts";
import type { State } from "./output.ts";
import { adoptDetectedBaud, type DetectedBaud } from "./port/detect-baud.ts";
import { requirePort } from "./port/port-connection.ts";
import type { PortSettings } from "./settings.ts";
import { checkPrompt, withChanges } from "./settings.ts";

export interface ControlRequest extends Partial<PortSettings>, Partial<LineLevels>, Partial<TerminalSize> {
  break_ms?: number;
  flush?: "input" | "output" | "both";
  lend?: boolean;
  detect_baud?: boolean;
  pins?: Record<string, PinInput>;
}

export interface ControlResult
  extends Partial<PortSettings>,
    Partial<LineLevels>,
    Partial<TerminalSize>,
    Partial<DetectedBaud> {
  /** The connection's state, as in `status`. */
  state: State;
  /** The output pins of a virtual board. */
  pins?: PinOutputs;
}

/** Drives a virtual board's inputs, and returns its outputs. */
export type DrivePins = (drives: PinDrives, signal: AbortSignal) => Promise<PinOutputs | undefined>;

const CONSOLE_SETTINGS = ["eol", "prompt", "protocol", "framing"];

function requireLines(target: Connection): ControlLines {
  const { lines } = target.requireTransport();
  if (lines) return lines;
  throw unsupported(
    `${target.name} has no DTR, RTS or BREAK: it is a pty, a socket or a program.`,
    "Use a real serial port, or rfc2217://.",
  );
}

async function sendBreak(lines: ControlLines, durationMs: number, signal: AbortSignal): Promise<void> {
  await lines.setBreak(true);
  try {
    await sleep(durationMs, undefined, { signal });
  } finally {
    await lines.setBreak(false);
  }
}

async function applyChanges(
  target: Connection,
  changes: Partial<PortSettings>,
  protocols: ProtocolsSection,
): Promise<ProfileFields> {
  if (Object.keys(changes).length === 0) return {};
  await checkPrompt(changes.prompt);
  resolveProtocol({}, withChanges(target.settings, changes), protocols);
  return target.profileFields(await target.changeSettings(changes));
}

/** Changes what the request names, and nothing else. `flushedTo` is where the caller's cursor goes after an input flush. */
export async function applyControl(
  target: Connection,
  { dtr, rts, break_ms, flush, rows, cols, lend, detect_baud, pins, ...changes }: ControlRequest,
  protocols: ProtocolsSection,
  call: Invocation,
  drivePins?: DrivePins,
): Promise<{ result: ControlResult; flushedTo?: number }> {
  const movesLines = dtr !== undefined || rts !== undefined;
  const lineSetting = Object.keys(changes).find((key) => !CONSOLE_SETTINGS.includes(key));
  // All checks come first, so that a refused call changes nothing.
  const port =
    lineSetting || detect_baud || lend !== undefined
      ? requirePort(target, lend === undefined ? `set ${lineSetting ?? "baud"}` : "be lent")
      : undefined;
  if (detect_baud && changes.baud !== undefined)
    throw invalidArgument("Both baud and detect_baud were given.", "Give one of them.");
  if (pins && !drivePins)
    throw unsupported(`${target.name} has no pins that Benchwire can reach.`, "Only sim://uno has. Leave pins out.");
  const drives = pinDrives(pins ?? {});
  const touchesLine =
    drives.length > 0 || movesLines || break_ms || lineSetting || detect_baud || lend || (flush && flush !== "input");
  if (touchesLine) target.guard.admit({ type: "control" });
  if (lend === false && port?.borrower === "user") await port.reclaim();
  const lines = movesLines || break_ms ? requireLines(target) : undefined;

  const fields = await applyChanges(target, changes, protocols);
  if (rows || cols) target.resize({ rows: rows ?? target.terminal.size.rows, cols: cols ?? target.width });
  if (movesLines) await lines?.set({ ...(dtr !== undefined && { dtr }), ...(rts !== undefined && { rts }) });
  if (lines && break_ms) await sendBreak(lines, break_ms, call.signal);
  if (lines) target.record("control", { dtr, rts, break_ms });
  if (drives.length > 0) target.record("control", { pins });
  const outputs = pins || target.state === "open" ? await drivePins?.(drives, call.signal) : undefined;
  // Flushed input is still journalled. Only the cursor skips it.
  if (flush && flush !== "output") await target.requireTransport().drainInput?.();
  if (flush && flush !== "input") await target.requireTransport().discard?.("output");
  const flushedTo = flush && flush !== "output" ? target.journal.end : undefined;
  const detected = port && detect_baud ? await adoptDetectedBaud(port, call) : {};
  if (port && lend && port.borrower !== "user") await (await import("./port/lend-to-user.ts")).lendToUser(port);

  const size = target.resizable || rows || cols ? target.terminal.size : {};
  const result = {
    state: target.state,
    ...target.settings,
    ...size,
    ...lines?.levels,
    ...fields,
    ...detected,
    pins: outputs,
  };
  return { result, flushedTo };
}
