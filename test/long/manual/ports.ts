import { onTestFinished } from "vitest";
import { startDevice } from "../../support/device.ts";
import type { Fixture } from "../../support/manual/fixture.ts";
import { plugInUno } from "../../support/manual/ports.ts";
import type { Reader } from "../../support/manual/reader.ts";
import { linesShim } from "../../support/rigs.ts";
import { FakeSysfs } from "../../support/sysfs.ts";

const FT232R = { vid: 0x0403, pid: 0x6001, serial: "FT8K2Q", product: "FT232R USB UART", location: "1-2" };

export default {
  setUp() {
    const sysfs = new FakeSysfs();
    onTestFinished(() => sysfs.remove());
    const port = sysfs.plug({ ...FT232R, name: "ttyUSB0", target: startDevice().pty });
    return { env: sysfs.env, standIns: { "/dev/ttyUSB0": port } };
  },
} satisfies Fixture;

export const sections = {
  "Reset the board": {
    rigs: ["uno"],
    async setUp() {
      const port = await plugInUno();
      async function open(reader: Reader): Promise<void> {
        const { call } = await reader.server();
        await call("open", { port });
        await call("read", { until: "uno> ", timeout_ms: 30_000 });
      }
      return { env: linesShim(), before: { reset: open } };
    },
  },
} satisfies Record<string, Fixture>;
