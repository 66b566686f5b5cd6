import { EXAMPLE_LINES } from "../base/config-examples.ts";
import { codeOf, unsupported } from "../base/errors.ts";
import type { ControlLines, LineLevels, LineSettings, Transport } from "../transport/transport.ts";
import { knownBoard } from "./boards.ts";
import type { PortInfo } from "./port-info.ts";
import { RESET_STYLES, type ResetMode, type ResetStep, type ResetStyle, SEQUENCES } from "./reset-sequences.ts";

export { RESET_STYLES, type ResetMode, type ResetStyle };

export interface ResetRequest {
  style: ResetStyle;
  mode: ResetMode;
  /** The port's present settings, to return to after a 1200-baud touch. */
  settings: LineSettings;
  signal?: AbortSignal;
  /** Called once in a reset that succeeds, at the last moment before the new boot can print. */
  whileHeld: () => Promise<void>;
}

export const NO_RESET_HINT = `Add a [probe], or a command such as ${EXAMPLE_LINES.reset}. Or call reset with mode "none" and press the button, or use mode "power".`;

/** Undefined for a port whose lines cannot reset its board. `esptool` says that esptool flashes the board. */
export function resetStyleOf(info: PortInfo | undefined, esptool = false): ResetStyle | undefined {
  const board = info && knownBoard(info);
  if (board?.reset) return board.reset === "none" ? undefined : board.reset;
  // `generic` leaves RTS on, which holds an ESP32-CAM-MB in reset. An unknown USB device may be the chip's own port,
  // which needs DTR.
  return esptool && (board?.esp || info?.vid === undefined) ? "esp_classic" : "generic";
}

/** Whether a reset may take the port off the bus, to come back under another name or product ID. */
export function vanishesOnReset(style: ResetStyle): boolean {
  return SEQUENCES[style].vanishes ?? false;
}

/**
 * Moves one line at a time, in the order that never passes through RTS alone, which would reset an ESP.
 * On Windows the transport rewrites DTR after each change of RTS, as usbser.sys needs.
 */
export async function moveLines(lines: ControlLines, levels: Partial<LineLevels>): Promise<void> {
  const target = { ...lines.levels, ...levels };
  for (const line of target.dtr ? (["dtr", "rts"] as const) : (["rts", "dtr"] as const)) {
    if (lines.levels[line] !== target[line]) await lines.set({ [line]: target[line] });
  }
}

function stepsFor(transport: Transport, { style, mode }: Pick<ResetRequest, "style" | "mode">): readonly ResetStep[] {
  const steps = SEQUENCES[style][mode];
  if (!steps) {
    throw unsupported(
      "This board has no reset line: the 1200-baud touch can only start its bootloader.",
      `${NO_RESET_HINT} Flashing also restarts it.`,
    );
  }
  if (!transport.configure && steps.some((step) => typeof step === "object" && "baud" in step)) {
    throw unsupported("This connection cannot change its baud rate, which the 1200-baud touch needs.", NO_RESET_HINT);
  }
  return steps;
}

/** Throws if `resetBoard` could not do this. */
export function checkReset(transport: Transport, request: Pick<ResetRequest, "style" | "mode">): ControlLines {
  const { lines } = transport;
  if (!lines) throw unsupported("This connection has no DTR or RTS line to reset a board with.", NO_RESET_HINT);
  stepsFor(transport, request);
  return lines;
}

/**
 * A cancel takes effect between steps, half a second apart at most. Then, or on failure, the lines and baud rate are
 * put back. The port stays open throughout, also for the touch.
 */
export async function resetBoard(transport: Transport, request: ResetRequest): Promise<void> {
  const lines = checkReset(transport, request);
  const steps = stepsFor(transport, request);
  const { style, settings, signal, whileHeld } = request;
  const windows = process.platform === "win32";
  const levelsBefore = { ...lines.levels };
  let baudChanged = false;
  let marked = false;
  let held = false;

  const restore = async (): Promise<void> => {
    try {
      if (baudChanged) await transport.configure?.(settings);
    } finally {
      await moveLines(lines, levelsBefore);
    }
  };

  const perform = async (step: ResetStep): Promise<void> => {
    if (step === "restore") return restore();
    if (step === "mark") {
      marked = true;
      await whileHeld();
    } else if ("waitMs" in step) {
      await new Promise((resolve) => setTimeout(resolve, step.waitMs));
    } else if ("baud" in step) {
      baudChanged = true;
      await transport.configure?.({ ...settings, baud: step.baud });
    } else if (windows || !step.windowsOnly) {
      await (step.together && !windows ? lines.set(step.lines) : moveLines(lines, step.lines));
      held ||= lines.levels.rts && !lines.levels.dtr;
    }
  };

  try {
    for (const step of steps) {
      signal?.throwIfAborted();
      await perform(step);
    }
  } catch (error) {
    // A device that is leaving the bus can fail a line request that it has in fact obeyed.
    const left = codeOf(error) === "disconnected" ? marked || held : codeOf(error) === "unsupported" && held;
    if (left && vanishesOnReset(style)) return marked ? undefined : whileHeld();
    // A failure to restore the lines is ignored, so that the first error is the one reported.
    await restore().catch(() => undefined);
    throw error;
  }
}
