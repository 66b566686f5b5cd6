import { once } from "node:events";
import { open } from "node:fs/promises";
import { connect } from "node:net";
import { EXAMPLE_LINES } from "../../base/config-examples.ts";
import { BenchError, codeOf, messageOf, unsupported } from "../../base/errors.ts";
import { listProbes } from "../../devices/probes.ts";
import { hexAddress } from "../../journal/crash.ts";
import { Elf, type Segment } from "../../symbols/elf.ts";
import type { GdbPort } from "../debug-access.ts";
import { findGdb } from "../gdb/find-gdb.ts";
import { GdbError, GdbSession } from "../gdb/session.ts";
import { sameSerial } from "./choice.ts";
import type { ProbeFlash, ProbeLaunch, ProbeServer } from "./server.ts";
import { freePorts, ServerProcess } from "./server-process.ts";

/** The remote protocol has no reset, so each server has `monitor` commands of its own. */
export interface Monitor {
  /** Each resets the chip and leaves it halted. The first that the server knows is used. */
  resetHalt: string[];
  /** Lets the halted core run. Without it, detaching does. */
  run?: string;
}

export interface GdbEndpoint {
  address: string;
  /** Absent for a server that Benchwire did not start. */
  process?: ServerProcess;
  /** By default, the server is asked what it is. */
  monitor?: Monitor;
}

export const JLINK_MONITOR: Monitor = { resetHalt: ["reset"], run: "go" };
const OTHER_MONITOR: Monitor = { resetHalt: ["reset halt", "reset"] };
const KNOWN_MONITORS: readonly { ask: string; answer: RegExp; monitor: Monitor }[] = [
  // OpenOCD leaves a core halted when gdb detaches.
  { ask: "version", answer: /On-Chip Debugger/, monitor: { resetHalt: ["reset halt"], run: "resume" } },
  { ask: "help", answer: /system_reset/, monitor: { resetHalt: ["system_reset"] } },
  { ask: "help", answer: /SEGGER/, monitor: JLINK_MONITOR },
];

/** Most servers answer a `monitor` command that fails with text, and then with OK. */
const UNKNOWN_COMMAND = /unknown|unrecogni[sz]ed|invalid command|no such command|not support|unsupported|syntax/i;
const FAILED_COMMAND = /^\W*(?:error|failed)|timed out|not halted|transfer failed|unexpected error/im;

/** How long gdb waits for each answer: erasing a chip is one request. */
const ANSWER_TIMEOUT_SECONDS = 120;
const SERVER_START_SECONDS = 60;
/** QEMU's stub, while another gdb has it, lets a connection wait in silence. */
const GREETING_TIMEOUT_MS = 8000;
const RESTART_TIMEOUT_MS = 15_000;

interface Link {
  gdb: GdbSession;
  monitor: Monitor;
}

interface Image {
  path: string;
  machine: number;
  segments: Segment[];
}

async function readImage(path: string): Promise<Image> {
  const file = await open(path);
  try {
    const elf = await Elf.read(file);
    return { path, machine: elf.machine, segments: await elf.loadedSegments() };
  } catch (error) {
    const hint = `Build again, or set ${EXAMPLE_LINES.elf}.`;
    throw new BenchError("invalid_image", `gdb cannot flash ${path}: ${messageOf(error)}.`, hint);
  } finally {
    await file.close();
  }
}

/** The server's answer, or gdb's complaint about it. */
function askMonitor(gdb: GdbSession, command: string, signal?: AbortSignal): Promise<string> {
  return gdb.console(`monitor ${command}`, signal).catch((error: unknown) => {
    if (error instanceof GdbError) return `${error.output}\nError: ${error.message}`.trim();
    throw error;
  });
}

