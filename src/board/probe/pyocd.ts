import { EXAMPLE_LINES } from "../../base/config-examples.ts";
import type { TransportSink } from "../../transport/transport.ts";
import type { GdbPort } from "../debug-access.ts";
import { GdbServer } from "./gdb-server.ts";
import { pollRtt } from "./rtt.ts";
import type { ProbeFlash, ProbeLaunch, ProbeServer, RttChannel, RttRequest } from "./server.ts";
import { type ServerKind, ServerProcess } from "./server-process.ts";

export const PYOCD: ServerKind = {
  title: "pyOCD",
  installHint: `Install it with \`pipx install pyocd\`, or give its path as ${EXAMPLE_LINES.pyocd}.`,
  failures: [
    {
      pattern: /Target type .* not recognized/i,
      code: "probe_config",
      cause: "pyOCD does not know this chip.",
      hint: `Set \`chip\` to a name from \`pyocd list --targets\`, such as ${EXAMPLE_LINES.pyocdChip}. \`pyocd pack install CHIP\` adds more.`,
    },
    {
      pattern: /remedied with a udev rule|Access denied/,
      code: "permission_denied",
      cause: "pyOCD may not open the probe.",
      hint: "On Linux, install pyOCD's udev rules and plug the probe in again. Elsewhere, close the program that has the probe.",
    },
    {
      pattern: /Unable to claim interface|Resource busy/,
      code: "probe_busy",
      cause: "Another program has the probe.",
      hint: "End the debug session, pyOCD or other Benchwire that uses it.",
    },
    {
      pattern: /More than one debug probe|Enter the number of the debug probe/,
      code: "ambiguous_probe",
      cause: "Several probes are attached.",
      hint: `Set ${EXAMPLE_LINES.serialNumber}. \`pyocd list\` shows them.`,
    },
    {
      pattern: /No connected debug probe|No such device|disconnected/,
      code: "probe_not_found",
      cause: "The probe is not attached, or has another serial number.",
      hint: "Plug it in with a data cable, and check `serial_number` under [probe]. `pyocd list` shows the probes.",
    },
    {
      pattern: /Target is locked|not automatically unlocking/,
      code: "chip_locked",
      cause: "The chip's flash is protected.",
      hint: "Unlocking erases the whole chip, so ask the user. The command for it is `pyocd erase --mass`.",
    },
    {
      pattern: /knows no flash/,
      code: "probe_config",
      cause: "pyOCD was not told which chip the board has.",
      hint: `Set \`chip\` to a name from \`pyocd list --targets\`, such as ${EXAMPLE_LINES.pyocdChip}.`,
    },
    {
      pattern: /no flash at 0x/,
      code: "wrong_address",
      cause: "The image is linked for an address where this chip has no flash.",
      hint: "Correct the flash origin in the linker script, or `chip` under [probe].",
    },
    {
      pattern: /differs from the image/,
      code: "verify_failed",
      cause: "The flash does not hold the image after writing it.",
      hint: 'Flash again. If it persists, check the supply, and slow the probe with args = ["-f", "500k"] under [probe].',
    },
    {
      pattern: /No ACK|No cores were discovered|Get IDCODE error|Unexpected ACK/,
      code: "chip_not_responding",
      cause: "The probe works, but the chip does not answer it.",
      hint: 'Check the board\'s power and the debug wires. Firmware that sleeps or reuses the debug pins needs args = ["-M", "under-reset"] under [probe].',
    },
  ],
};

const REPLY_MARK = "benchwire-reply ";
const COMMAND_TIMEOUT_MS = 60_000;
/** Flashing is not interrupted, so that the chip is left running. */
const ORPHAN_GRACE_MS = 60_000;

/**
 * Serves JSON requests on stdin with pyOCD's Python API, inside `pyocd commander`. pyOCD's gdb server would halt the
 * core to start RTT, and its `load` skips what lies outside the flash and verifies nothing.
 */
