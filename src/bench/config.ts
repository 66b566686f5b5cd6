import * as z from "zod";
import { reportOf } from "../base/errors.ts";
import { commandSchema } from "../base/shell-words.ts";
import { qemuSection } from "../board/qemu/section.ts";
import { probesSection } from "../firmware/probe-settings.ts";
import { firmwareSection } from "../firmware/section.ts";
import { irreversibleInLine } from "../guard/irreversible/commands.ts";
import { Judge, UNTOUCHED } from "../guard/judge.ts";
import { Rules } from "../guard/rules.ts";
import { guardsSection, spawnSection } from "../guard/section.ts";
import { protocolsSection } from "../protocol/framing-spec.ts";
import { resolveProtocol } from "../protocol/protocol.ts";
import { readConfigFile } from "./config-file.ts";
import { crashSection } from "./crash-section.ts";

export const CONFIG_FILE = "benchwire.toml";

/** Resolves each protocol now, so that conflicting options are reported with their line and not at first use. */
const usableProtocols = protocolsSection.superRefine((protocols, context) => {
  for (const protocol of Object.keys(protocols)) {
    try {
      resolveProtocol({ protocol }, {}, protocols);
    } catch (error) {
      const { message, hint } = reportOf(error);
      context.addIssue({ code: "custom", path: [protocol], message: `${message} ${hint}` });
    }
  }
});

/** A keep-alive line needs no approval, but it must still pass its guard's refusals. */
const usableGuards = guardsSection.superRefine(
  (guards, context) => {
    for (const [index, guard] of guards.entries()) {
      if (!guard.keep_alive) continue;
      const [irreversible] = irreversibleInLine(guard.keep_alive.line);
      if (irreversible) {
        const message = `this line needs a person each time. ${irreversible.effect}`;
        context.addIssue({ code: "custom", path: [index, "keep_alive"], message });
      }
      try {
        new Judge(new Rules([guard]), UNTOUCHED).write(Buffer.from(`${guard.keep_alive.line}\n`));
      } catch (error) {
        const message = `this guard refuses the line. ${reportOf(error).message}`;
        context.addIssue({ code: "custom", path: [index, "keep_alive"], message });
      }
    }
  },
  { when: ({ issues }) => issues.length === 0 },
);

export const configSchema = z.strictObject({
  /**
   * How to build and flash. `{target}` is replaced in commands and paths. `build` replaces any detected toolchain.
   * `flash` or `image` replaces PlatformIO, ESP-IDF, Zephyr or Arduino, but make, CMake and cargo still build unless
   * the section uses `{target}`.
   */
  firmware: firmwareSection.optional(),
  /**
   * The debug probe that flashes and resets the board, and carries RTT and `debug`. For several boards, write
   * `[[probe]]` tables that each have a `port`. A built Zephyr, PlatformIO or ESP-IDF project needs none. It is read
   * from the server's own file, also for a `project` in another folder. An edit makes open RTT connections reconnect.
   * With `--allowlist`, list `rtt://` or `probe://`, or the probe's own port or its `port`.
   *
   * A wait that lasts over 200 ms takes the probe to watch for a silent fault, and may time out up to 1.5 s late for a
   * last reading. It watches a UART only if that is known to be the probe's board. Under `--read-only`, or a guard
   * without `debug` in `permit`, the core is not halted, so the fault has no backtrace.
   *
   * Attaching has effects even under `--read-only`: OpenOCD runs its target file, and halts a RISC-V core for a moment,
   * and reading RTT moves the read offset in the chip's RAM. If the server is killed, OpenOCD gets 60 s to finish a
   * write, and restarts a core that it had halted.
   */
  probe: probesSection.optional(),
  /**
   * How `qemu://` boards are started, from the next flash on. Relative paths start from the project. `open` starts the
   * ELF that the project last built, and each `flash` a new QEMU. After a lockup or an exit, `reset` starts the same
   * firmware again.
   */
  qemu: qemuSection.optional(),
  /** By connection name, the command that `reset` runs for mode `power`. */
  power: z.record(z.string(), commandSchema).optional(),
  /**
   * What may be sent to a device, and what needs a person. A guard matches a port if every one of `port`, `vid`, `pid`
   * and `serial_number` that it gives does. Of several that match, any refusal wins, and then any permission. A
   * connection keeps its guards when its board returns on another path. Opening a port that no guard matches gives a
   * warning, and `benchwire doctor` shows what each guard matches.
   *
   * A line is refused if any likely reading of it is: in another letter case, after editing keys, over seven data bits,
   * split at `;`, `&` or `|`, or joined to what the device already has. So are keys that recall or complete a command,
   * and pins and setpoints that are not plain decimals. An unfinished line is held back until its ending comes. Setting
   * 1200 baud, or 134, starts many bootloaders and counts as a reset.
   *
   * A write must pass both the guards that the server started with and those in the file now. A new guard also holds
   * for open connections, unfinished lines and unused tokens. A slow write finishes its line even if it is cancelled,
   * and terminal queries get no answer.
   *
   * A no in `benchwire approve` or on the page is final. After a no in the client, `benchwire approve` still works,
   * since some clients decline without asking. On macOS, your own tmux cannot approve if you started it after the
   * server, in the same terminal app.
   *
   * `log` with `events` shows what a guard did: `preview`, `approved`, `declined`, `token_used`, `expired`, `refused`,
   * `setpoint` and `guard_changed`.
   */
  guard: usableGuards.optional(),
  /** The lines that your own fault handler prints. Each is a crash of kind `panic`. */
  crash: crashSection.optional(),
  /** What `spawn` may do once a guard exists. */
  spawn: spawnSection.optional(),
  /** A framing of your own, whose name then works as `protocol`. It needs a `type` or a `preset`. */
  protocols: usableProtocols.optional(),
});

export type Config = z.output<typeof configSchema>;

/** Reads and checks benchwire.toml. Returns undefined if the file does not exist. */
export function readConfig(path: string): Config | undefined {
  return readConfigFile(path, configSchema);
}
