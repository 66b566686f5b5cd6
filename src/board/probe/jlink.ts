import { once } from "node:events";
import { readdirSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { EXAMPLE_LINES } from "../../base/config-examples.ts";
import { BenchError } from "../../base/errors.ts";
import { findProgram, isFolder } from "../../base/find-program.ts";
import { type TransportSink, WriteFailed } from "../../transport/transport.ts";
import { GdbServer, JLINK_MONITOR } from "./gdb-server.ts";
import type { ProbeLaunch, ProbeServer, RttChannel, RttRequest } from "./server.ts";
import { freePorts, type ServerKind, ServerProcess } from "./server-process.ts";

export const JLINK: ServerKind = {
  title: "J-Link GDB Server",
  installHint: `Install SEGGER's J-Link software, or give the server's path as ${EXAMPLE_LINES.jlink}.`,
  failures: [
    {
      pattern: /Failed to get index for device name|Failed to set device|Unknown device/i,
      code: "probe_config",
      cause: "J-Link does not know this chip.",
      hint: `Set \`chip\` to a name in SEGGER's device list, such as ${EXAMPLE_LINES.jlinkChip}.`,
    },
    {
      pattern: /Could not select J-Link|Connecting to J-Link failed|Could not connect to J-Link/i,
      code: "probe_not_found",
      cause: "The J-Link is not attached, may not be opened, or has another serial number.",
      hint: `\`benchwire doctor\` lists the probes and their permissions. With several, set ${EXAMPLE_LINES.serialNumber}.`,
    },
    {
      pattern: /Target voltage too low|Target voltage: 0\./i,
      code: "chip_not_responding",
      cause: "The probe measures no supply on the board.",
      hint: "Power the board, and connect the probe's VTref and ground.",
    },
    {
      pattern: /is (?:secured|locked|read.?protected)|read protection/i,
      code: "chip_locked",
      cause: "The chip's flash is protected.",
      hint: "Unlocking erases the whole chip, so ask the user.",
    },
    {
      pattern: /Could not connect to target/i,
      code: "chip_not_responding",
      cause: "The probe works, but the chip does not answer it.",
      hint: 'Check the board\'s power, the debug wires and `chip`. For JTAG, set args = ["-if", "JTAG"] under [probe].',
    },
  ],
};

const START_TIMEOUT_MS = 60_000;
const READY = "Waiting for GDB connection";
/** J-Link reads the chip's buffers by itself, and does not say when they are empty. */
const DRAIN_MS = 100;
const GREETING = { start: "SEGGER J-Link", end: /\nProcess: [^\n]*\n/, maxBytes: 1024 };

/** The server's path, if it is on PATH or where SEGGER's installer puts it. Windows has a folder for each version. */
export function findJlinkServer(cwd: string): string | undefined {
  const { ProgramFiles, "ProgramFiles(x86)": older } = process.env;
  const folders = [ProgramFiles, older, "/opt", "/Applications"]
    .flatMap((root) => (root && isFolder(join(root, "SEGGER")) ? [join(root, "SEGGER")] : []))
    .flatMap((root) =>
      readdirSync(root)
        .sort()
        .reverse()
        .map((name) => join(root, name)),
    );
  const name = process.platform === "win32" ? "JLinkGDBServerCL" : "JLinkGDBServerCLExe";
  return [name, ...folders.map((folder) => join(folder, name))].map((path) => findProgram(path, { cwd })).find(Boolean);
}

function serverArguments({ settings: { chip, serial_number, args = [] } }: ProbeLaunch, ports: number[]): string[] {
  if (!chip)
    throw new BenchError(
      "probe_config",
      "J-Link needs the chip's name.",
      `Add it, such as ${EXAMPLE_LINES.jlinkChip}.`,
    );
  const [gdb, rtt, swo, telnet] = ports;
  const options = {
    "-device": chip,
    "-if": "SWD",
    "-speed": "auto",
    // USB pads a J-Link's serial number with zeros.
    ...(serial_number && { "-select": `USB=${serial_number.replace(/^0+/, "")}` }),
    "-port": gdb,
    "-rtttelnetport": rtt,
    "-swoport": swo,
    "-telnetport": telnet,
    // Except on Windows, the default is every interface.
    "-localhostonly": 1,
  };
  const given = args.map((word) => word.toLowerCase());
  const defaults = Object.entries(options).filter(([name]) => !given.includes(name));
  return [...defaults.flat().map(String), "-nogui", "-strict", "-nohalt", "-noir", ...args];
}

/** Passes on all but the three lines with which J-Link may greet a client of its RTT port. */
export function withoutGreeting(deliver: (bytes: Buffer) => void): (bytes: Buffer) => void {
  let held: Buffer | undefined = Buffer.alloc(0);
  return (bytes) => {
    if (!held) return deliver(bytes);
    held = Buffer.concat([held, bytes]);
    const text = held.toString("latin1", 0, GREETING.maxBytes);
    const greets = GREETING.start.startsWith(text.slice(0, GREETING.start.length));
    const end = greets ? GREETING.end.exec(text) : null;
    if (greets && !end && held.length < GREETING.maxBytes) return;
    const output = held.subarray(end ? end.index + end[0].length : 0);
    held = undefined;
    if (output.length > 0) deliver(output);
  };
}

async function blockAddress({ places }: RttRequest): Promise<string | undefined> {
  const exact = (await places()).find(({ searchBytes }) => !searchBytes);
  return exact && `0x${exact.address.toString(16)}`;
}

function writeTo(socket: Socket, bytes: Buffer): Promise<void> {
  return new Promise((resolve, reject) =>
    socket.write(bytes, (error) => (error ? reject(new WriteFailed("disconnected", 0, bytes.length)) : resolve())),
  );
}

/** RTT comes from J-Link's own RTT port, because connecting gdb to read memory would halt the core. */
class Jlink extends GdbServer {
  rttPort = 0;

  async openRtt(request: RttRequest, sink: Pick<TransportSink, "data">): Promise<RttChannel> {
    const address = await blockAddress(request);
    const socket = connect({ host: "127.0.0.1", port: this.rttPort, noDelay: true });
    await once(socket, "connect").catch(() => {
      throw new BenchError("probe_failed", "J-Link does not serve RTT.", "Update SEGGER's J-Link software.");
    });
    // J-Link takes this as its configuration only in the first 100 ms of the connection.
    socket.write(`$$SEGGER_TELNET_ConfigStr=RTTCh;${request.channel}${address ? `;SetRTTAddr;${address}` : ""}$$`);
    let found = false;
    const deliver = withoutGreeting((bytes) => {
      found = true;
      sink.data(bytes);
    });
    const lost = (): void => request.lost("J-Link closed its RTT port.");
    socket
      .on("data", deliver)
      .on("error", () => {})
      .on("close", lost);
    return {
      get found(): boolean {
        return found;
      },
      write: (bytes) => writeTo(socket, bytes),
      drainInput: () => sleep(DRAIN_MS),
      expectBoot: () => this.disownBlock(request),
      resume() {},
      close: async () => void socket.off("close", lost).destroy(),
    };
  }

  /** RAM outlasts a reset. Without its ID, J-Link does not take the old block for the new firmware's. */
  private async disownBlock(request: RttRequest): Promise<void> {
    const address = await blockAddress(request);
    if (!address) return;
    await this.gdb?.command(`-data-write-memory-bytes ${address} 00000000`);
    await this.gdb?.console(`monitor exec SetRTTAddr ${address}`);
  }
}

/** Uses SWD at automatic speed, unless `args` has `-if` or `-speed`. */
export async function startJlink(launch: ProbeLaunch): Promise<ProbeServer> {
  const { cwd, settings, signal } = launch;
  const ports = await freePorts(4);
  const program = settings.program ?? findJlinkServer(cwd) ?? "JLinkGDBServer";
  const process = await ServerProcess.start(JLINK, { command: [program, ...serverArguments(launch, ports)], cwd });
  const server = new Jlink(launch, { address: `127.0.0.1:${ports[0]}`, process, monitor: JLINK_MONITOR });
  server.rttPort = ports[1] ?? 0;
  // The server listens before it has found the chip, and ends its line only when gdb connects.
  const ready = new Promise<void>((resolve) => {
    let tail = "";
    process.helper.stdout.on("data", (bytes: Buffer) => {
      tail = tail.slice(-READY.length) + bytes.toString("latin1");
      if (tail.includes(READY)) resolve();
    });
  });
  try {
    await process.whileRunning(ready, signal, START_TIMEOUT_MS);
    return server;
  } catch (error) {
    await server.close();
    throw error;
  }
}
