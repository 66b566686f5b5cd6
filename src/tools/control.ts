import { applyControl, type ControlResult } from "../connection/control.ts";
import type { PinInput } from "../transport/sim/pin-names.ts";
import { type Argument, choice, decimal, dictionary, flag, integer } from "./arguments.ts";
import { BARE_SETTINGS, connection, terminalSide } from "./shared-arguments.ts";
import { defineTool, type Reply } from "./tool.ts";

/** @limit `break_ms`. @past Refused. */
const MAX_BREAK_MS = 10_000;

const pinNumber = decimal();
const pinInput: Argument<PinInput, false> = {
  ...pinNumber,
  read(value, name) {
    // TOML has no null, so a steps file spells it nan.
    if (value === null || Number.isNaN(value)) return null;
    if (/^(?:high|true)$/i.test(String(value))) return "high";
    return /^(?:low|false)$/i.test(String(value)) ? "low" : pinNumber.read(value, name);
  },
};

/**
 * It changes only what it names, and loses no input. A rate that the driver misses by over 3% is refused. On Linux and
 * macOS, a change waits up to 5 s for queued output, so a command that switches the device's rate leaves at the old
 * one. Bytes that are already inside a USB adapter are not waited for.
 *
 * On `sim://uno`, an input that is not driven is high with its pull-up on, and otherwise low. Driven pins raise
 * interrupts and last through resets and flashes. Under a guard, driving one counts as `control`.
 */
export const controlTool = defineTool({
  name: "control",
  description: "Change settings (see open), control lines, sim pins or terminal size.",
  effect: "device",
  dryRun: "guarded",
  step: "recorded",
  input: {
    connection,
    /** Assert or release DTR. */
    dtr: flag(),
    /** Assert or release RTS. */
    rts: flag(),
    /** Hold BREAK for this long. */
    break_ms: integer(1, MAX_BREAK_MS),
    /** `output` drops what the system has not sent yet. */
    flush: choice(["input", "output", "both"], "input moves your cursor to now"),
    /** In a steps file, write `nan` for null. */
    pins: dictionary(pinInput, 'sim://uno inputs: {"2":0,"A0":2.5}; null frees one. Returns outputs'),
    /** The height of a program's terminal. */
    rows: terminalSide,
    /** The width of a program's terminal. */
    cols: terminalSide,
    lend: flag("Free the port until another program has used it, or for 60 s"),
    ...BARE_SETTINGS,
    /** Find the rate that gives text. */
    detect_baud: flag(),
  },
  async run({ connection: name, ...request }, call): Promise<Reply<ControlResult>> {
    const target = call.workspace.connections.get(name);
    const { protocols, boards } = call.workspace;
    const { result, flushedTo } = await applyControl(target, request, protocols, call, boards.of(target)?.drivePins);
    const read = flushedTo === undefined ? undefined : { reader: call.caller, next: flushedTo, wroteAt: flushedTo };
    return { fields: result, about: target, read };
  },
});
