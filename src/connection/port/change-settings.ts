import { unsupported } from "../../base/errors.ts";
import type { Persistence, ProfileReport } from "../../devices/profiles/binding.ts";
import { startsBootloader } from "../../devices/reset-sequences.ts";
import { LineRegex } from "../../text/regex.ts";
import type { LineSettings } from "../../transport/transport.ts";
import type { Connection } from "../connection.ts";
import { DEFAULT_LINE, lineOf, type PortSettings } from "../settings.ts";
import { PortConnection } from "./port-connection.ts";

/** `action` completes "only a port can ...". */
export function requirePort(connection: Connection, action: string): PortConnection {
  if (connection instanceof PortConnection) return connection;
  throw unsupported(
    `${connection.name} is a program, and only a port can ${action}.`,
    "Name a port's connection. `status` lists them.",
  );
}

/** Refuses a bad prompt regex when it is set, so that it does not fail each later `exec`. */
export async function checkPrompt(prompt: string | undefined): Promise<void> {
  if (prompt !== undefined) await LineRegex.compile(prompt, "prompt");
}

export interface ProfileFields {
  profile?: ProfileReport;
  profile_persistence?: Persistence;
}

/** Empty for a port that has no profile and no USB identity to match one by. */
export function profileFields(connection: PortConnection, persistence?: Persistence): ProfileFields {
  const profile = connection.profile.report();
  const relevant = profile.source !== "transient" || connection.address.info || profile.last_persistence_error;
  return relevant ? { profile, profile_persistence: persistence } : {};
}

/** A new protocol comes without the old one's adjustments, unless they are given again. */
export function withChanges<Settings extends Partial<PortSettings>>(
  settings: Settings,
  changes: Partial<PortSettings>,
): Settings {
  return { ...settings, ...(changes.protocol !== undefined && { framing: undefined }), ...changes };
}

/** The way to change the line, or why there is none. */
export function lineChanger(connection: PortConnection): (line: LineSettings) => Promise<void> {
  const transport = connection.openTransport();
  if (transport.configure) return transport.configure.bind(transport);
  throw unsupported(
    `${connection.address.port} carries only bytes, so ${Object.keys(DEFAULT_LINE).join(", ")} cannot be set.`,
    "Set them on the server, or reach it with rfc2217://.",
  );
}

/** Applies settings for now, without remembering them. */
export async function applySettings(connection: PortConnection, changes: Partial<PortSettings>): Promise<void> {
  const settings = withChanges(connection.settings, changes);
  const [before, after] = [lineOf(connection.settings), lineOf(settings)];
  if (JSON.stringify(before) !== JSON.stringify(after)) {
    const reboot = { type: "reset", detail: `${after.baud} baud starts bootloaders` } as const;
    connection.guard.admit({ type: "control" }, ...(startsBootloader(after.baud) ? [reboot] : []));
    await lineChanger(connection)(after);
    connection.record("settings", { ...after });
  }
  connection.settings = settings;
}

/** Applies what the caller chose, and saves it in the connection's profile. */
export async function changeSettings(connection: PortConnection, changes: Partial<PortSettings>): Promise<Persistence> {
  await applySettings(connection, changes);
  connection.baudChosen ||= changes.baud !== undefined;
  return connection.profile.learn(withChanges({}, changes));
}
