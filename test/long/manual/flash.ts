import { onTestFinished } from "vitest";
import { copyExample, type Fixture } from "../../support/manual/fixture.ts";
import { linesShim, startUno } from "../../support/rigs.ts";

export default {
  rigs: ["qemu"],
  setUp: ({ project }) => copyExample("cortex-m", project),
} satisfies Fixture;

export const sections = {
  "Your own commands": {
    rigs: ["uno"],
    async setUp({ project }) {
      copyExample("uno-hello", project);
      const uno = await startUno();
      onTestFinished(uno.stop);
      return { env: linesShim(), standIns: { "/dev/ttyACM0": uno.path } };
    },
  },
} satisfies Record<string, Fixture>;
