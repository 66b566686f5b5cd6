import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import type { Fixture } from "../../support/manual/fixture.ts";
import { openUBoot } from "../../support/manual/ports.ts";
import type { Reader } from "../../support/manual/reader.ts";
import { busyBox, startShellBoard } from "../../support/shell-board.ts";

export default {
  rigs: ["shells"],
  async setUp({ project }) {
    writeFileSync(join(project, "app.conf"), "interval = 10\n");
    const { port, folder, stop } = await startShellBoard(["sh"], { env: busyBox() });
    onTestFinished(stop);
    async function open(reader: Reader): Promise<void> {
      const { call } = await reader.server();
      await call("open", { port });
      await call("exec", { command: "true", timeout_ms: 30_000 });
    }
    return { standIns: { "/etc/app.conf": join(folder, "app.conf") }, before: { transfer: open } };
  },
} satisfies Fixture;

export const sections = {
  "To a bootloader": {
    rigs: ["u-boot"],
    setUp({ project }) {
      writeFileSync(join(project, "app.bin"), Buffer.alloc(4096, "firmware"));
      return { before: { transfer: openUBoot }, varying: [/(?<="retries":)\d+/g] };
    },
  },
} satisfies Record<string, Fixture>;
