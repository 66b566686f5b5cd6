import type { Crash, Frame } from "./crash.ts";

/** A crash dump, and the offsets between which it was printed. */
export interface CrashSighting {
  from: number;
  to: number;
  crash: Crash;
  /** The first digits of the ELF's hash, as this boot announced them. */
  running_hash?: string;
}

type Line = {
  baud: number;
  data_bits: number;
  parity: string;
  stop_bits: number;
  flow_control: string;
};

type Size = {
  rows: number;
  cols: number;
};

type Nothing = Record<string, never>;

/**
 * Every event that a journal records, with its detail. This is a stored format, so names and fields are only ever
 * added. A journal from another version may hold other names: a reader picks the events that it knows, or shows any.
 */
export interface EventDetails {
  open: ({ port: string } & Line) | ({ command: string; cwd: string } & Size);
  close: Nothing;
  exit: { exit_code?: number; signal?: string; hint?: string };
  disconnect: { port: string; message: string };
  reconnect: { port: string; gone_ms: number };
  reconnect_start: { attempt: number };
  reconnect_failed: { attempt: number; error: string };
  reconnect_exhausted: Nothing;
  lend: { to: "flasher" | "user" };
  reclaim: { port: string };

  settings: Line;
  control: { dtr?: boolean; rts?: boolean; break_ms?: number; pins?: Record<string, number | string | null> };
  resize: Size;
  /** Who makes the writes that follow: "agent", "bench" for its answers to terminal queries, or where a person types. */
  writer: { by: string };
  write_failed: { written: number; message: string };
  transfer: { direction: "send" | "receive"; method: string; path: string; bytes: number; crc32: string };

  /** `cause` is "reboot" if the boot was only seen in the output. The boot begins at `from`, before the event itself. */
  boot: { cause: string; from: number; reason?: string; deep_sleep?: true };
  crash: CrashSighting;
  download_mode: { message: string };
  flash: {
    ok: boolean;
    project: string;
    target?: string;
    /** Why the flash failed. */
    cause?: string;
    /** Where the new firmware's output begins. */
    from?: number;
    /** The kept copy of the ELF. */
    elf?: string;
    addr2line?: string[];
    /** The eFuse settings that this firmware burns at boot, and the board that got them. */
    efuses?: string[];
    serial_number?: string;
  };
  /** A run of `test` failed. Its output lies from `from` to `next`. */
  test_failed: { run: number; commit?: string; from: number; next: number; reason: string };

  /** A debugger stopped the core. `stop` is as in the result of `debug`. */
  halt: { stop: string; backtrace: Omit<Frame, "role">[] };
  /** The core stays halted after the call, until a `resume`. */
  hold: Nothing;
  /** `by` is "debug", "web" for a person, or what took the chip from the debugger, such as "flash". */
  resume: { by: string; halted_ms: number };
  /** A person resumed or reset the board. `by` is their front end. */
  intervention: { by: string; message: string };
  /** An assignment or a gdb command. */
  debug_write: { set: string } | { command: string };

  guard_changed: { guarded: boolean };
  refused: { code: string; message: string };
  preview: { id: string; actions: string[]; warnings: string[] };
  approved: { id: string; by: string };
  declined: { id: string; by: string };
  expired: { id: string };
  token_used: { id: string };
  setpoint: { name: string; value: number; device?: string };
  keep_alive: { line: string; interval_ms: number };

  /** The serial-mcp dialect keeps these two for its event log. */
  match_found: { pattern: string; mode: string };
  truncated: { observed: number; returned: number };
}

/** True if the `by` of a `writer` event is a front end at which a person types. */
export const isPerson = (by: string): boolean => by !== "agent" && by !== "bench";

export type EventName = keyof EventDetails;

/** Testing `event` narrows `detail`. */
export type JournalEvent<Name extends EventName = EventName> = {
  [Each in Name]: { event: Each; detail: EventDetails[Each] };
}[Name];

export type RecordEvent = <Name extends EventName>(event: Name, detail: EventDetails[Name]) => void;
