import { codeOf, unsupported } from "../../base/errors.ts";
import { checkBaud, settingsMismatch } from "../serial/settings.ts";
import { connectSocket, parseAddress } from "../tcp.ts";
import type { ControlLines, LineLevels, LineSettings, Transport, TransportSink } from "../transport.ts";
import {
  COMMAND,
  CONTROL,
  controlAnswer,
  type Message,
  MODEM_BIT,
  PURGE,
  reportedSettings,
  settingsMessages,
} from "./com-port.ts";
import { TelnetSession } from "./session.ts";

/** pyserial's URL options are accepted and ignored, so that one URL serves both Benchwire and esptool. */
const PYSERIAL_OPTIONS = ["ign_set_control", "poll_modem", "timeout", "logging"];

function control(value: number): Message {
  return { command: COMMAND.control, value };
}

class RemoteLines implements ControlLines {
  levels: LineLevels;
  breaking = false;
  private readonly session: TelnetSession;
  private readonly url: string;

  constructor(session: TelnetSession, url: string, levels: LineLevels) {
    this.session = session;
    this.url = url;
    this.levels = levels;
  }

  async set(change: Partial<LineLevels>): Promise<void> {
    // The protocol moves one line at a time. This order never passes through RTS alone, which resets an ESP.
    const order = change.rts ? (["dtr", "rts"] as const) : (["rts", "dtr"] as const);
    const lines = order.filter((line) => change[line] !== undefined);
    const answers = await this.session.exchange(
      lines.map((line) => control(CONTROL[line][change[line] ? "on" : "off"])),
    );
    this.levels = { dtr: change.dtr ?? this.levels.dtr, rts: change.rts ?? this.levels.rts };
    const refused = lines.filter((line) => controlAnswer(answers, line) === CONTROL[line][change[line] ? "off" : "on"]);
    for (const line of refused) this.levels[line] = !change[line];
    if (refused.length === 0) return;
    throw unsupported(
      `${this.url} refused to change ${refused.join(" and ").toUpperCase()}.`,
      'Check the server\'s settings, and that flow_control is not "hardware".',
    );
  }

  /** The answer is not compared: ser2net answers "on" to both. */
  async setBreak(on: boolean): Promise<void> {
    await this.session.exchange([control(on ? CONTROL.break.on : CONTROL.break.off)]);
    this.breaking = on;
  }

  async status(): ReturnType<ControlLines["status"]> {
    // pyserial tells of all lines going low only when asked.
    await this.session.exchange([{ command: COMMAND.modemState, value: 0 }]);
    const bits = this.session.modemState;
    if (bits === undefined) return {};
    const on = (line: keyof typeof MODEM_BIT): boolean => (bits & MODEM_BIT[line]) !== 0;
    return { modem: { ...this.levels, cts: on("cts"), dsr: on("dsr"), dcd: on("dcd"), ri: on("ri") } };
  }
}

/** Asks for the levels, and moves no line. */
async function findLines(session: TelnetSession, url: string): Promise<RemoteLines | undefined> {
  const answers = await session.exchange([
    { command: COMMAND.modemMask, value: 0xff },
    control(CONTROL.dtr.ask),
    control(CONTROL.rts.ask),
  ]);
  const dtr = controlAnswer(answers, "dtr");
  // ser2net returns the question itself when its device has no lines.
  if (dtr === CONTROL.dtr.ask) return undefined;
  // pyserial does not report the levels, but opening its port asserts both lines.
  return new RemoteLines(session, url, {
    dtr: dtr !== CONTROL.dtr.off,
    rts: controlAnswer(answers, "rts") !== CONTROL.rts.off,
  });
}

async function applySettings(
  session: TelnetSession,
  url: string,
  to: LineSettings,
  from?: LineSettings,
): Promise<void> {
  const refusal = settingsMismatch(url, to, reportedSettings(await session.exchange(settingsMessages(to, from))));
  if (!refusal) return;
  if (from) await session.exchange(settingsMessages(from, to));
  throw refusal;
}

function transportOver(session: TelnetSession, url: string, initial: LineSettings, lines?: RemoteLines): Transport {
  /** The server's settings. Undefined during a change or after an unanswered one, so that the next sends them all. */
  let current: LineSettings | undefined = initial;
  return {
    lines,
    write: (bytes, signal) => session.stream.write(bytes, signal),
    async configure(settings: LineSettings): Promise<void> {
      checkBaud(settings.baud);
      const from = current;
      current = undefined;
      try {
        await applySettings(session, url, settings, from);
        current = settings;
      } catch (error) {
        if (codeOf(error) === "unsupported") current = from;
        throw error;
      }
    },
    async drainInput(): Promise<void> {
      try {
        // Two round trips are needed, because a server may answer before it next reads its port.
        await session.exchange([]);
        await session.exchange([]);
      } catch (error) {
        if (codeOf(error) !== "disconnected") throw error;
      }
    },
    async discard(which: keyof typeof PURGE): Promise<void> {
      await session.exchange([{ command: COMMAND.purge, value: PURGE[which] }]);
    },
    close(): Promise<void> {
      if (lines?.breaking) session.tell([control(CONTROL.break.off)]);
      return session.close();
    },
  };
}

export async function openRfc2217(url: string, settings: LineSettings, sink: TransportSink): Promise<Transport> {
  checkBaud(settings.baud);
  const session = new TelnetSession(
    await connectSocket(url, parseAddress(url, "rfc2217", PYSERIAL_OPTIONS)),
    url,
    sink,
  );
  try {
    await session.negotiate();
    await applySettings(session, url, settings);
    const lines = await findLines(session, url);
    session.opened();
    return transportOver(session, url, settings, lines);
  } catch (error) {
    await session.close();
    throw error;
  }
}
