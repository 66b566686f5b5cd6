import { nmeaChecksumValid } from "../framings/nmea.ts";
import type { Parser } from "./parser.ts";

/** Where each sentence has its latitude, and how it says that there is no fix. As in gpsd, an empty status is no fix. */
const POSITIONS = new Map<string, { at: number; noFix(fields: string[]): boolean }>([
  ["GGA", { at: 1, noFix: (fields) => !(Number(fields[5]) > 0) }],
  ["RMC", { at: 2, noFix: (fields) => !/^[AD]$/.test(fields[1] ?? "") || fields[11] === "N" }],
  // The oldest form of GLL ends before its status.
  ["GLL", { at: 0, noFix: (fields) => (fields[5] ?? "A") !== "A" || fields[6] === "N" }],
  // A GNS position goes by its mode, even if its navigational status is V. gpsdecode 3.22 drops such a position.
  ["GNS", { at: 1, noFix: (fields) => /^N*$/.test(fields[5] ?? "") }],
]);

/** Converts NMEA's ddmm.mmm, such as 4807.038, to degrees. Nine decimals resolve a tenth of a millimetre. */
function degreesOf(field = "", hemisphere = "", hemispheres: string[], limit: number): number | undefined {
  const [, whole, minutes] = /^(\d{0,3})([0-5]\d(?:\.\d*)?)$/.exec(field) ?? [];
  const degrees = Number((Number(whole) + Number(minutes) / 60).toFixed(9));
  if (!hemispheres.includes(hemisphere) || !(degrees <= limit)) return undefined;
  return hemisphere === hemispheres[0] ? degrees : 0 - degrees;
}

function positionOf(sentenceType: string, fields: string[]): object | undefined {
  const layout = POSITIONS.get(sentenceType);
  if (!layout) return undefined;
  const latitude = degreesOf(fields[layout.at], fields[layout.at + 1], ["N", "S"], 90);
  const longitude = degreesOf(fields[layout.at + 2], fields[layout.at + 3], ["E", "W"], 180);
  // Without a fix, receivers repeat an old position or send zeros.
  if (layout.noFix(fields) || latitude === undefined || longitude === undefined) return { fix: false };
  return { fix: true, latitude, longitude };
}

function parse(payload: Buffer): object | undefined {
  const [body = ""] = payload.toString().trimEnd().replace(/^[$!]/, "").split("*", 1);
  const [address = "", ...fields] = body.split(",");
  if (fields.length === 0) return undefined;
  const talker = address.startsWith("P") ? "P" : address.slice(0, 2);
  const sentenceType = address.slice(talker.length);
  const position = talker === "P" ? undefined : positionOf(sentenceType, fields);
  return { parser: "nmea", talker_id: talker, sentence_type: sentenceType, fields, ...position };
}

export function nmeaParser(): Parser {
  return { parse, checksumValid: nmeaChecksumValid };
}
