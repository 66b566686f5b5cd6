import { onTestFinished } from "vitest";
import type { Fixture } from "../../support/manual/fixture.ts";
import { plugInUno } from "../../support/manual/ports.ts";
import { startSshd } from "../../support/rigs.ts";
import { startSer2net } from "../../support/ser2net.ts";

export default {
  rigs: ["uno", "ser2net"],
  async setUp() {
    const { url, stop } = await startSer2net(await plugInUno());
    onTestFinished(stop);
    return {
      standIns: { "rfc2217://127.0.0.1:4000": url },
      // Opening resets the Uno, and that boot must not race the page's own reset.
      before: { reset: (reader) => reader.call('read {"until":"uno> ","timeout_ms":30000}') },
    };
  },
} satisfies Fixture;

export const sections = {
  "Other ways": {
    rigs: ["uno", "ssh", "socat"],
    async setUp() {
      const { config, stop } = await startSshd();
      onTestFinished(stop);
      const patient = '"until":"uno> ","timeout_ms":40000';
      return {
        standIns: { " lab ": ` -F ${config} rig `, "/dev/ttyUSB0": await plugInUno(), '"until":"uno> "': patient },
      };
    },
  },
} satisfies Record<string, Fixture>;
