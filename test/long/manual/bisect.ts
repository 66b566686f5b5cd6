import { startRepository, writeFlakyProject } from "../../support/history.ts";
import type { Fixture } from "../../support/manual/fixture.ts";

export default {
  rigs: ["qemu", "git"],
  setUp({ project }) {
    const { commit, git } = startRepository(writeFlakyProject(project));
    git("tag", "v1.2", commit("Release 1.2"));
    commit("Rename the banner");
    commit("Start the sensor earlier", { "options.h": "#define EVERY 1\n" });
    commit("Log the supply voltage");
    return { varying: [/(?<="commit":")\w+/g] };
  },
} satisfies Fixture;
