import { reportOf } from "../../base/errors.ts";
import { readFlashImage } from "../../transport/sim/intel-hex.ts";
import { openSim, type SimTransport } from "../../transport/sim/open-sim.ts";
import { UNO_URL } from "../../transport/sim/sim-url.ts";
import type { Driver, DriverContext } from "../driver.ts";
import { resetByLines } from "../reset.ts";
import { readFlashFromElf } from "./sim-elf.ts";
import { noImage, targetForUno } from "./sim-target.ts";

export async function listPorts(): Promise<string[]> {
  return [UNO_URL];
}

const DEFAULT_FIRMWARE_HINT =
  "It runs the example uno-hello until flash loads the project's firmware. sim://uno?firmware=fan-controller&speed=50 runs the other example, faster.";

/** The virtual Uno, which runs in this process and takes its image directly. */
export function createDriver({ address }: DriverContext): Driver {
  let uno: SimTransport | undefined;
  return {
    hint: address.port.includes("firmware=") ? undefined : DEFAULT_FIRMWARE_HINT,

    async openConsole(url, settings, sink) {
      uno = await openSim(url, settings, sink);
      return uno;
    },

    every: (ms, tick) => uno?.every(ms, tick),

    reset: resetByLines,

    drivePins: async (drives, signal) => uno?.drivePins(drives, signal),

    chooseTarget: targetForUno,

    async flash({ connection, artifacts: { image, elf }, work: { signal } }) {
      const file = image ?? elf;
      if (!file) throw noImage();
      try {
        await uno?.loadFlash(await (image ? readFlashImage : readFlashFromElf)(file));
      } catch (error) {
        const { message, hint } = reportOf(error);
        return { upload: { ok: false, cause: message, hint } };
      }
      const reset = (): Promise<number> => resetByLines({ connection, mode: "run", cause: "flash", signal });
      const start = async () => ({ mark: await reset(), reset: true });
      return { upload: { ok: true }, firmware: { from: connection.journal.end, start } };
    },
  };
}
