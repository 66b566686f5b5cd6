import { expect, onTestFinished, test, vi } from "vitest";
import { Judge, UNTOUCHED } from "../../../src/guard/judge.ts";
import { Rules } from "../../../src/guard/rules.ts";
import { guardsSection } from "../../../src/guard/section.ts";
import { algorithmNamed } from "../../../src/protocol/checksums.ts";

const GUARD = { port: "/board", deny: ["^ERASE"], allow: ["^SELF$"] };
const setpoints = { SP: { min: 18, max: 30, min_interval_ms: 60_000 } };
const newJudge = () => new Judge(new Rules(guardsSection.parse([{ ...GUARD, setpoints }])), UNTOUCHED);

/** A Modbus read whose only printable bytes are these three characters. */
function readSpelling([unit, high, low]) {
  for (let count = 0; count <= 2000; count++) {
    const request = Buffer.from(`${unit}\x03${high}${low}\0\0`);
    request.writeUInt16BE(count, 4);
    const frame = Buffer.concat([request, Buffer.from(algorithmNamed("crc-16/modbus").compute(request)).reverse()]);
    if (frame.subarray(5).every((byte) => byte > 0x7f)) return frame;
  }
  throw new Error("No count gives such a frame.");
}

test.each([
  ["denied", readSpelling("SE ")],
  ["denied", Buffer.from("SELF\n")],
])("Modbus reads cannot spell the start of a line that is %s", (code, rest) => {
  const judge = newJudge();
  expect(judge.write(readSpelling("ERA"))).toBe(true);
  expect(() => judge.write(rest)).toThrow(expect.objectContaining({ code }));
});

test("a Modbus read leaves other reads and allowed lines free of approval", () => {
  const judge = newJudge();
  const writes = [readSpelling("abc"), readSpelling("def"), Buffer.from("SELF\n")];
  expect(writes.map((bytes) => judge.write(bytes))).toEqual([true, true, true]);
});

test.each([3_600_000, -3_600_000])("setting the clock by %i ms does not end min_interval_ms", (jumpMs) => {
  const judge = newJudge();
  judge.write(Buffer.from("SP 20\n"));
  const now = vi.spyOn(Date, "now").mockReturnValue(Date.now() + jumpMs);
  onTestFinished(() => now.mockRestore());
  expect(() => judge.write(Buffer.from("SP 21\n"))).toThrow(expect.objectContaining({ code: "setpoint_too_soon" }));
});

test.each([
  ["00", false],
  ["07", false],
  ["08", true],
  ["1f", true],
  ["20", false],
  ["27", false],
  ["28", true],
  ["37", true],
  ["38", false],
  ["3F", false],
  ["40", true],
  ["6f", true],
  ["70", false],
  ["77", false],
  ["78", false],
  ["80", false],
])("an I2C read at %s, which writes its register first, is free of approval: %s", (address, free) => {
  const judge = newJudge();
  expect([judge.write(Buffer.from(`I2C_READ,${address},06,01\n`)), judge.warnings.size]).toEqual([free, free ? 0 : 1]);
});

test.each(["cat /sys/class/gpio/gpio300/value", "i2c_write_byte(dev, 1)", "help i2c_write", "GPIO300 outage"])(
  "%s is no bridge line, so a person may approve it",
  (line) => expect(newJudge().write(Buffer.from(`${line}\n`))).toBe(false),
);
