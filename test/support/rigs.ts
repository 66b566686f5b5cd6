import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { lacking, OPTIBOOT, type RIGS, SYSTEM_PYTHON, TOOLS_ENV, U_BOOT } from "../rigs/table.mjs";
import { startProcess, tempDir } from "./scratch.ts";

export { tempDir };

/** For `describe.skipIf(!requireRig("uno"))`. In CI a missing rig is a failure; elsewhere `npm test` names it. */
export function requireRig(name: keyof typeof RIGS): boolean {
  const missing = lacking(name);
  if (missing.length > 0 && process.env.CI) throw new Error(`The ${name} rig lacks ${missing.join(", ")}.`);
  return missing.length === 0;
}

/** The path of a file in test/rigs. */
export function rigFile(name: string): string {
  return fileURLToPath(new URL(`../rigs/${name}`, import.meta.url));
}

let shim: { LD_PRELOAD: string; PTYLINES_DIR: string } | undefined;

/** The environment in which a client finds DTR, RTS and BREAK on the ports of `startPtyPort`. */
export function linesShim(): { LD_PRELOAD: string; PTYLINES_DIR: string } {
  if (!shim) {
    const folder = tempDir();
    const library = join(folder, "ptylines.so");
    execFileSync("cc", ["-shared", "-fPIC", "-o", library, rigFile("ptylines.c"), "-ldl"]);
    shim = { LD_PRELOAD: library, PTYLINES_DIR: folder };
  }
  return shim;
}

export interface Transition {
  dtr: boolean;
  rts: boolean;
  break: boolean;
  baud: number;
  /** On a monotonic clock: only differences mean anything. */
  ms: number;
}

export interface PtyPortOptions {
  /** Where the port appears. Give a stopped port's path to plug it back in. */
  link?: string;
  /** For the board's program. */
  env?: NodeJS.ProcessEnv;
  /** BREAK fails with EOPNOTSUPP, as on an adapter that has none. */
  refuseBreak?: boolean;
}

export interface PtyPort {
  path: string;
  /** Every state of the lines so far. The first is the closed port. */
  transitions: Transition[];
  /** The first transition at index `from` or later that matches, now or when it comes. */
  waitFor(matches: (transition: Transition) => boolean, from?: number): Promise<Transition>;
  /** Resolves once `transitions` has everything that clients have done so far. */
  sync(): Promise<void>;
  /** Unplugs the port and ends the board. */
  stop(): Promise<void>;
}

/**
 * A serial port with `command` as the board: data on its stdin and stdout, line changes on its fd 3.
 *
 * The first open raises DTR and RTS, and the last close drops them unless HUPCL is off. RTS is looped back to CTS, and
 * DTR to DSR and DCD. What the board prints while the port is closed is lost.
 */
export function startPtyPort(command: string[], options: PtyPortOptions = {}): Promise<PtyPort> {
  return startPort(command, options, "");
}

async function startPort(command: string[], options: PtyPortOptions, readyText: string): Promise<PtyPort> {
  const path = options.link ?? join(tempDir(), "port");
  const flags = options.refuseBreak ? ["--refuse-break"] : [];
  const rig = startProcess([SYSTEM_PYTHON, rigFile("ptyport.py"), ...flags, path, ...command], {
    ...options.env,
    PTYLINES_DIR: linesShim().PTYLINES_DIR,
  });
  const transitions: Transition[] = [];
  let syncsAsked = 0;
  let syncsAnswered = 0;
  createInterface({ input: rig.child.stdout }).on("line", (line) => {
    if (line === "synced") syncsAnswered++;
    else transitions.push(JSON.parse(line));
  });
  await rig.until((output) => transitions.length > 0 && output.includes(readyText));
  return {
    path,
    transitions,
    async waitFor(matches, from = 0) {
      const found = (): Transition | undefined => transitions.slice(from).find(matches);
      await rig.until(() => found() !== undefined);
      return found() as Transition;
    },
    sync() {
      const turn = ++syncsAsked;
      rig.child.stdin.write("\n");
      return rig.until(() => syncsAnswered >= turn);
    },
    stop: rig.stop,
  };
}

/** An emulated Uno with the real optiboot, and the Intel HEX file `app` already flashed if given. */
export function startUno(options: PtyPortOptions & { app?: string } = {}): Promise<PtyPort> {
  const app = options.app ? ["--app", options.app] : [];
  return startPort([process.execPath, rigFile("uno.mjs"), "--boot", OPTIBOOT, ...app], options, "board ready");
}

/** A stand-in for an ESP32-C3's loader. Once flashed, it prints the file `log` at each boot. */
export function startEsp(options: PtyPortOptions & { log?: string; download?: boolean } = {}): Promise<PtyPort> {
  const flags = [...(options.log ? ["--log", options.log] : []), ...(options.download ? ["--download"] : [])];
  return startPort([process.execPath, rigFile("esp-rom.mjs"), ...flags], options, "board ready");
}

/** U-Boot in QEMU. It powers on when the port is first opened, so a client always sees the countdown. */
export function startUBoot(options: PtyPortOptions = {}): Promise<PtyPort> {
  return startPtyPort(["sh", rigFile("u-boot.sh"), U_BOOT], options);
}

/** A loopback port that was free a moment ago, for a server that cannot choose its own. */
export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

export interface Sshd {
  port: number;
  /** An ssh_config with the host `rig`. */
  config: string;
  /** Logs in: `ssh -F CONFIG rig`. */
  command: string[];
  stop(): Promise<void>;
}

/** A private sshd on loopback for the current user, with throw-away keys. */
export async function startSshd(): Promise<Sshd> {
  const folder = join(tempDir(), "ssh");
  const port = await freePort();
  const sshd = startProcess(["sh", rigFile("sshd.sh"), folder, String(port)]);
  await sshd.until((output) => output.includes("Server listening"));
  const config = join(folder, "ssh_config");
  return { port, config, command: ["ssh", "-F", config, "rig"], stop: sshd.stop };
}

/** pymodbus as unit 1 at 19200 baud. Of addresses 0 to 99, register N holds 1000 + N and bit N holds N % 2. */
export async function startModbus(mode: "rtu" | "ascii"): Promise<{ path: string; stop(): Promise<void> }> {
  const folder = tempDir();
  const [path, serverEnd] = [join(folder, "port"), join(folder, "server")];
  const cable = startProcess(["socat", "-d", "-d", `pty,rawer,link=${path}`, `pty,rawer,link=${serverEnd}`]);
  await cable.until((output) => output.includes("starting data transfer loop"));
  const server = startProcess([SYSTEM_PYTHON, rigFile("modbus-server.py"), serverEnd, mode]);
  await server.until((output) => output.includes("server ready"));
  return { path, stop: () => server.stop().then(cable.stop) };
}

/** The path of a Python tool that `npm test` installed. */
export function condaBin(name: "esptool" | "pio"): string {
  return join(TOOLS_ENV, "bin", name);
}

/** The environment in which `pio` builds and uploads plain C for the Uno offline, given `platform = rig-avr`. */
export function offlinePlatformio(): { PLATFORMIO_CORE_DIR: string } {
  const core = tempDir();
  execFileSync("sh", [rigFile("pio-offline.sh"), core]);
  return { PLATFORMIO_CORE_DIR: core };
}
