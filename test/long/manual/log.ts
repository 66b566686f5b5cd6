import type { Fixture } from "../../support/manual/fixture.ts";
import { openDevice } from "../../support/manual/ports.ts";

const OUTPUT = [
  "ESP-ROM:esp32c3-api1-20210207",
  "rst:0x1 (POWERON),boot:0xc (SPI_FAST_FLASH_BOOT)",
  "W (290) power: battery low",
  "I (310) bme280: reading",
  "E (410) i2c: timeout",
  "I (420) app: restarting",
  "ESP-ROM:esp32c3-api1-20210207",
  "rst:0x3 (RTC_SW_SYS_RST),boot:0xc (SPI_FAST_FLASH_BOOT)",
  "I (280) app: ready",
];

export default {
  setUp: () => ({
    before: {
      async 'log {"grep"'(reader) {
        await openDevice(reader, OUTPUT);
        await (await reader.server()).call("read");
      },
    },
  }),
} satisfies Fixture;
