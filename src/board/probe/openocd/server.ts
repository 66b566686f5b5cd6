import { existsSync } from "node:fs";
import { join } from "node:path";
import { EXAMPLE_LINES } from "../../../base/config-examples.ts";
import { BenchError, codeOf } from "../../../base/errors.ts";
import { type Helper, startHelper } from "../../../base/helper-process.ts";
import type { TransportSink } from "../../../transport/transport.ts";
import type { GdbPort } from "../../debug-access.ts";
import { GdbError } from "../../gdb/session.ts";
import { pollRtt, type TargetMemory } from "../rtt.ts";
import type { ProbeFlash, ProbeLaunch, ProbeServer, RttChannel, RttRequest } from "../server.ts";
import { explainOpenocd } from "./failures.ts";
import { openocdArguments, tclWord } from "./script.ts";
import { type Reply, TclLink } from "./tcl.ts";

/** For everything but writing and verifying an image. */
const COMMAND_TIMEOUT_MS = 30_000;
/** OpenOCD acts on SIGTERM only between commands, and writing an image is one command. */
const ORPHAN_GRACE_MS = 60_000;
const CLOSE_GRACE_MS = 10_000;

export async function startOpenocd(launch: ProbeLaunch): Promise<ProbeServer> {
  const { cwd, mayReset, signal } = launch;
  const settings = { ...launch.settings, config: configOf(launch) };
  const command = [settings.program ?? "openocd", ...openocdArguments({ ...launch, settings })];
  const helper = await startHelper({ command, cwd, graceMs: ORPHAN_GRACE_MS, endsWithInput: true }).catch(
    (error: unknown) => {
      if (!(error instanceof BenchError) || codeOf(error) !== "toolchain_missing") throw error;
      throw new BenchError(error.code, error.message, `Install OpenOCD, or give its path as ${EXAMPLE_LINES.openocd}.`);
    },
  );
  const server = new Openocd(helper);
  try {
    await server.findChip(mayReset, signal);
    return server;
  } catch (error) {
    await server.close();
    throw error;
  }
}

/** Like OpenOCD itself, this falls back on openocd.cfg. */
function configOf({ settings: { config, commands, args }, cwd }: ProbeLaunch): string[] {
  if (config?.length) return config;
  if (!args?.includes("-f") && existsSync(join(cwd, "openocd.cfg"))) return ["openocd.cfg"];
  if (commands || args) return [];
  throw new BenchError(
    "probe_config",
    "[probe] names no OpenOCD files, and the project has no openocd.cfg.",
    `Add them, such as ${EXAMPLE_LINES.openocdFiles}.`,
  );
}

class Openocd implements ProbeServer {
  readonly ended: Promise<string>;
  openGdb: ProbeServer["openGdb"];
  private readonly helper: Helper;
  private readonly tcl: TclLink;
  /** What OpenOCD logged as it found the probe and the chip. */
  private startLog: string[] = [];
  private flashLog: ProbeFlash["log"] | undefined;
  /** OpenOCD halts a core that it finds locked up, and only its log then tells why. */
  private lockedUp = false;

  constructor(helper: Helper) {
    this.helper = helper;
    this.tcl = new TclLink(helper);
    this.tcl.onLine = (line) => {
      if (line.includes("clearing lockup")) this.lockedUp = true;
      this.flashLog?.(line);
    };
    this.ended = this.tcl.ended.then(({ message }) => message);
  }

  /** OpenOCD starts even when the chip does not answer. A reset may still wake it. */
  async findChip(mayReset: boolean, signal: AbortSignal): Promise<void> {
    const script = "if {[llength [target names]]} {[target current] was_examined} else {format none}";
    const { result, log } = await this.tcl.call(script, { signal, timeoutMs: COMMAND_TIMEOUT_MS });
    this.startLog = log;
    const gdbPort = /Listening on port (\d+) for gdb/.exec(log.join("\n"))?.[1];
    if (gdbPort) this.openGdb = async () => this.gdbPort(gdbPort);
    if (result === "none") {
      throw new BenchError(
        "probe_config",
        "OpenOCD was not told which chip the board has.",
        `Add its target file, as in ${EXAMPLE_LINES.openocdFiles}.`,
      );
    }
    if (result !== "1" && !mayReset) throw explainOpenocd([...log, "Target not examined yet"]);
  }

