import { startDevice } from "../../support/device.ts";
import type { Fixture } from "../../support/manual/fixture.ts";

export default {
  setUp: () => ({ args: ["--dialect", "minimal"], standIns: { "/dev/ttyACM0": startDevice().path } }),
} satisfies Fixture;