const SERVICE = String.raw`
import json, signal, sys
from elftools.elf.elffile import ELFFile
from pyocd.flash.loader import FlashLoader

halted = False
server = None

def sections(path):
    with open(path, "rb") as file:
        elf = ELFFile(file)
        for segment in elf.iter_segments():
            for section in elf.iter_sections() if segment["p_type"] == "PT_LOAD" else []:
                offset = section["sh_offset"] - segment["p_offset"]
                loaded = section["sh_flags"] & 2 and section["sh_type"] != "SHT_NOBITS" and section["sh_size"]
                if loaded and 0 <= offset < segment["p_filesz"]:
                    yield segment["p_paddr"] + offset, list(section.data())

def check(path):
    if not any(region.is_flash for region in target.memory_map):
        raise ValueError("the target type %s knows no flash" % session.board.target_type)
    for address, data in sections(path):
        for edge in (address, address + len(data) - 1):
            region = target.memory_map.get_region_for_address(edge)
            if region is None or not region.is_flash:
                raise ValueError("no flash at 0x%08x" % edge)

def flash(path):
    image = list(sections(path))
    loader = FlashLoader(session, progress=lambda fraction: None, chip_erase="sector")
    for address, data in image:
        loader.add_data(address, data)
    loader.commit()
    halt()
    for address, data in image:
        if list(target.read_memory_block8(address, len(data))) != data:
            raise ValueError("the flash at 0x%08x differs from the image" % address)
    return sum(len(data) for _, data in image)

def halt():
    global halted
    halted = True
    target.reset_and_halt()

def run():
    global halted
    target.resume()
    halted = False

def attach():
    if target.is_locked():
        raise ValueError("Target is locked")
    # A connect mode of the project's own has halted the core.
    if session.options.get("connect_mode") != "attach":
        target.resume()

def read(address, count):
    return list(target.read_memory_block32(address, count))

def write(address, bits, values):
    (target.write_memory_block32 if bits == 32 else target.write_memory_block8)(address, values)
    target.flush()

def serve():
    global server
    from pyocd.gdbserver.gdbserver import GDBServer
    # By default the server would halt the core at a HardFault, and open a telnet port.
    fixed = dict(gdbserver_port=0, serve_local_only=True, persist=True, vector_catch="none", stdio_mode="off")
    session.options.add_front(dict(fixed, semihost_console_type="off", enable_semihosting=False))
    server = GDBServer(session)
    server.start()
    return server.port

def stop_serving():
    global server
    if server:
        server.stop()
        server = None
        # The server keeps the breakpoints of a gdb that has died.
        for core in target.cores.values():
            core.bp_manager.remove_all_breakpoints()
            if core.dwt:
                core.dwt.remove_all_watchpoints()

def reply(work):
    try:
        answer = {"result": work()}
    except Exception as error:
        answer = {"error": str(error) or type(error).__name__}
    sys.stdout.write("\n${REPLY_MARK}%s\n" % json.dumps(answer))
    sys.stdout.flush()

# The end of stdin ends this, after the request that is under way.
signal.signal(signal.SIGTERM, signal.SIG_IGN)
try:
    reply(attach)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        reply(lambda: globals()[name](*arguments))
finally:
    stop_serving()
    if halted:
        halt()
        run()
`;

interface Reply {
  result?: unknown;
  error?: string;
}

/** JSON with only ASCII in it, whatever the encoding of Python's stdin. */
function asciiJson(value: unknown): string {
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value).replace(/[^ -~]/g, escaped);
}

function commanderArguments({ settings: { chip, serial_number, args = [] }, mayReset }: ProbeLaunch): string[] {
  return [
    "commander",
    "--no-wait",
    ...(chip ? [`--target=${chip}`] : []),
    ...(serial_number ? [`--uid=${serial_number}`] : []),
    ...args,
    ...(mayReset ? [] : ["--connect=attach"]),
    // By default pyOCD erases a locked chip as it connects.
    ...["-O", "auto_unlock=false"],
    // The service is the second line of stdin. Its own namespace keeps it apart from the project's pyocd_user.py.
    ...["-c", "$ exec(eval(input() and input()), dict(session=session, target=target))"],
  ];
}

class Pyocd implements ProbeServer {
  readonly ended: Promise<string>;
  private readonly launch: ProbeLaunch;
  private readonly process: ServerProcess;
  private readonly waiting: ((reply: Reply) => void)[];

