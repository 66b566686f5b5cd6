import { existsSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { startServer } from "../support/client.ts";
import { condaBin, linesShim, offlinePlatformio, requireRig, rigFile, startUno, tempDir } from "../support/rigs.ts";
import { arduinoStandIn, folderWith, sketchProject, withFirmware } from "../support/stand-ins.ts";

const SLOW_BUILD = { wait_ms: 100_000 };
const SLOW = { ...SLOW_BUILD, timeout_ms: 60_000 };

const sketch = (version, baud = 115200) => `void setup() {
  Serial.begin(${baud});
  Serial.println("boot ${version}");
}
void loop() {
  if (Serial.read() == '?') Serial.println("I am ${version}");
  if (millis() % 20 == 0) Serial.println("tick ${version}");
  delay(1);
}
`;

async function uno() {
  const port = await startUno();
  onTestFinished(port.stop);
  return port;
}

describe.skipIf(!requireRig("uno"))("an Arduino sketch", () => {
  test("is built, flashed by avrdude under an open connection, edited, broken, and fails to flash", async () => {
    const port = await uno();
    const project = withFirmware(
      {
        build: ["sh", rigFile("build-sketch.sh"), "blink.ino", "build"],
        flash: "avrdude -c arduino -p {target} -P {port} -D -U flash:w:build/blink.ino.hex:i".split(" "),
        elf: "build/blink.ino.elf",
        target: "m328p",
      },
      sketchProject(sketch("one")),
    );
    const edit = (source) => writeFileSync(join(project, "blink.ino"), source);
    const { call, logOf } = await startServer({ project, env: linesShim() });
    await call("open", { port: port.path, name: "uno" });

    expect(await call("flash", { until: "tick", ...SLOW })).toMatchObject({
      connection: "uno",
      ok: true,
      stage: "boot",
      reset: true,
      text: "boot one\ntick",
      sizes: [{ region: "flash", available_bytes: 32256 }, { region: "ram" }],
    });

    // The old firmware prints all the while.
    edit(sketch("two"));
    expect(await call("flash", { until: "tick", ...SLOW })).toMatchObject({ ok: true, text: "boot two\ntick" });

    edit(sketch("three").replace("delay(1);", "delay(1)"));
    const broken = await call("flash", SLOW);
    expect(broken).toMatchObject({
      ok: false,
      stage: "build",
      diagnostics: [{ file: "blink.ino", line: 9, column: 1, severity: "error" }],
    });
    expect(logOf(broken)).toContain("expected");

    edit(sketch("three"));
    const failed = await call("flash", { target: "m168", ...SLOW });
    expect(failed).toMatchObject({ ok: false, stage: "flash", cause: expect.stringMatching(/^The chip's signature/) });
    expect(failed.text).toBeUndefined();
    await call("read", { from: "boot", until: "boot two", ...SLOW });
    expect((await call("send", { data: "?", until: "I am two", ...SLOW })).stop).toBe("match");
  });

  test("is detected, and arduino-cli (stand-in) keeps its board and baud rate", async () => {
    const [cli, port] = [arduinoStandIn(), await uno()];
    // As a board with native USB does, it comes back under another name.
    const moved = join(tempDir(), "moved");
    symlinkSync(port.path, moved);
    const project = sketchProject(sketch("one", 57600));
    const { call, refused } = await startServer({
      project,
      env: { ...cli.env, ...linesShim(), STAND_IN_NEW_PORT: moved },
    });
    expect((await refused("build")).message).toContain("which board");
    expect(await call("build", { target: "esp32:esp32:esp32c3" })).toMatchObject({
      ok: false,
      tail: expect.stringContaining("core install esp32:esp32"),
    });

    expect(await call("flash", { port: port.path, target: "arduino:avr:uno", until: "tick", ...SLOW })).toMatchObject({
      ok: true,
      toolchain: "arduino-cli",
      text: "boot one\ntick",
      notes: [expect.stringContaining("57600 baud")],
      sizes: [{ available_bytes: 32256 }, { available_bytes: 2048 }],
    });
    expect((await call("status")).connections).toMatchObject([{ port: moved, baud: 57600 }]);

    folderWith(
      {
        "blink.ino": sketch("two").replace("Serial.println", "Serial.nope"),
        "sketch.yaml": "profiles:\n  bench:\n    fqbn: arduino:avr:uno\ndefault_profile: bench\n",
      },
      project,
    );
    expect(await call("build", SLOW_BUILD)).toMatchObject({
      ok: false,
      target: "bench",
      diagnostics: [{ file: "blink.ino", line: 3, severity: "error" }],
    });
    expect(cli.calls().at(-1)).toContain("--profile=bench");
    await call("build", { clean: "outputs", compile: false });
    expect(readdirSync(join(project, "build"))).toEqual(["benchwire.target"]);
  });
});

test.skipIf(!requireRig("platformio"))("PlatformIO builds one environment, and uploads it through flash", async () => {
  const source = `#include <avr/io.h>
int main(void) {
  UBRR0 = 16; UCSR0A = 1 << U2X0; UCSR0B = 1 << TXEN0;
  for (const char *c = "built as " NAME "\\n"; *c; c++) { while (!(UCSR0A & 1 << UDRE0)); UDR0 = *c; }
  for (;;);
}
`;
  const project = folderWith({
    "platformio.ini": `[env]
platform = rig-avr
extra_scripts = post:board.py
[fast]
monitor_baud = 115200
monitor_rts = 0
[env:one]
[env:two]
extends = fast
build_flags = '-DNAME="two"'
targets = upload
`,
    // Every official platform has the `buildprog` target; the offline one gets it here.
    "board.py": `Import("env")\nenv.Alias("buildprog", "$BUILD_DIR/firmware.hex")\n`,
    "src/main.c": source,
  });
  const env = { ...offlinePlatformio(), ...linesShim(), PATH: `${process.env.PATH}:${dirname(condaBin("pio"))}` };
  const { call, refused, logOf } = await startServer({ project, env });
  expect((await refused("build")).hint).toContain("one, two");

  const port = await uno();
  expect(await call("flash", { port: port.path, target: "two", until: "\n", ...SLOW })).toMatchObject({
    ok: true,
    toolchain: "platformio",
    target: "two",
    text: "built as two\n",
    notes: [expect.stringContaining("RTS off")],
  });
  // Opening the port after the flasher raises both lines, and so does the reset.
  expect(await call("control", { dtr: true })).toMatchObject({ baud: 115200, dtr: true, rts: false });
  await port.stop();
  const elf = join(project, ".pio/build/two/firmware.elf");
  expect(existsSync(elf)).toBe(true);

  folderWith({ "src/main.c": `${source}int broken = missing;\n` }, project);
  const broken = await call("build", { clean: "full", ...SLOW_BUILD });
  expect(broken).toMatchObject({ ok: false, diagnostics: [{ file: "src/main.c", line: 7, severity: "error" }] });
  expect(logOf(broken)).toMatch(/-t buildprog/);
  expect(existsSync(elf)).toBe(false);
});
