import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { copyExample, type Fixture } from "../../support/manual/fixture.ts";
import { startProbeRig } from "../../support/probe.ts";

export default {
  rigs: ["qemu", "probe"],
  async setUp({ project, home }) {
    copyExample("cortex-m", project);
    const { settings, stop } = await startProbeRig();
    onTestFinished(stop);
    const standIn = join(home, "probe.cfg");
    writeFileSync(standIn, `${settings.commands.join("\n")}\nsource {${settings.config[0]}}\n`);
    return { standIns: { "interface/stlink.cfg": standIn } };
  },
} satisfies Fixture;
