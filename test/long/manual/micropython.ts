import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { MICROBIT_FIRMWARE } from "../../rigs/table.mjs";
import type { Fixture } from "../../support/manual/fixture.ts";
import type { Reader } from "../../support/manual/reader.ts";
import { startShellBoard } from "../../support/shell-board.ts";

const MICROBIT = [
  ...["qemu-system-arm", "-M", "microbit", "-nic", "none", "-display", "none", "-monitor", "none"],
  ...["-chardev", "stdio,id=u,signal=off", "-serial", "chardev:u", "-device", `loader,file=${MICROBIT_FIRMWARE}`],
];

export default {
  rigs: ["microbit"],
  async setUp({ project }) {
    writeFileSync(join(project, "main.py"), "import sensor\nprint('ready')\nwhile True:\n    pass\n");
    writeFileSync(join(project, "sensor.py"), "ADDRESS = 0x76\n");
    const { port, stop } = await startShellBoard(MICROBIT);
    onTestFinished(stop);
    // QEMU starts as the port opens, and a Ctrl-C that came before its prompt could end it.
    const powerOn = async (reader: Reader): Promise<void> => {
      const { call } = await reader.server();
      await call("open", { port });
      await call("read", { until: ">>> ", timeout_ms: 30_000 });
    };
    const interrupt = (reader: Reader) => reader.call('send {"keys":["ctrl-c"],"until":">>> ","timeout_ms":30000}');
    return { before: { flash: powerOn, exec: interrupt }, varying: [/(?<="skipped":)\d+/g] };
  },
} satisfies Fixture;
