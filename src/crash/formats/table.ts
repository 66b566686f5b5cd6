import type { CrashFormat } from "../format.ts";
import { cRuntime } from "./c-runtime.ts";
import { circuitPython } from "./circuitpython.ts";
import { cortexM } from "./cortex-m.ts";
import { esp32 } from "./esp32.ts";
import { esp8266 } from "./esp8266.ts";
import { freeRtos } from "./freertos.ts";
import { linux } from "./linux.ts";
import { mbed } from "./mbed.ts";
import { microPython } from "./micropython.ts";
import { nuttx } from "./nuttx.ts";
import { pico } from "./pico.ts";
import { qemu } from "./qemu.ts";
import { riot } from "./riot.ts";
import { rust } from "./rust.ts";
import { uBoot } from "./u-boot.ts";
import { zephyr } from "./zephyr.ts";

/** The first format that a line opens takes it, so those with no fixed wording come last. */
export const FORMATS: CrashFormat[] = [
  esp32,
  esp8266,
  zephyr,
  linux,
  uBoot,
  qemu,
  pico,
  mbed,
  nuttx,
  riot,
  rust,
  microPython,
  circuitPython,
  cRuntime,
  freeRtos,
  cortexM,
];
