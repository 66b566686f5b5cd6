import type { LineSettings } from "../transport.ts";
import type { PinDrives } from "./pin-names.ts";
import type { PinReading } from "./pins.ts";
import type { Traffic } from "./serial-wire.ts";

export interface BoardStart {
  flash: Uint8Array;
  settings: LineSettings;
  speed: number;
}

export type BoardRequest =
  | { type: "send"; bytes: Uint8Array }
  | { type: "configure"; settings: LineSettings }
  | { type: "load"; flash: Uint8Array }
  | { type: "pins"; drives: PinDrives }
  | { type: "tick_every"; ms: number }
  | { type: "reset" | "drop_queue" | "sync" | "tick_seen" };

/**
 * Each request is answered with "done", in order, after all the traffic that came before it. At the start and after
 * a "tick", the board's time stands still until "tick_seen".
 */
export type BoardMessage = Traffic | PinReading | "done" | "tick";
