import type { ResetStyle } from "../devices/reset.ts";
import type { FramingSpec } from "../protocol/framing-spec.ts";
import { LineRegex } from "../text/regex.ts";
import type { LineSettings } from "../transport/transport.ts";

export const LINE_ENDINGS = { cr: "\r", lf: "\n", crlf: "\r\n" } as const;

/** How a connection's bytes are written and read, whatever carries them. */
export interface ConsoleSettings {
  /** The line ending that is sent. */
  eol: keyof typeof LINE_ENDINGS;
  /** The regex that `exec` waits for. */
  prompt?: string;
  /** The protocol's name. */
  protocol?: string;
  /** The wire format. */
  framing?: FramingSpec;
}

/** The settings that a port has now. @shared Current settings */
export interface PortSettings extends ConsoleSettings, LineSettings {
  /** The sequence of control lines that resets the board. */
  reset_style?: ResetStyle;
}

export const DEFAULT_LINE: LineSettings = {
  baud: 115200,
  data_bits: 8,
  parity: "none",
  stop_bits: 1,
  flow_control: "none",
};

export function lineOf({ baud, data_bits, parity, stop_bits, flow_control }: LineSettings): LineSettings {
  return { baud, data_bits, parity, stop_bits, flow_control };
}

/** Refuses a bad prompt regex when it is set, so that it does not fail each later `exec`. */
export async function checkPrompt(prompt: string | undefined): Promise<void> {
  if (prompt !== undefined) await LineRegex.compile(prompt, "prompt");
}

/** Returns the changed settings. A new protocol drops the old one's `framing`, unless the changes give that too. */
export function withChanges<Settings extends Partial<PortSettings>>(
  settings: Settings,
  changes: Partial<PortSettings>,
): Settings {
  return { ...settings, ...(changes.protocol !== undefined && { framing: undefined }), ...changes };
}
