import assert from "node:assert/strict";
import { SampleParser } from "../../../src/telemetry/sample-parser.ts";
import { mutated } from "../mutate.ts";

const SAMPLES = [
  "I (312) app: temp=23.5C hum: 41 % fan speed = 1200 rpm\n[00:00:01.250,000] <inf> pid: err=-1e-3, out=0x1F\n",
  '12:00:01.5 -> {"t":1,"imu":{"a":[1,2,3]},"ok":true,"at":"2024-01-02T03:04:05Z","n":null}\n',
  "time,temp (C),duty\n1,23.5,40\n2,23,5,41\n3\t24\tnan\n4 ovf 1,234.5\n>x:1\n",
];
const TOKENS = [...'\n\t ,;:=.-+e0a%"{}[]()\\>|', '{"a":', "1,", "a ", "a=", "a: ", "[x] ", "1e999", '"__proto__":'];

/** Readings are numbers with short names, and noise does not hide the next line. */
export function telemetry(random) {
  const input = mutated(random, SAMPLES, TOKENS);
  const feeding = (sink) => {
    const parser = new SampleParser(sink);
    return ({ bytes }) => {
      for (const line of bytes.toString().split("\n")) parser.push(line, 0);
    };
  };
  return {
    input,
    check() {
      let last = [];
      const feed = feeding(({ readings }) => {
        last = readings;
        for (const { name, value } of readings) {
          assert.ok(typeof name === "string" && name.length <= 64 && typeof value === "number", `${name} is ${value}.`);
        }
      });
      feed({ bytes: input });
      feed({ bytes: Buffer.from("after=7") });
      assert.equal(last.map(({ name, value }) => `${name}=${value}`).join(), "after=7", "Noise hid the next line.");
    },
    open: () => feeding(() => {}),
  };
}
