import * as z from "zod";
import { commandSchema } from "../base/shell-words.ts";

export const PROBE_SERVER_NAMES = ["openocd", "jlink", "pyocd"] as const;
export type ProbeServerName = (typeof PROBE_SERVER_NAMES)[number];

/** How to reach a board's debug probe: from `[probe]` in benchwire.toml, or from what a toolchain's build describes. */
export interface ProbeSettings {
  /**
   * `openocd`, `jlink`, `pyocd`, or a command that serves gdb on 127.0.0.1 at `{gdb_port}`. A command may use
   * `{serial_number}`, and is started for each flash, reset and `debug`. If it resets the chip as it starts, run it
   * yourself and give `address`. pyOCD follows the project's `pyocd.yaml`, but never erases a locked chip. Default:
   * `openocd`.
   */
  server: ProbeServerName | string[];
  /**
   * The console of the board that this probe is wired to. Waits on that port then see silent faults. From the server's
   * next start, other boards' guards no longer hold on the probe.
   */
  port?: string;
  /**
   * OpenOCD commands that run before the `config` files. An `adapter speed` is repeated after them, so that it holds. A
   * command that can never be undone is refused.
   */
  commands?: string[];
  /**
   * OpenOCD files, relative to the project or to OpenOCD's scripts folder. A `program` command in them is skipped.
   * Default: the project's `openocd.cfg`.
   */
  config?: string[];
  /** The chip's name in SEGGER's device list, or in `pyocd list --targets`. Not for OpenOCD. */
  chip?: string;
  /**
   * The probe's USB serial number, in quotes. `rtt://?serial_number=066DFF` and `probe://?serial_number=066DFF` also
   * name one. On macOS and Windows, a second probe is noticed only if it has a serial port. Default: that of the
   * console, if the probe provides it.
   */
  serial_number?: string;
  /**
   * `HOST:PORT` of a gdb server that already runs, in place of `server`. gdb connects only during a flash, a reset or
   * `debug`. The server must know `monitor reset halt` or `monitor reset`, or be QEMU's.
   */
  address?: string;
  /** The gdb to run. Default: the toolchain's, else `gdb-multiarch`, else `gdb`. */
  gdb?: string;
  /** The server's executable, where it is not the one on PATH. */
  program?: string;
  /** More arguments for the server. For OpenOCD they follow the `config` files: `-s FOLDER`, `-c COMMAND`, `-f FILE`. */
  args?: string[];
}

const text = z.string().trim().min(1);
const texts = z.preprocess((value) => (typeof value === "string" ? [value] : value), z.array(text));

const server = z.unknown().transform((value, context): ProbeSettings["server"] => {
  const spelling = typeof value === "string" && value.toLowerCase().replace(/[- ]/g, "");
  const name = PROBE_SERVER_NAMES.find((known) => known === spelling);
  if (name) return name;
  const command = commandSchema.safeParse(value).data;
  if (command?.some((word) => word.includes("{gdb_port}"))) return command;
  context.addIssue({ code: "custom", message: 'must be "openocd", "jlink", "pyocd", or a command with {gdb_port}' });
  return z.NEVER;
});

const START_KEYS = ["server", "commands", "config", "chip", "program", "args"] as const;

export const probeTable = z
  .strictObject({
    server: server.optional(),
    port: text.optional(),
    commands: texts.optional(),
    config: texts.optional(),
    chip: text.optional(),
    serial_number: z.string("must be in quotes, as leading zeros count").trim().min(1).optional(),
    address: text
      .refine(
        (address) => Number(/^(?:[\w.-]+|\[[\da-f:]+\]):([1-9]\d*)$/i.exec(address)?.[1]) <= 65535,
        'must be HOST:PORT, such as "127.0.0.1:3333"',
      )
      .optional(),
    gdb: text.optional(),
    program: text.optional(),
    args: z.array(z.string()).optional(),
  })
  .superRefine((section, context) => {
    const refuse = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
    for (const key of START_KEYS) {
      if (section.address && section[key])
        refuse(key, "does not go with address, which names a server that runs already");
    }
    for (const key of ["commands", "config"] as const) {
      if (section[key] && (section.server ?? "openocd") !== "openocd") refuse(key, "is for OpenOCD only");
    }
    if (section.chip && (section.server ?? "openocd") === "openocd")
      refuse("chip", 'is for server = "jlink" or "pyocd". OpenOCD takes config = ["interface/….cfg", "target/….cfg"]');
  });

/** One `[probe]` table. Keys that it leaves out may come from the toolchain. */
export type ProbeSection = Partial<ProbeSettings>;

const probeList = z.array(probeTable).superRefine((probes, context) => {
  if (probes.length < 2) return;
  for (const [index, { port }] of probes.entries()) {
    const message = port ? "is that of an earlier [[probe]]" : "is needed to tell several [[probe]] apart";
    if (!port || probes.findIndex((other) => other.port === port) < index)
      context.addIssue({ code: "custom", path: [index, "port"], message });
  }
});

/** `[probe]`, or several `[[probe]]`, each with the `port` of its board's console. A union would hide the wrong key. */
export const probesSection = z.unknown().transform((value, context): ProbeSection[] => {
  const { data, error } = Array.isArray(value) ? probeList.safeParse(value) : probeTable.safeParse(value);
  for (const issue of error?.issues ?? []) context.addIssue({ ...issue });
  return data ? [data].flat() : z.NEVER;
});