  constructor(launch: ProbeLaunch, process: ServerProcess, waiting: ((reply: Reply) => void)[]) {
    this.launch = launch;
    this.process = process;
    this.waiting = waiting;
    this.ended = process.ended.then(({ message }) => message);
  }

  async flash({ elf, signal, log, whileHalted }: ProbeFlash): Promise<void> {
    for (const line of this.process.log) log(line);
    this.process.onLine = log;
    try {
      await this.request(["check", elf], signal, COMMAND_TIMEOUT_MS);
      await this.request(["halt"], signal, COMMAND_TIMEOUT_MS);
      await whileHalted();
      log(`Wrote and verified ${await this.request(["flash", elf], signal)} bytes.`);
    } finally {
      this.process.onLine = undefined;
    }
  }

  async reset(whileHalted: () => Promise<void>, signal: AbortSignal): Promise<void> {
    const run = (): Promise<unknown> => this.request(["run"], undefined, COMMAND_TIMEOUT_MS);
    try {
      await this.request(["halt"], signal, COMMAND_TIMEOUT_MS);
      await whileHalted();
    } catch (error) {
      await run().catch(() => {});
      throw error;
    }
    await run();
  }

  async openRtt(request: RttRequest, sink: Pick<TransportSink, "data">): Promise<RttChannel> {
    const call = (...words: unknown[]): Promise<unknown> => this.request(words, undefined, COMMAND_TIMEOUT_MS);
    return pollRtt(
      {
        readWords: (address, count) => this.readWords(address, count),
        write: async (address, bits, values) => void (await call("write", address, bits, values)),
      },
      request,
      sink,
    );
  }

  /** pyOCD's gdb server runs on a thread of the service, so RTT goes on beside it. */
  async openGdb(): Promise<GdbPort> {
    const call = (name: string): Promise<unknown> => this.request([name], undefined, COMMAND_TIMEOUT_MS);
    const address = `127.0.0.1:${await call("serve")}`;
    const endpoint = { address, process: this.process, monitor: { resetHalt: ["reset halt"] } };
    const port = await new GdbServer(this.launch, endpoint).openGdb();
    return { ...port, close: () => port.close().then(async () => void (await call("stop_serving").catch(() => {}))) };
  }

  async readWords(address: number, count: number): Promise<number[]> {
    return (await this.request(["read", address, count], undefined, COMMAND_TIMEOUT_MS)) as number[];
  }

  async close(): Promise<void> {
    this.process.helper.stdin.end();
    await this.process.stop();
  }

  /** Sends one line of JSON. The service answers in order, also a request that nobody waits for any more. */
  async request(message: unknown, signal?: AbortSignal, timeoutMs?: number): Promise<unknown> {
    signal?.throwIfAborted();
    const reply = new Promise<Reply>((resolve) => this.waiting.push(resolve));
    this.process.helper.stdin.write(`${asciiJson(message)}\n`);
    const { result, error } = await this.process.whileRunning(reply, signal, timeoutMs);
    if (error !== undefined) throw this.process.explain(error);
    return result;
  }
}

export async function startPyocd(launch: ProbeLaunch): Promise<ProbeServer> {
  const { cwd, settings, signal } = launch;
  const waiting: ((reply: Reply) => void)[] = [];
  const command = [settings.program ?? "pyocd", ...commanderArguments(launch)];
  const options = { command, cwd, env: { PYTHONUNBUFFERED: "1" }, graceMs: ORPHAN_GRACE_MS, endsWithInput: true };
  const process = await ServerProcess.start(PYOCD, options, (line) => {
    if (!line.startsWith(REPLY_MARK)) return false;
    waiting.shift()?.(JSON.parse(line.slice(REPLY_MARK.length)));
    return true;
  });
  // With several probes, pyOCD asks which one to use, and this quits. Otherwise the line is skipped.
  process.helper.stdin.write("q\n");
  const server = new Pyocd(launch, process, waiting);
  try {
    await server.request(SERVICE, signal, COMMAND_TIMEOUT_MS);
    return server;
  } catch (error) {
    await server.close();
    throw error;
  }
}
