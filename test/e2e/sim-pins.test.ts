import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { startDevice } from "../support/device.ts";
import { condaBin, offlinePlatformio, requireRig } from "../support/rigs.ts";
import { arduinoStandIn, folderWith, sketchProject, withFirmware } from "../support/stand-ins.ts";

const port = "sim://uno";
const BUTTON = `
volatile int falls;
void setup() {
  Serial.begin(9600);
  pinMode(2, INPUT_PULLUP);
  pinMode(A1, INPUT_PULLUP);
  pinMode(13, OUTPUT);
  attachInterrupt(digitalPinToInterrupt(2), [] { falls++; }, FALLING);
  Serial.println(digitalRead(2) ? "released" : "pressed");
}
void loop() {
  digitalWrite(13, !digitalRead(2));
  analogWrite(5, analogRead(A0) / 4);
  if (Serial.read() < 0) return;
  char line[40];
  sprintf(line, "a0=%d a1=%d d4=%d falls=%d.", analogRead(A0), analogRead(A1), digitalRead(4), falls);
  Serial.println(line);
}
`;

describe.skipIf(!requireRig("uno"))("a sketch with no benchwire.toml", () => {
  test("runs on the virtual board, whose pins control drives and shows", async () => {
    const { call } = await startServer({ project: sketchProject(BUTTON), env: arduinoStandIn().env });
    const boot = { until: ["released", "pressed"], timeout_ms: 30_000 };
    expect(await call("flash", { port, ...boot, settle_ms: 0 })).toMatchObject({ ok: true, matched: "released" });
    const report = async () => (await call("send", { data: "?", until: "." })).text.trim();
    expect(await report()).toBe("a0=0 a1=1023 d4=0 falls=0.");
    expect((await call("control")).pins).toEqual({ 5: 0, 13: 0 });
    expect((await call("control", { pins: { 2: 0, A0: 2.5, D4: "high" } })).pins).toEqual({ 5: "pwm 50%", 13: 1 });
    expect(await report()).toBe("a0=512 a1=1023 d4=1 falls=1.");
    expect((await call("reset", boot)).matched).toBe("pressed");
    expect((await call("control", { pins: { 2: null } })).pins[13]).toBe(0);
  });
});

test.skipIf(!requireRig("avr-gcc"))(
  "a make project that builds only an ELF runs, with its data and without its EEPROM",
  async () => {
    const project = folderWith({
      Makefile: "app.elf: main.c\n\tavr-gcc -Os -mmcu=atmega328p -o $@ $<\n",
      "main.c": `#include <avr/eeprom.h>
char EEMEM setting = 3;
char text[] = "from .data\\n";
int main(void) {
  UBRR0 = 8;
  UCSR0B = 1 << TXEN0;
  for (char *next = text; *next; UDR0 = *next++) loop_until_bit_is_set(UCSR0A, UDRE0);
  for (;;);
}`,
    });
    const { call } = await startServer({ project });
    expect(await call("flash", { port, until: "from .data", settle_ms: 0 })).toMatchObject({ ok: true, stop: "match" });

    writeFileSync(join(project, "app.hex"), ":00");
    expect(await call("flash", { port })).toMatchObject({ ok: false, cause: expect.stringContaining("app.hex") });
    expect((await call("reset", { until: "from .data" })).stop).toBe("match");
  },
);

describe.skipIf(!requireRig("platformio") || !requireRig("avr-gcc"))("a PlatformIO project", () => {
  test("is built for its one AVR environment", async () => {
    const project = folderWith({
      "platformio.ini": "[env:esp]\nplatform = espressif32\nboard = esp32dev\n[env:avr]\nplatform = rig-avr\n",
      "src/main.c": "#include <avr/io.h>\nint main(void) { DDRB = PORTB = 1; for (;;); }\n",
    });
    const env = { ...offlinePlatformio(), PATH: `${dirname(condaBin("pio"))}:${process.env.PATH}` };
    const { call } = await startServer({ project, env });
    expect(await call("flash", { port, timeout_ms: 0 })).toMatchObject({ stage: "boot", target: "avr" });
    expect((await call("control", { pins: { 2: 1 } })).pins).toEqual({ 8: 1 });
  });
});

test.each([
  ["arduino:avr:uno", () => sketchProject("", { "sketch.yaml": "default_fqbn: esp32:esp32:esp32\n" })],
  ["[env:uno]", () => folderWith({ "platformio.ini": "[env:a]\nplatform = atmelavr\nboard = megaatmega2560\n" })],
  ["image =", () => withFirmware({ build: ["false"] })],
])("a project that cannot run there is told of %s before any build", async (advice, project) => {
  const { refused } = await startServer({ project: project() });
  expect((await refused("flash", { port })).hint).toContain(advice);
});

test("wrong pins change nothing, and a guard previews right ones", async () => {
  const project = folderWith({ "benchwire.toml": `[[guard]]\nport = "${port}"\napproval = "token"\n` });
  const { call, refused } = await startServer({ project });
  const { connection } = await call("open", { port });
  for (const pins of [{ 1: 0 }, { A6: 1 }, { 2: 3.3 }, { A0: 5.1 }, { 2: "on" }])
    expect((await refused("control", { pins })).code).toBe("invalid_argument");
  const { token } = await call("control", { pins: { 2: 1 } });
  expect((await refused("control", { pins: { 2: 0 }, token })).code).toMatch(/token/);
  expect(await call("control", { pins: {} })).toMatchObject({ connection, state: "open" });
  const other = await call("open", { port: startDevice().path });
  expect((await refused("control", { connection: other.connection, pins: { 2: 1 } })).code).toBe("unsupported");
});
