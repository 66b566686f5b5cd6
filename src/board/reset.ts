// The ways to restart a board that are not its driver's own: control lines, a command, and a power switch.
import { setTimeout as sleep } from "node:timers/promises";
import type { ErrorCode } from "../base/error-codes.ts";
import { BenchError, codeOf, unsupported } from "../base/errors.ts";
import { runProgram } from "../base/run-program.ts";
import { deviceOf } from "../connection/port/address.ts";
import type { PortConnection } from "../connection/port/port-connection.ts";
import { lineOf } from "../connection/settings.ts";
import { follow } from "../connection/wait/follow.ts";
import { knownBoard } from "../devices/boards.ts";
import {
  checkReset,
  moveLines,
  NO_RESET_HINT,
  type ResetStyle,
  resetBoard,
  resetStyleOf,
  vanishesOnReset,
} from "../devices/reset.ts";
import type { ResetCommand } from "../firmware/project.ts";
import type { ResetRequest } from "./driver.ts";
import { lastBootOf, runBesideConsole, runWithPortLent } from "./external-tool.ts";

/** @limit A reset or power command. @past It is ended. */
const COMMAND_TIMEOUT_MS = 60_000;
const COMMAND_OUTPUT_KEPT = 1000;
/** DTR pulls an ESP's boot pin low, so it may rise only once the chip has left reset. */
const BOOT_PIN_SAMPLED_MS = 100;
/** How long a boot that the flasher started may go on printing before the reset command is run. */
const FLASHERS_BOOT = { idleMs: 100, timeoutMs: 500 };
/** A chip's first bytes can arrive a little after the command that reset it has ended. */
const AFTER_COMMAND = { timeoutMs: 50 };

/** True if the user or the board's USB identity says that DTR or RTS reaches its reset pin. */
export function hasResetLine({ settings, address: { info } }: PortConnection): boolean {
  return (settings.reset_style ?? (info && knownBoard(info)?.reset) ?? "none") !== "none";
}

/** True if the chip's own software provides the port. It prints nothing until the port is opened. */
export function isSoftwareUsb({ settings, address }: PortConnection): boolean {
  return (settings.reset_style ?? resetStyleOf(address.info)) === "usb_otg";
}

/** For callers that go on when a board cannot be reset: gives the reason in place of the result. */
export function unlessUnsupported<T>(reset: Promise<T>): Promise<T | BenchError> {
  return reset.catch((error: unknown) => {
    if (error instanceof BenchError && codeOf(error) === "unsupported") return error;
    throw error;
  });
}

function styleOf({ settings, address }: PortConnection, esptool?: boolean): ResetStyle {
  const style = settings.reset_style ?? resetStyleOf(address.info, esptool);
  if (style) return style;
  throw unsupported(`DTR and RTS of this ${address.info?.board} port do not reach a reset pin.`, NO_RESET_HINT);
}

export function checkResetByLines(connection: PortConnection): void {
  checkReset(connection.requireTransport(), { style: styleOf(connection), mode: "run" });
}

/** `esptool` says that esptool flashes this board. */
export async function resetByLines(
  { connection, mode, cause, signal }: ResetRequest,
  esptool = false,
): Promise<number> {
  const transport = connection.requireTransport();
  const { settings } = connection;
  const style = styleOf(connection, esptool);
  let mark = connection.journal.end;
  const whileHeld = async (): Promise<void> => {
    mark = await markBootNow(connection, cause);
  };
  await resetBoard(transport, { style, mode, settings: lineOf(settings), signal, whileHeld });
  const { lines } = transport;
  if (lines && mode === "run" && !vanishesOnReset(style)) {
    const { restingLevels } = connection;
    // A generic reset ends with both lines on. Where they are wired straight to an ESP, the boot pin must be freed first.
    if (style === "generic" && restingLevels.dtr === false) await lines.set({ dtr: false });
    if (restingLevels.dtr && !lines.levels.dtr) await sleep(BOOT_PIN_SAMPLED_MS);
    await moveLines(lines, restingLevels);
  }
  return mark;
}

/** Takes in what has arrived so far, and marks the journal for a boot that is about to begin. */
export async function markBootNow(connection: PortConnection, cause: string): Promise<number> {
  if (connection.state === "open") await connection.requireTransport().drainInput?.();
  return connection.markBoot(cause);
}

/** Asks the guard about `[firmware] reset`, and returns what runs it. */
export async function admitResetCommand(
  { connection, target, probeSerial, signal }: ResetRequest,
  { words, serialFor, cwd }: ResetCommand,
): Promise<() => Promise<void>> {
  const command = words(deviceOf(connection.address), target, await serialFor(probeSerial));
  connection.guard.admit({ type: "reset", commands: [command] });
  return () => runCommand(command, cwd, signal, "reset_failed", "`reset` under [firmware]");
}

/** Runs `[firmware] reset`. After a flash, `flashedAt` is where the new firmware's output begins. */
export async function resetByCommand(
  request: ResetRequest,
  command: ResetCommand,
  flashedAt?: number,
): Promise<number> {
  const runReset = await admitResetCommand(request, command);
  const { connection, cause, signal } = request;
  const { usesPort } = command;
  const listen = (timing: { timeoutMs: number; idleMs?: number }): Promise<object> =>
    follow(connection, { from: connection.journal.end, conditions: [], stopOnCrash: false, signal, ...timing });
  const run = async (): Promise<object> => {
    await runReset();
    return usesPort ? {} : listen(AFTER_COMMAND).then(() => ({}));
  };
  if (flashedAt !== undefined) await listen(FLASHERS_BOOT);
  const { bootFrom } = usesPort
    ? await runWithPortLent(connection, run)
    : await runBesideConsole(connection, run, { earlierBoot: flashedAt ?? lastBootOf(connection) });
  return connection.markBoot(cause, bootFrom);
}

export async function resetByPower(
  connection: PortConnection,
  command: string[],
  cwd: string,
  signal: AbortSignal,
): Promise<number> {
  const mark = await markBootNow(connection, "power");
  await runCommand(command, cwd, signal, "power_failed", "the command under [power]");
  return mark;
}

async function runCommand(
  command: string[],
  cwd: string,
  signal: AbortSignal,
  errorCode: ErrorCode,
  setting: string,
): Promise<void> {
  let output = "";
  const onOutput = (bytes: Buffer): void => {
    output = (output + bytes.toString()).slice(-COMMAND_OUTPUT_KEPT);
  };
  const timeoutMs = COMMAND_TIMEOUT_MS;
  const { code, timedOut } = await runProgram({ command, cwd, signal, timeoutMs, keepDaemons: true, onOutput });
  if (code === 0) return;
  const ending = timedOut ? `did not end within ${timeoutMs / 1000} s` : `ended with code ${code}`;
  throw new BenchError(errorCode, `${command[0]} ${ending}. ${output.trim()}`, `Check ${setting} in benchwire.toml.`);
}
