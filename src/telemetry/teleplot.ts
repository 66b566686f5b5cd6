// Teleplot's line: >name[,widget]:[time:]value[;more points][§unit][|flags]
import { DATE_UNIT, type Reading, readingOf } from "./readings.ts";

/** A sketch saved in Latin-1 sends § as one byte, which is no UTF-8. */
const LINE =
  /^(?<name>[^:|,]{1,64})(?:,[^:|]{0,64})?:(?<points>[^|§\ufffd]*)(?:[§\ufffd](?<unit>[^|]*))?(?:\|(?<flags>[a-z,]*))?$/;
const LOG_MESSAGE = /^\d{0,16}:(?![-+\d.:;]+(?:[§|]|$))/;
const SHAPE_PARTS: Record<string, string> = { P: "position", R: "rotation", Q: "quaternion" };

/** Teleplot's times are in milliseconds. */
function timestampOf(printed: string | undefined): Reading[] {
  return /^[\d.]+$/.test(printed ?? "") ? [{ name: "timestamp", value: Number(printed) / 1000, unit: DATE_UNIT }] : [];
}

/** Where a 3D shape is and how it is turned. An empty coordinate has not changed. */
function shapeReadings(text: string): Reading[] {
  const [shape = "", ...words] = text.replace(/\|.*/, "").split(":");
  const readings = words.flatMap((word, index) => {
    const part = SHAPE_PARTS[word] ?? Object.values(SHAPE_PARTS).find((name) => name === word);
    return [...(part === "quaternion" ? "xyzw" : part ? "xyz" : "")].flatMap(
      (axis, offset) => readingOf(`${shape.split(",")[0]}.${part}.${axis}`, words[index + 1 + offset] ?? "") ?? [],
    );
  });
  return readings.length > 0 ? [...readings, ...timestampOf(words[0])] : [];
}

function pointOf(name: string, point: string, unit: string | undefined, isXy: boolean): Reading[] | undefined {
  const parts = point.split(":").map((part) => part.trim());
  const [time] = parts.length === (isXy ? 3 : 2) ? parts.splice(isXy ? 2 : 0, 1) : [];
  const names = isXy ? [`${name}.x`, `${name}.y`] : [name];
  const readings = names.flatMap((field, index) => readingOf(field, parts[index] ?? "") ?? []);
  const timestamp = timestampOf(time);
  if (readings.length !== parts.length || (time !== undefined && timestamp.length === 0)) return undefined;
  return [...readings.map((reading) => ({ ...reading, unit: unit || reading.unit })), ...timestamp];
}

/**
 * The readings of each point in a line: none for text, and undefined if the line is not Teleplot's. Without the leading
 * ">", only a unit or flags show that it is.
 */
export function teleplotPoints(text: string, isMarked: boolean): Reading[][] | undefined {
  if (!isMarked && !/[§|]/.test(text)) return undefined;
  if (text.startsWith("3D|")) return [shapeReadings(text.slice(3))];
  if (isMarked && LOG_MESSAGE.test(text)) return [];
  const { name, points = "", unit, flags } = LINE.exec(text)?.groups ?? {};
  if (name === undefined) return undefined;
  const has = (flag: string): boolean => flags?.split(",").includes(flag) ?? false;
  if (has("t")) return [];
  const read = points
    .replace(/;$/, "")
    .split(";")
    .map((point) => pointOf(name.trim(), point, unit?.trim(), has("xy")));
  return read.every((point) => point !== undefined) ? read : undefined;
}
