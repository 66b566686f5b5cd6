import { listPorts } from "./discovery.ts";

/** The port list is polled, since no system tells an unprivileged program of every kind of port. */
const POLL_MS = 1000;

const listeners = new Set<() => void>();
let stopPolling: (() => void) | undefined;

function startPolling(): () => void {
  let known: string | undefined;
  let timer: NodeJS.Timeout | undefined;
  let stopped = false;
  const look = async (): Promise<void> => {
    const found = await listPorts().then(JSON.stringify, () => known);
    if (stopped) return;
    if (known !== undefined && found !== known) for (const listener of listeners) listener();
    known = found;
    timer = setTimeout(look, POLL_MS).unref();
  };
  void look();
  return () => {
    stopped = true;
    clearTimeout(timer);
  };
}

/** Calls `listener` when a port comes or goes. Returns the way to stop. With no listener, nothing runs. */
export function watchPorts(listener: () => void): () => void {
  listeners.add(listener);
  stopPolling ??= startPolling();
  return () => {
    listeners.delete(listener);
    if (listeners.size > 0) return;
    stopPolling?.();
    stopPolling = undefined;
  };
}
