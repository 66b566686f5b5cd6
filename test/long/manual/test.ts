import { writeFlakyProject } from "../../support/history.ts";
import { replaceIn } from "../../support/manual/cortex-m.ts";
import { copyExample, type Fixture } from "../../support/manual/fixture.ts";

export default {
  rigs: ["qemu"],
  setUp({ project }): undefined {
    copyExample("cortex-m", project);
    replaceIn(project, "tests.c", "zeroed == 0", "zeroed == 1");
  },
} satisfies Fixture;

export const sections = {
  "Count flaky boots": {
    rigs: ["qemu"],
    setUp: ({ project }) => void writeFlakyProject(project, "#define EVERY 64\n"),
  },
  "In CI": { rigs: ["qemu"], setUp: ({ project }) => copyExample("cortex-m", project) },
} satisfies Record<string, Fixture>;
