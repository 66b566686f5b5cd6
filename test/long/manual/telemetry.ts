import type { Fixture } from "../../support/manual/fixture.ts";
import { openDevice } from "../../support/manual/ports.ts";

/** A second-order loop with a damping of 0.6, whose setpoint goes from 26 to 24 after 20 s. */
function sample(seconds: number): string {
  const t = Math.max(seconds - 20, 0);
  const temp = 24 + 2 * Math.exp(-0.06 * t) * (Math.cos(0.08 * t) + 0.75 * Math.sin(0.08 * t));
  return `t_s=${seconds} temp=${temp.toFixed(2)} sp=${seconds < 20 ? 26 : 24}`;
}

const SAMPLES = Array.from({ length: 200 }, (_, seconds) => sample(seconds));

export default {
  setUp: () => ({ before: { telemetry: (reader) => openDevice(reader, SAMPLES) } }),
} satisfies Fixture;
