import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startServer } from "../support/client.ts";
import { condaBin, linesShim, offlinePlatformio, requireRig, startUno, tempDir } from "../support/rigs.ts";

const printing = (text: string): string => `#include <avr/io.h>
int main(void) {
  UCSR0A = 2, UBRR0 = 16, UCSR0B = 8;
  for (const char *c = ${JSON.stringify(text)}; *c; UDR0 = *c++) while (!(UCSR0A & 32)) {}
  for (;;) {}
}
`;

test.runIf(requireRig("platformio"))("PlatformIO's suites are flashed and run in turn, on a serial port", async () => {
  const project = tempDir();
  const files = {
    // PlatformIO would download Unity, so these suites print TAP.
    "platformio.ini":
      "[env:uno]\nplatform = rig-avr\nboard = rig\nmonitor_speed = 115200\ntest_framework = custom\ntest_ignore = test_desktop\n[env:host]\nplatform = native\n",
    "boards/rig.json": JSON.stringify({
      name: "Rig",
      vendor: "None",
      url: "none",
      build: {},
      upload: { maximum_ram_size: 2048, maximum_size: 32256 },
    }),
    "src/main.c": printing("application\n"),
    "test/test_custom_runner.py":
      "from platformio.public import TestRunnerBase\nclass CustomTestRunner(TestRunnerBase):\n    pass\n",
    "test/test_adc/main.c": printing("1..2\nok 1 - reads\nok 2 - scales\n"),
    "test/bus/test_i2c/main.c": printing("1..1\nnot ok 1 - scans\n"),
    "test/test_desktop/main.c": "#error not for the board\n",
  };
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(project, path)), { recursive: true });
    writeFileSync(join(project, path), text);
  }
  const env = { ...offlinePlatformio(), ...linesShim(), PATH: `${process.env.PATH}:${dirname(condaBin("pio"))}` };
  // `pio test` uploads only for a platform that has an uploader among its packages.
  const platform = join(env.PLATFORMIO_CORE_DIR, "platforms/rig-avr/platform.json");
  const packages = { "tool-rig": { type: "uploader", optional: true } };
  writeFileSync(platform, JSON.stringify({ name: "rig-avr", title: "Rig AVR", version: "1.0.0", packages }));
  const uploader = join(env.PLATFORMIO_CORE_DIR, "packages/tool-rig");
  const manifest = { type: "tool", name: "tool-rig", version: "1.0.0", spec: { name: "tool-rig" } };
  mkdirSync(uploader);
  for (const name of ["package.json", ".piopm"]) writeFileSync(join(uploader, name), JSON.stringify(manifest));
  const { call, refused } = await startServer({ project, env });
  const uno = await startUno();
  onTestFinished(uno.stop);
  const args = { port: uno.path, target: "uno", settle_ms: 0, timeout_ms: 20_000, wait_ms: 100_000 };
  expect((await refused("test", { ...args, target: "host" })).code).toBe("unsupported");
  const result = await call("test", args);
  expect(result, JSON.stringify(result)).toMatchObject({
    tests: { passed: 2, failed: 1 },
    failures: [{ name: "scans", suite: "bus/test_i2c" }],
    runs: { total: 2, failed: 1 },
  });
  expect((await refused("test", { ...args, suite: "test_none" })).hint).toContain("bus/test_i2c, test_adc.");
  expect(await call("test", { ...args, until: "application", times: 2 })).toMatchObject({ ok: true });

  writeFileSync(platform, JSON.stringify({ name: "rig-avr", title: "Rig AVR", version: "1.0.0" }));
  expect(await call("test", { ...args, suite: "test_adc", until: "application" })).toMatchObject({
    ok: false,
    stage: "flash",
    cause: expect.stringContaining("uploaded nothing"),
  });
});
