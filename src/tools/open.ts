import { isDeepStrictEqual } from "node:util";
import { BenchError } from "../base/errors.ts";
import { unlessUnsupported } from "../board/reset.ts";
import type { Connection } from "../connection/connection.ts";
import type { State } from "../connection/output.ts";
import { addressOf, sameAddress } from "../connection/port/address.ts";
import { adoptDetectedBaud, type DetectedBaud } from "../connection/port/detect-baud.ts";
import type { PortSettings } from "../connection/settings.ts";
import { checkPrompt } from "../connection/settings.ts";
import type { GuardSection } from "../guard/section.ts";
import { flag, text } from "./arguments.ts";
import { workOf } from "./build.ts";
import { otherReaderHint } from "./line-hints.ts";
import { detectBaud, SETTINGS } from "./shared-arguments.ts";
import { defineTool, type Fields, type Reply, readOnlyRefusal, type Workspace } from "./tool.ts";
import { bootReply, consoleWait, type WaitedResult, withFields } from "./waiting.ts";

/** With `reset`, the boot's output comes in the wait's fields. */
export interface OpenResult
  extends PortSettings,
    Partial<Omit<DetectedBaud, "baud">>,
    Partial<Omit<WaitedResult, "prompt">> {
  /** The port that was opened. */
  port: string;
  /** The board that its USB IDs belong to. */
  board?: string;
  /** The connection's state, as in `status`. */
  state: State;
  /** A guard matches this port. */
  guarded?: boolean;
  /** The line that the guard sends while the port is open. */
  keep_alive?: GuardSection["keep_alive"];
  /** The port was open before this call. */
  already_open?: true;
  /** The file that its text is copied to. */
  log_path?: string;
  /** Whether the reset that was asked for was possible. */
  reset?: boolean;
}

/** Throws if opening would change the settings of a port that another client opened. */
async function refuseChangingOthers(own: WeakSet<Connection>, args: Fields, workspace: Workspace): Promise<void> {
  const address = args.port === undefined ? undefined : await addressOf(String(args.port), workspace.projectDir);
  for (const port of workspace.ports.ports()) {
    if (own.has(port) || (address && !sameAddress(port.address, address))) continue;
    const settings: Fields = { ...port.settings };
    const changes = Object.keys(SETTINGS).some((key) => key in args && !isDeepStrictEqual(args[key], settings[key]));
    if (changes || args.detect_baud || args.log_path)
      throw readOnlyRefusal(`change the settings of ${port.name}, which another client opened`);
  }
}

/**
 * Opening raises DTR and RTS, which restarts an Uno and holds an ESP32-CAM-MB in reset until `reset` or `flash`. On
 * Linux, a port echoes for an instant at its first opening after it is plugged in, so a waiting banner can be sent back
 * to the board. A program that reads the port without locking it, such as `cat`, takes part of the output.
 *
 * After an unplug, a board is found by its USB serial number, or else by its socket, also if its bootloader has another
 * product ID. It keeps its name, project and target. A board without a number of its own that moves to another socket
 * must be opened again. Two clones with one number are told apart only while both are attached, and so are two
 * native-USB boards of one family that use one socket in turn, if either shows no number.
 *
 * `detect_baud` tries the present rate and twelve usual ones from 1200 to 921600, for up to 2.2 s each. One short
 * message that repeats can read as text at a wrong rate, so check the first `read`.
 *
 * Over `rfc2217://`, the connection's settings replace the server's, and pyserial's URL options are ignored. A line
 * change that the server does not acknowledge is taken as made. ser2net opens its device when a client connects, which
 * can reset an Arduino. It reports CTS, DSR, DCD and RI up to a second late, and without `nodelay` a busy port can give
 * `port_not_found`. A raw server passes the request `FF FB 2C` on to its device. A host that vanishes is noticed by TCP
 * keep-alive, which starts after 10 s of silence. An IPv6 address goes in brackets.
 * Receipt times include the delay of the network and the server.
 */
export const openTool = defineTool({
  name: "open",
  description:
    "Open a port and record all it prints. It reconnects by itself. Opening again is harmless. Default: 8N1, or the board's profile.",
  effect: "bench",
  opens: true,
  dryRun: "guarded",
  step: "recorded",
  input: {
    port: text(
      "Path, COMn, tcp://HOST:PORT, rfc2217://HOST:PORT, rtt://, probe:// (no console), qemu://MACHINE or sim://uno. Default: the only likely board",
    ),
    /** The connection's name. Default: the one that the board had before, else `serial`. */
    name: text(),
    reset: flag("Also reset, and return the boot"),
    profile: text("A saved profile's name, or none"),
    log_path: text("A project .log file to copy the text to"),
    ...SETTINGS,
    /** It sends nothing, so the device must be printing. */
    detect_baud: detectBaud,
  },
  async run(args, call): Promise<Reply<OpenResult>> {
    const { port, name, reset, profile, log_path, detect_baud, ...settings } = args;
    const { workspace, signal } = call;
    const own = call.session.ownConnections;
    if (own) await refuseChangingOthers(own, args, workspace);
    if (reset) workspace.policy.requireWritable("reset");
    await checkPrompt(settings.prompt);
    const { board, connection, already, persistence } = await workspace.boards.open(
      { port, name, profile, log_path, settings },
      signal,
    );
    if (!already) own?.add(connection);
    const detected = detect_baud ? await adoptDetectedBaud(connection, call) : {};
    const fields = {
      port: connection.address.port,
      board: connection.address.info?.board,
      state: connection.state,
      guarded: connection.guard.rules ? true : undefined,
      keep_alive: connection.guard.readOnly ? undefined : connection.guard.rules?.keepAlive,
      already_open: already || undefined,
      ...connection.settings,
      log_path: connection.logPath,
      hint: (await otherReaderHint(connection)) ?? (already ? undefined : board.hint),
      ...connection.profileFields(persistence),
      ...detected,
    };
    if (!reset) return { fields, about: connection };
    const boot = await unlessUnsupported(
      board.reset("run", await consoleWait(workspace, connection, {}), workOf(call)),
    );
    if (boot instanceof BenchError)
      return { fields: { ...fields, reset: false, hint: `${boot.message} ${boot.hint}` }, about: connection };
    return withFields({ ...fields, reset: true }, await bootReply(board, boot, call));
  },
});
