import type { LogLine, LogRow } from "../log-messages.ts";
import { element } from "./dom.ts";
import { describeEvent } from "./event-words.ts";
import { clockTime } from "./format.ts";

function withHits({ text, hits = [] }: LogLine): (Node | string)[] {
  const parts = hits.flatMap(([start, end], index) => [
    text.slice(hits[index - 1]?.[1] ?? 0, start),
    element("mark", "", text.slice(start, end)),
  ]);
  // The line ending gives an empty line its height, and keeps it in a copy.
  return [...parts, `${text.slice(hits.at(-1)?.[1] ?? 0)}\n`];
}

/** The style sheet draws a row's time from its attributes, so that a copy holds only the device's text. */
function placed(node: HTMLElement, { offset, at }: { offset: number; at: number }): HTMLElement {
  const ms = `.${String(Math.floor(at % 1000)).padStart(3, "0")}`;
  Object.assign(node.dataset, { offset, at, time: clockTime(at), ms });
  return node;
}

/** A row that is no output: an event, or the place of a timeline entry. */
export function eventRow(
  place: { offset: number; at: number },
  label: string,
  tone: string,
  text: string,
): HTMLElement {
  return placed(element("div", `event ${tone}`, element("strong", "", label), " ", text), place);
}

export function rowOf(row: LogRow): HTMLElement {
  if ("text" in row) return placed(element("div", `line ${row.level ?? ""}`, ...withHits(row)), row);
  const [label = row.event, tone = "plain", text = ""] = describeEvent(row, "") ?? [];
  return eventRow(row, label, tone, String(text));
}
