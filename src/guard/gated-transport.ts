import { startsBootloader } from "../devices/reset-sequences.ts";
import type { Transport } from "../transport/transport.ts";
import type { Checkpoint } from "./checkpoint.ts";

/** The transport as all but its connection get it: whatever changes the device asks the gate first. */
export function gatedTransport(transport: Transport, gate: Checkpoint, write: Transport["write"]): Transport {
  function gated<Args extends unknown[]>(
    type: "control",
    act: (...args: Args) => Promise<void>,
  ): (...args: Args) => Promise<void> {
    return async (...args) => {
      gate.admit({ type });
      await act(...args);
    };
  }
  const { lines, configure, discard, drainInput, resize, pid } = transport;
  return {
    write,
    close: gated("control", () => transport.close()),
    lines: lines && {
      get levels() {
        return lines.levels;
      },
      set: gated("control", lines.set.bind(lines)),
      setBreak: gated("control", lines.setBreak.bind(lines)),
      status: () => lines.status(),
    },
    configure:
      configure &&
      gated("control", async (settings) => {
        if (startsBootloader(settings.baud)) gate.admit({ type: "reset" });
        await configure.call(transport, settings);
      }),
    discard: discard && gated("control", discard.bind(transport)),
    drainInput: drainInput?.bind(transport),
    resize: resize?.bind(transport),
    pid,
  };
}
