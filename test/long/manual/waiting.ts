import type { Fixture } from "../../support/manual/fixture.ts";
import { openDevice } from "../../support/manual/ports.ts";

const BOOT = ["wifi: joining lab", "wifi: connected, ip=192.168.1.20"];

export default {
  setUp: () => ({ before: { read: (reader) => openDevice(reader, BOOT) } }),
} satisfies Fixture;