  async flash({ elf, signal, log, whileHalted }: ProbeFlash): Promise<void> {
    for (const line of this.startLog) log(line);
    this.flashLog = log;
    try {
      const context = [...this.startLog, ...(await this.halt("init", signal))];
      await whileHalted();
      const written = await this.tcl.call(`flash write_image erase ${tclWord(elf)}`, { signal, context });
      // OpenOCD skips what lies outside the flash, and reports success.
      if (written.log.some((line) => line.includes("no flash bank found"))) throw explainOpenocd(written.log);
      log(written.result);
      log((await this.tcl.call(`verify_image ${tclWord(elf)}`, { signal, context })).result);
    } finally {
      this.flashLog = undefined;
    }
  }

  /** `reset run` lets a halted Cortex-M go before it resets it, so the boot would begin twice. */
  async reset(whileHalted: () => Promise<void>, signal: AbortSignal): Promise<void> {
    try {
      await this.halt("halt", signal);
      await whileHalted();
    } catch (error) {
      await this.run().catch(() => {});
      throw error;
    }
    await this.run();
  }

  async openRtt(request: RttRequest, sink: Pick<TransportSink, "data">): Promise<RttChannel> {
    const options = { timeoutMs: COMMAND_TIMEOUT_MS };
    const memory: TargetMemory = {
      readWords: (address, count) => this.readWords(address, count),
      write: async (address, bits, values) =>
        void (await this.tcl.call(`benchwire_write ${address} ${bits} {${values.join(" ")}}`, options)),
    };
    return pollRtt(memory, request, sink);
  }

  async readWords(address: number, count: number): Promise<number[]> {
    const { result } = await this.tcl.call(`benchwire_read ${address} ${count}`, { timeoutMs: COMMAND_TIMEOUT_MS });
    return result.split(" ").map(Number);
  }

  async haltedAt(): Promise<{ pc: number; lr: number; lockedUp: boolean }> {
    const { result } = await this.tcl.call("poll; concat [reg pc] [reg lr]", { timeoutMs: COMMAND_TIMEOUT_MS });
    const [pc = 0, lr = 0] = [...result.matchAll(/: (0x[\da-f]+)/gi)].map(([, digits]) => Number(digits));
    return { pc, lr, lockedUp: this.lockedUp };
  }

  async close(): Promise<void> {
    // Windows has no SIGTERM, and only `shutdown` restarts a core that was left halted.
    if (process.platform === "win32") this.helper.stdin.write("shutdown\x1a");
    await this.helper.stop(CLOSE_GRACE_MS);
  }

  private gdbPort(port: string): GdbPort {
    const call = (script: string): Promise<Reply> => this.tcl.call(script, { timeoutMs: COMMAND_TIMEOUT_MS });
    return {
      ended: this.ended,
      connect: async (gdb, signal) => {
        this.lockedUp = false;
        try {
          await gdb.command(`-target-select remote tcp:127.0.0.1:${port}`, signal);
        } catch (error) {
          // OpenOCD only drops the connection, and logs why.
          throw error instanceof GdbError ? explainOpenocd([...(await call("")).log, error.message]) : error;
        }
      },
      async resetHalted(_gdb, whileHalted) {
        await call("reset halt");
        await whileHalted();
      },
      isHalted: async () => (await call("[target current] arp_poll; [target current] curstate")).result === "halted",
      async disconnect(gdb) {
        await gdb.command("-target-disconnect");
        await call("benchwire_release");
      },
      close: async () => void (await call("if {$benchwire_attached} benchwire_release").catch(() => {})),
    };
  }

  private async halt(mode: "halt" | "init", signal: AbortSignal): Promise<string[]> {
    const options = { signal, timeoutMs: COMMAND_TIMEOUT_MS, context: this.startLog };
    const { log } = await this.tcl.call(`set benchwire_halted 1; reset ${mode}`, options);
    this.lockedUp = false;
    return log;
  }

  private async run(): Promise<void> {
    await this.tcl.call("benchwire_resume", { timeoutMs: COMMAND_TIMEOUT_MS });
  }
}
