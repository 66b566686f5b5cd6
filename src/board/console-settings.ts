import type { PortConnection } from "../connection/port/port-connection.ts";
import type { Artifacts } from "../firmware/toolchain.ts";

/** Gives a connection the project's console settings, except those that the user chose. Returns what changed. */
export async function adoptConsoleSettings(
  connection: PortConnection,
  { baud, parity, lineLevels = {} }: Artifacts,
): Promise<string[]> {
  if (connection.state !== "open" || !connection.requireTransport().configure) return [];
  const { settings } = connection;
  const changes = {
    ...(baud && baud !== settings.baud && !connection.isChosen("baud") && { baud }),
    ...(parity && parity !== settings.parity && !connection.isChosen("parity") && { parity }),
  };
  await connection.applySettings(changes);
  const levels = (await connection.keepLinesAt(lineLevels)) ? Object.entries(lineLevels) : [];
  const others = [
    ...(changes.parity ? [`parity ${parity}`] : []),
    ...levels.map(([line, level]) => `${line.toUpperCase()} ${level ? "on" : "off"}`),
  ];
  return [
    ...(changes.baud ? [`The connection now uses ${baud} baud, the project's console rate.`] : []),
    ...(others.length > 0 ? [`The connection now has ${others.join(", ")}, as the project's monitor does.`] : []),
  ];
}
