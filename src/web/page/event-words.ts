import type { Frame } from "../../journal/crash.ts";
import type { EventDetails, EventName, JournalEvent } from "../../journal/events.ts";
import { baseName, byteCount } from "./format.ts";

export type Tone = "plain" | "agent" | "person" | "good" | "wait" | "bad";
type EventText = [label: string, tone: Tone, text: unknown];

const listed = (detail: object): string =>
  Object.entries(detail)
    .map(([name, value]) => `${name} ${typeof value === "object" ? JSON.stringify(value) : value}`)
    .join(", ");

const PLACES: Record<string, string> = { web: "on the page", attach: "in attach", terminal: "in a terminal" };
const place = (by: string): string => PLACES[by] ?? `in the ${by}`;

const frameText = ({ function: name, address, file, line }: Frame): string =>
  `${name ?? address}${file ? `, ${baseName(file)}:${line}` : ""}`;

/** The timeline's wording for each event. `write` describes the write that an approval event refers to. */
const EVENT_TEXTS: { [Name in EventName]?: (detail: EventDetails[Name], write: string) => EventText } = {
  open: (detail) => ["opened", "plain", "port" in detail ? detail.port : detail.command],
  close: () => ["closed", "plain", ""],
  boot: ({ cause, reason }) => [
    "boot",
    "plain",
    cause === "reboot" ? (reason ?? "seen in the output") : `after ${cause}`,
  ],
  flash: ({ ok, project, target, cause }) =>
    ok
      ? ["flashed", "good", [baseName(project), target].filter(Boolean).join(" for ")]
      : ["flash", "bad", `failed${cause ? `: ${cause}` : ""}`],
  lend: ({ to }) => ["lent", "plain", `to ${to}`],
  reclaim: () => ["returned", "plain", "the port is open again"],
  disconnect: ({ message }) => ["unplugged", "bad", message],
  reconnect: ({ port, gone_ms }) => ["back", "good", `${port}, after ${gone_ms} ms`],
  exit: ({ exit_code, signal }) => ["exited", exit_code === 0 ? "plain" : "bad", signal ?? `code ${exit_code}`],
  download_mode: () => ["loader", "wait", "the chip waits for a flasher"],
  write_failed: ({ message }) => ["not sent", "bad", message],
  refused: ({ message }) => ["refused", "bad", message],
  preview: (_, write) => ["dry run", "wait", write],
  approved: ({ by }, write) => ["approved", "good", `${place(by)}: ${write}`],
  declined: ({ by }, write) => ["declined", "bad", `${place(by)}: ${write}`],
  expired: (_, write) => ["expired", "plain", write],
  halt: ({ stop, backtrace: [frame] }) => ["halted", "plain", frame ? `${stop} in ${frameText(frame)}` : "by debug"],
  hold: () => ["held", "wait", "the core stays halted"],
  resume: ({ by, halted_ms }) => ["resumed", "plain", `${PLACES[by] ?? `by ${by}`}, after ${halted_ms} ms`],
  intervention: ({ message }) => ["person", "person", message],
  debug_write: (detail) => ["debug", "agent", "set" in detail ? detail.set : detail.command],
  test_failed: ({ run, commit, reason }) => [
    "failed",
    "bad",
    `test run ${run}${commit ? ` of ${commit.slice(0, 7)}` : ""}: ${reason}`,
  ],
  transfer: ({ direction, method, path, bytes }) => [
    direction === "send" ? "sent" : "received",
    "good",
    `${path}, ${byteCount(bytes)} by ${method}`,
  ],
  guard_changed: ({ guarded }) => ["guard", "plain", guarded ? "changed" : "removed"],
  resize: ({ cols, rows }) => ["resized", "plain", `${cols} × ${rows}`],
  keep_alive: ({ line, interval_ms }) => ["keep-alive", "plain", `${line} every ${interval_ms} ms`],
};

/** Events that the timeline hides: they repeat the write beside them, or are a dialect's bookkeeping. */
const HIDDEN_EVENTS = new Set<EventName>(["token_used", "setpoint", "match_found", "truncated", "reconnect_start"]);

/** An event with no wording of its own, such as one from another version, is shown with its fields. */
export function describeEvent<Name extends EventName>(
  { event, detail }: JournalEvent<Name>,
  write: string,
): EventText | undefined {
  if (HIDDEN_EVENTS.has(event)) return undefined;
  return EVENT_TEXTS[event]?.(detail, write) ?? [event.replaceAll("_", " "), "plain", listed(detail)];
}
