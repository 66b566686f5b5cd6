import { Readable } from "node:stream";
import { stampNow } from "../../base/clock.ts";
import { unsupported } from "../../base/errors.ts";
import type { Caller } from "../../connection/caller.ts";
import { eventsNamed, type JournalReader, type JournalRecord } from "../../journal/records.ts";
import { required, text } from "../../tools/arguments.ts";
import type { Workspace } from "../../tools/tool.ts";
import { type DialectTool, dialectTool } from "../dialect.ts";
import { type EventLine, newestEventLines } from "../event-lines.ts";
import { connection_id, count } from "./arguments.ts";
import { PortView } from "./port-view.ts";

type LogEntry = Omit<EventLine, "offset">;
type Detail = Record<string, unknown>;

/** @limit serial-mcp: events in its log. @past The newest are shown. */
const MAX_EVENTS = 16_384;

/** The journal's events that serial-mcp spells another way. */
const TRANSLATED: Record<string, (detail: Detail) => LogEntry["event"]> = {
  open: () => ({ event: "open" }),
  disconnect: ({ message }) => ({ event: "disconnect", error: message }),
  reconnect: () => ({ event: "reconnect_success" }),
};
const EVENTS = [
  ...Object.keys(TRANSLATED),
  "match_found",
  "truncated",
  "reconnect_start",
  "reconnect_failed",
  "reconnect_exhausted",
];

function lastOpenedUs(journal: JournalReader): number {
  const [opened] = eventsNamed(journal, "open");
  return opened?.wallUs ?? 0;
}

function eventLog({ port, settings, logClearedUs }: PortView, caller: Caller): LogEntry[] {
  const capacity = settings.log_enabled ? Math.min(settings.log_capacity, MAX_EVENTS) : 0;
  if (capacity === 0) return [];
  const clearedUs = logClearedUs.get(caller) ?? 0;
  let openedUs: number | undefined;
  const wanted = (record: JournalRecord): boolean => {
    // The last records of the journal's earlier connection lie at this one's first offset.
    if (record.offset === port.start) openedUs ??= lastOpenedUs(port.journal);
    if (record.offset === port.start && record.wallUs < (openedUs ?? 0)) return false;
    return record.monoUs > clearedUs && (record.kind !== "event" || EVENTS.includes(record.event));
  };
  return newestEventLines(port, capacity, wanted).map(({ timestamp_ms, direction, event }) => ({
    timestamp_ms,
    direction,
    event: TRANSLATED[event.event]?.(event) ?? event,
  }));
}

export function eventLogLines(workspace: Workspace, id: string, caller: Caller): string[] {
  return eventLog(PortView.withId(workspace, id), caller).map((entry) => `${JSON.stringify(entry)}\n`);
}

const getLog = dialectTool({
  name: "get_log",
  description: "List a connection's events, oldest first: byte counts, matches and reconnects, but never data.",
  effect: "none",
  needs: ["log"],
  input: { connection_id, since_ms: count(0, "Unix time"), limit: count(0, "Only the newest") },
  async run({ connection_id: id, since_ms = 0, limit = MAX_EVENTS }, { workspace, caller }) {
    const view = PortView.withId(workspace, id);
    const { log_enabled, log_capacity: capacity } = view.settings;
    const all = eventLog(view, caller);
    const since = all.filter(({ timestamp_ms }) => timestamp_ms >= since_ms);
    const events = since.slice(Math.max(0, since.length - limit));
    return { fields: { log_enabled: log_enabled && capacity > 0, capacity, total_events: all.length, events } };
  },
});

const clearLog = dialectTool({
  name: "clear_log",
  description: "Empty a connection's event log. Received bytes stay.",
  effect: "bench",
  needs: ["log"],
  input: { connection_id },
  async run({ connection_id: id }, { workspace, caller }) {
    PortView.withId(workspace, id).logClearedUs.set(caller, stampNow().monoUs);
    return { fields: { connection_id: id } };
  },
});

const exportLog = dialectTool({
  name: "export_log",
  description: "Save the event log as a new file in the capture folder (--capture-dir).",
  effect: "bench",
  needs: ["export"],
  input: { connection_id, path: required(text("A bare name ending in .jsonl")) },
  async run({ connection_id: id, path }, { workspace, caller }) {
    const folder = workspace.captures;
    // serial-mcp has no default folder.
    if (!folder) {
      throw unsupported(
        "Export is disabled: this server has no capture folder.",
        "Ask the user to start it with --capture-dir DIR.",
      );
    }
    const lines = eventLogLines(workspace, id, caller);
    const capture = await folder.write(path, [".jsonl"], Readable.from(Buffer.from(lines.join(""))));
    return { fields: { connection_id: id, events_written: lines.length, ...capture } };
  },
});

export const LOG_TOOLS: DialectTool[] = [getLog, clearLog, exportLog];
