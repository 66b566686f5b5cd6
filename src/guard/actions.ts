/** Bytes for the wire. A `whole` write is a frame: its end is not held back as an unfinished line. */
export interface WriteAction {
  type: "write";
  bytes: Buffer;
  whole?: boolean;
}

/** Any other change to a device. */
export interface DeviceAction {
  type: "reset" | "power" | "flash" | "control" | "transfer" | "debug";
  /** A token is bound to this, such as an image's digest. */
  detail?: string;
  /** A file that would go over the wire. */
  content?: Buffer;
  /** The project's commands that do it. They are searched for anything irreversible. */
  commands?: (readonly string[])[];
  /** True for a command that picks its own board. Every guard then applies. */
  anyDevice?: boolean;
  /** What else it does that can never be undone, a sentence each. */
  irreversible?: string[];
}

export type Action = WriteAction | DeviceAction;

/** A flash resets, and a reset moves the lines, without asking again. */
export const INCLUDED_ACTIONS: Record<DeviceAction["type"], DeviceAction["type"][]> = {
  flash: ["flash", "reset", "control"],
  power: ["power"],
  reset: ["reset", "control"],
  control: ["control"],
  transfer: ["transfer"],
  debug: ["debug"],
};

/** The entry of `permit` that covers an action. */
export function permitFor({ type }: DeviceAction): Exclude<DeviceAction["type"], "power"> {
  return type === "power" ? "reset" : type;
}
