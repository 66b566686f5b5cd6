import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Fixture } from "../../support/manual/fixture.ts";
import { openUBoot } from "../../support/manual/ports.ts";
import type { Reader } from "../../support/manual/reader.ts";
import { busyBox } from "../../support/shell-board.ts";

export default {
  rigs: ["shells"],
  setUp({ project }) {
    writeFileSync(join(project, "old.cfg"), "");
    // BusyBox words its messages alike everywhere, but its shell's banner has a version in it.
    const { PATH } = busyBox(["sh"]);
    symlinkSync("/bin/dash", join(PATH, "sh"));
    const awaitPrompt = (reader: Reader) => reader.call('read {"until":"$ ","timeout_ms":30000}');
    return { env: { PATH, PS1: "$ " }, before: { 'exec {"command":"ls': awaitPrompt } };
  },
} satisfies Fixture;

export const sections = {
  "Stop a bootloader": {
    rigs: ["u-boot"],
    // The cut depends on U-Boot's version and its countdown, and the echo of a last space may be `remaining`.
    setUp: () => ({
      before: { exec: openUBoot },
      varying: [/(?<="to":)\d+.*(?=,"elapsed_ms")/g, /(?<=\nreset\n).*(?=Hit any key)/gs],
    }),
  },
} satisfies Record<string, Fixture>;