function promptly<T>(connecting: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const silent = new GdbError(`Nothing came within ${GREETING_TIMEOUT_MS / 1000} s.`, "");
    const timer = setTimeout(reject, GREETING_TIMEOUT_MS, silent);
    connecting.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** A gdb that does not know the chip has halted it by connecting, and cannot let it go. This is the `continue` packet. */
async function resumeWithoutGdb(address: string): Promise<void> {
  const { hostname, port } = new URL(`tcp://${address}`);
  const socket = connect(Number(port), hostname.replace(/^\[|]$/g, "")).on("error", () => {});
  socket.resume().end("+$c#63");
  await once(socket, "close", { signal: AbortSignal.timeout(GREETING_TIMEOUT_MS) }).catch(() => socket.destroy());
}

async function identify(gdb: GdbSession, signal: AbortSignal): Promise<Monitor> {
  for (const { ask, answer, monitor } of KNOWN_MONITORS)
    if (answer.test(await askMonitor(gdb, ask, signal))) return monitor;
  return OTHER_MONITOR;
}

/** Throws if the server knows the chip's flash, and a part of the image lies outside it. */
async function checkAddresses(gdb: GdbSession, { segments }: Image, signal: AbortSignal): Promise<void> {
  const regions = (await gdb.console("info mem", signal)).matchAll(/(0x[\da-f]+) +(0x[\da-f]+) +flash\b/g);
  const flash = [...regions].map(([, start = "", end = ""]) => ({ start: BigInt(start), end: BigInt(end) }));
  // Only a segment's end counts: the linker may put the ELF's header at its start, which gdb does not write.
  const outside = segments.find(({ address, size }) =>
    flash.every(({ start, end }) => address + BigInt(size) <= start || address + BigInt(size) > end),
  );
  if (flash.length === 0 || !outside) return;
  const address = hexAddress(outside.address);
  throw wrongAddress(`The image has ${outside.size} bytes for ${address}, where this chip has no flash for them.`);
}

function wrongAddress(message: string): BenchError {
  return new BenchError(
    "wrong_address",
    message,
    "Correct the flash origin in the linker script, or the server's chip.",
  );
}

/** Flashes and resets through gdb. gdb is connected only meanwhile, since most servers take one gdb at a time. */
export class GdbServer implements ProbeServer {
  readonly ended: Promise<string>;
  private readonly launch: ProbeLaunch;
  private readonly endpoint: GdbEndpoint;
  private link: Link | undefined;
  /** True from gdb's connecting, which halts the core, until the chip runs again. */
  private halted = false;
  private closed = (_reason: string): void => {};

  constructor(launch: ProbeLaunch, endpoint: GdbEndpoint) {
    this.launch = launch;
    this.endpoint = endpoint;
    this.ended = new Promise((resolve) => {
      this.closed = resolve;
      void endpoint.process?.ended.then(({ message }) => resolve(message));
    });
  }

  async flash({ elf, signal, log, whileHalted }: ProbeFlash): Promise<void> {
    const { process } = this.endpoint;
    for (const line of process?.log ?? []) log(line);
    if (process) process.onLine = log;
    try {
      const image = await readImage(elf);
      const link = await this.connect(signal, image);
      await checkAddresses(link.gdb, image, signal);
      await this.resetHalt(link, signal);
      await whileHalted();
      await this.write(link, signal, log);
    } catch (error) {
      throw this.explain(error);
    } finally {
      if (process) process.onLine = undefined;
    }
  }

  async reset(whileHalted: () => Promise<void>, signal: AbortSignal): Promise<void> {
    try {
      const link = this.link ?? (await this.connect(signal));
      await this.resetHalt(link, signal);
      await whileHalted();
      await this.run(link);
      await link.gdb.close();
    } catch (error) {
      await this.leaveRunning();
      throw this.explain(error);
    }
  }

  async openGdb(): Promise<GdbPort> {
    const withLink = async (work: (link: Link) => Promise<void>): Promise<void> => {
      if (!this.link) throw new GdbError("gdb has ended.", "");
      await work(this.link);
    };
    return {
      ended: this.ended,
      connect: async (gdb, signal) => void (await this.attach(gdb, signal)),
      resetHalted: (_gdb, whileHalted) =>
        withLink((link) => this.resetHalt(link, AbortSignal.timeout(RESTART_TIMEOUT_MS)).then(whileHalted)),
      disconnect: () => withLink((link) => this.run(link)),
      close: () => this.leaveRunning(),
    };
  }

  async close(): Promise<void> {
    await this.leaveRunning();
    await this.endpoint.process?.stop();
    this.closed("The gdb server was closed.");
  }

  /** The gdb of the flash or reset that is under way. */
  protected get gdb(): GdbSession | undefined {
    return this.link?.gdb;
  }

  private async connect(signal: AbortSignal, image?: Image): Promise<Link> {
    const { cwd, settings } = this.launch;
    const program = await findGdb({ cwd, configured: settings.gdb, machine: image?.machine });
    return this.attach(await GdbSession.start({ program, cwd, elf: image?.path }), signal);
  }

  private async attach(gdb: GdbSession, signal: AbortSignal): Promise<Link> {
    const { address, process, monitor } = this.endpoint;
    const set = (setting: string): Promise<unknown> => gdb.command(`-gdb-set ${setting}`, signal);
    try {
      // A server that has just been started may not listen yet. Only gdb may try it: some take one connection only.
      await set(`tcp auto-retry ${process ? "on" : "off"}`);
      await set(`tcp connect-timeout ${SERVER_START_SECONDS}`);
      await set(`remotetimeout ${ANSWER_TIMEOUT_SECONDS}`);
      const connecting = gdb.command(`-target-select remote tcp:${address}`, signal);
      await (process ? process.whileRunning(connecting, signal, SERVER_START_SECONDS * 1000) : promptly(connecting));
      this.halted = true;
      const link = { gdb, monitor: monitor ?? (await identify(gdb, signal)) };
      this.link = link;
      void gdb.ended.then(() => {
        if (this.link === link) this.link = undefined;
      });
      return link;
    } catch (error) {
      await gdb.close();
      const failure = error instanceof GdbError ? this.explainConnect(error, gdb.program) : error;
      if (codeOf(failure) === "wrong_chip") await resumeWithoutGdb(address);
      throw failure;
    }
  }

  private async resetHalt({ gdb, monitor }: Link, signal: AbortSignal): Promise<void> {
    for (const command of monitor.resetHalt) {
      const answer = await askMonitor(gdb, command, signal);
      if (UNKNOWN_COMMAND.test(answer) && monitor === OTHER_MONITOR) continue;
      if (FAILED_COMMAND.test(answer)) throw new GdbError(`\`monitor ${command}\` failed.`, answer);
      return;
    }
    throw unsupported(
      `The gdb server at ${this.endpoint.address} has no reset command that Benchwire knows.`,
      `Give your own commands, such as ${EXAMPLE_LINES.flash}, and \`reset\` beside it.`,
    );
  }

  private async write(link: Link, signal: AbortSignal, log: ProbeFlash["log"]): Promise<void> {
    const { values } = await link.gdb.command("-target-download", signal);
    log(`Wrote ${values["load-size"]} bytes.`);
    // The check follows a reset, because J-Link writes its buffer only then, and QEMU restores its -kernel image.
    await this.resetHalt(link, signal);
    const compared = (await link.gdb.console("compare-sections", signal)).split("\n").filter(Boolean);
    for (const line of compared) log(line);
    const mismatch = compared.find((line) => line.includes("MIS-MATCHED"));
    if (!mismatch && compared.some((line) => line.endsWith("matched."))) return;
    throw new BenchError(
      "verify_failed",
      `The chip does not hold the image after writing it and a reset. gdb: ${mismatch ?? compared.join(" ")}`,
      "Check the linker script's flash origin, and that the server can write this chip's flash. Start QEMU with -S and without -kernel.",
    );
  }

  private async run({ gdb, monitor }: Link): Promise<void> {
    const signal = AbortSignal.timeout(RESTART_TIMEOUT_MS);
    if (monitor.run) {
      const answer = await askMonitor(gdb, monitor.run, signal);
      if (FAILED_COMMAND.test(answer)) throw new GdbError(`\`monitor ${monitor.run}\` failed.`, answer);
    }
    await gdb.command(monitor.run ? "-target-disconnect" : "-target-detach", signal);
    this.halted = false;
    this.link = undefined;
  }

  /** Tries once. A cancel has ended gdb, so this may need another. */
  private async leaveRunning(): Promise<void> {
    if (!this.halted) return;
    const link = this.link ?? (await this.connect(AbortSignal.timeout(RESTART_TIMEOUT_MS)).catch(() => undefined));
    if (link) await this.run(link).catch(() => {});
    await link?.gdb.close();
    this.halted = false;
  }

  private explainConnect({ message, output }: GdbError, program: string): BenchError {
    const { address, process } = this.endpoint;
    if (/Architecture rejected|unknown architecture|'g' packet|Truncated register/.test(`${output} ${message}`)) {
      return new BenchError(
        "wrong_chip",
        `The chip's architecture is not the ELF's, or ${program} does not know it. gdb: ${message.slice(0, 100)}`,
        `Check that this is the project's board. Install gdb-multiarch, or set ${EXAMPLE_LINES.gdb}.`,
      );
    }
    if (process) return process.explain(`gdb: ${message}`);
    // gdb begins with the address when the TCP connection fails.
    if (message.includes(address) || message.startsWith("could not connect")) {
      return new BenchError(
        "probe_not_found",
        `No gdb server listens at ${address}. gdb: ${message}`,
        "Start it, or correct `address` under [probe].",
      );
    }
    return new BenchError(
      "probe_busy",
      `${address} does not answer as a free gdb server. gdb: ${message}`,
      "End the debug session that has it, and check that `address` under [probe] is its gdb port.",
    );
  }

  private explain(error: unknown): unknown {
    if (!(error instanceof GdbError)) return error;
    const said = `${error.message} ${error.output.trim().slice(-300)}`.trim();
    const known = this.endpoint.process?.knownFailure(said);
    if (known) return known;
    if (/Load failed|Cannot access memory/.test(said))
      return wrongAddress(`The chip does not take the image at its addresses. gdb: ${said}`);
    return new BenchError(
      "probe_failed",
      `gdb: ${said}`,
      "Check the board's power, the probe's cable, and that the chip is not locked.",
    );
  }
}

/**
 * For `address`. Connecting halts the core, so nothing is checked before a flash or reset. A QEMU behind it must be
 * started with -S and without -kernel, whose image some machines restore at each reset.
 */
export async function useRunningGdbServer(launch: ProbeLaunch): Promise<ProbeServer> {
  return new GdbServer(launch, { address: launch.settings.address ?? "" });
}

/** Only the command can choose among several probes, so it must name this board's. */
async function checkChoice(words: string[], serial: string | undefined): Promise<void> {
  const has = (text: string): boolean => words.some((word) => word.toLowerCase().includes(text.toLowerCase()));
  if (serial === undefined && has("{serial_number}")) {
    throw new BenchError(
      "probe_config",
      "The server's command has {serial_number}, but the probe's is not known.",
      `Set ${EXAMPLE_LINES.serialNumber}.`,
    );
  }
  if (serial === undefined || has("{serial_number}") || has(serial.replace(/^0+/, ""))) return;
  if ((await listProbes()).every(({ serial_number }) => sameSerial(serial_number, serial))) return;
  throw new BenchError(
    "ambiguous_probe",
    `Another probe than ${serial} is attached, and the server's command does not say which to use.`,
    "Put {serial_number} into `server` under [probe], after that program's option for it.",
  );
}

/** For `server` as a command. Such a server may reset the chip as it starts, so only a flash, a reset or a debugger starts it. */
export async function startGdbServerCommand(launch: ProbeLaunch): Promise<ProbeServer> {
  const { cwd, settings, mayReset, debug } = launch;
  const [port] = await freePorts(1);
  const address = `127.0.0.1:${port}`;
  if (!mayReset && !debug) return new GdbServer(launch, { address });
  const { server, args = [], serial_number } = settings;
  const words = [server, args].flat();
  await checkChoice(words, serial_number);
  const command = words.map((word) =>
    word.replace(/\{(gdb_port|serial_number)\}/g, (_, name) => (name === "gdb_port" ? `${port}` : `${serial_number}`)),
  );
  const kind = { title: command[0] ?? "", failures: [], installHint: "Correct `server` under [probe]." };
  return new GdbServer(launch, { address, process: await ServerProcess.start(kind, { command, cwd }) });
}
