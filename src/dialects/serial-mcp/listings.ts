import { stampNow } from "../../base/clock.ts";
import type { Caller } from "../../connection/caller.ts";
import { listPorts, type PortInfo } from "../../devices/discovery.ts";
import type { Profiles } from "../../devices/profiles/profiles.ts";
import type { Fields, Workspace } from "../../tools/tool.ts";
import { lineFields } from "./defaults.ts";
import { PortView } from "./port-view.ts";

export type ProfilesOf = (workspace: Workspace) => Profiles;

function portFields(info: PortInfo): Fields {
  const { port, description, hardware_id = null, transport, vid, pid, serial_number, manufacturer, product } = info;
  const usb = { vid, pid, serial_number, manufacturer, product, interface: info.interface };
  return { name: port, display_name: port.split(/[/\\]/).at(-1), description, hardware_id, transport, ...usb };
}

export async function portList(profiles: Profiles): Promise<Fields> {
  const ports = await listPorts();
  const { matches, error } = await profiles.preview(ports);
  return { count: ports.length, ports: ports.map(portFields), profile_matches: matches, profiles_error: error };
}

export function connectionList(workspace: Workspace): Fields {
  const connections = PortView.all(workspace).map(({ summary }) => summary);
  return { count: connections.length, connections };
}

function lastActivityMs({ port: { journal, start, writer } }: PortView): number | null {
  const { lastWriteMs } = writer;
  const { wallUs, monoUs } = stampNow();
  const heardUs = journal.end > start ? journal.stampAt(journal.end - 1)?.wallUs : undefined;
  const wroteUs = lastWriteMs && wallUs - monoUs + lastWriteMs * 1000;
  return Math.floor(Math.max(heardUs ?? 0, wroteUs) / 1000) || null;
}

export function statusOf(view: PortView, caller: Caller): Fields {
  const { port, settings } = view;
  const { start_offset, end_offset } = view.ringFields(caller);
  const cursor = view.clientOffset(caller.cursor(port));
  return {
    ...view.summary,
    ...lineFields(port.settings),
    is_open: port.state === "open",
    state: view.state,
    tx_bytes: port.sentBytes,
    rx_bytes: end_offset,
    ...view.counters,
    // No notification is ever dropped: a slow client's output waits in the journal.
    notification_drop_count: 0,
    last_activity_ms: lastActivityMs(view),
    reconnect_attempts: port.reconnectAttempts,
    last_error: port.lastError ?? null,
    port_info: port.address.info ? portFields(port.address.info) : null,
    rx_buffer_size: settings.rx_buffer_size,
    rx_start_offset: start_offset,
    rx_end_offset: end_offset,
    rx_cursor: cursor,
    rx_buffered_unread: end_offset - Math.max(cursor, start_offset),
    rx_bytes_wrapped_total: view.ringBuffer(caller).overwritten(settings.rx_buffer_size),
  };
}
