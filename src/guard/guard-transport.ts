import { startsBootloader } from "../devices/reset-sequences.ts";
import type { Transport } from "../transport/transport.ts";
import type { Guard } from "./guard.ts";

/** Wraps a transport so that whatever changes the device asks the guard first. Only the connection keeps the bare one. */
export function guardTransport(transport: Transport, guard: Guard, write: Transport["write"]): Transport {
  function guarded<Args extends unknown[]>(act: (...args: Args) => Promise<void>): (...args: Args) => Promise<void> {
    return async (...args) => {
      guard.admit({ type: "control" });
      await act(...args);
    };
  }
  const { lines, configure, discard, drainInput, resize, pid } = transport;
  return {
    write,
    close: guarded(() => transport.close()),
    lines: lines && {
      get levels() {
        return lines.levels;
      },
      set: guarded(lines.set.bind(lines)),
      setBreak: guarded(lines.setBreak.bind(lines)),
      status: () => lines.status(),
    },
    configure:
      configure &&
      guarded(async (settings) => {
        if (startsBootloader(settings.baud)) guard.admit({ type: "reset" });
        await configure.call(transport, settings);
      }),
    discard: discard && guarded(discard.bind(transport)),
    drainInput: drainInput?.bind(transport),
    passSignalKeys: transport.passSignalKeys?.bind(transport),
    resize: resize?.bind(transport),
    pid,
  };
}
