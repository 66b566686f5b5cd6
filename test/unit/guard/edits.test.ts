import { expect, test } from "vitest";
import { Judge, UNTOUCHED } from "../../../src/guard/judge.ts";
import { Rules } from "../../../src/guard/rules.ts";
import { guardsSection } from "../../../src/guard/section.ts";

const guards = (...sections) => guardsSection.parse(sections.map((section) => ({ port: "/dev/ttyACM0", ...section })));
const SP = { min: 0, max: 30, max_step: 3, initial: 20 };
const START = { allow: ["^STATUS$"], deny: ["^ERASE"], permit: ["reset"], setpoints: { SP } };

function verdict(rules, line, values = new Map([["SP", { value: 20, atMs: undefined }]])) {
  try {
    return new Judge(rules, { ...UNTOUCHED, values }).write(Buffer.from(`${line}\n`)) ? "sent" : "previewed";
  } catch (error) {
    return error.code;
  }
}

test.each([
  ["a wider allow", [{ ...START, allow: [".*"] }], "GO", "previewed"],
  ["allow in a second guard", [START, { allow: ["^GO$"] }], "GO", "previewed"],
  ["a removed deny", [{ ...START, deny: [] }], "ERASE", "denied"],
  ["a removed guard", [], "ERASE", "denied"],
  ["a first I2C address", [{ ...START, i2c_write: [0x50] }], "I2C_WRITE,50,00", "address_not_whitelisted"],
  ["a longer step", [{ setpoints: { SP: { ...SP, max_step: 9 } } }], "SP 28", "setpoint_out_of_range"],
  ["a new setpoint", [{ setpoints: { GO: { min: 0, max: 9 } } }], "GO 1", "previewed"],
  ["a removed allow", [{ ...START, allow: [] }], "STATUS", "previewed"],
  ["a new deny", [START, { deny: ["STATUS"] }], "STATUS", "denied"],
  ["a lower max", [{ setpoints: { SP: { ...SP, max: 21 } } }], "SP 22", "setpoint_out_of_range"],
  ["an edit elsewhere", [{ ...START, never_drive: [4] }], "SP 22", "sent"],
])("after %s, the stricter version of the file decides", (_edit, now, line, expected) => {
  expect(verdict(new Rules(guards(START), guards(...now)), line)).toBe(expected);
});

test("an edit adds no permit, and does not do without the person", () => {
  const rules = new Rules(guards(START), guards({ permit: ["reset"], approval: "token" }, { permit: ["flash"] }));
  expect(rules).toMatchObject({ permits: ["reset"], needsPerson: true });
});

test("an edited initial does not move the value that max_step is measured from", () => {
  const { setpoints } = new Rules(guards(START), guards({ setpoints: { SP: { ...SP, initial: 30 } } }));
  expect(setpoints.filter(({ name }) => name === "SP").map(({ bounds }) => bounds.initial)).toEqual([20]);
});

test("a keep-alive that an edit brings is sent only if the guards from the start allow its line", () => {
  const lineOf = (start, line) => new Rules(start, guards({ keep_alive: { line } })).keepAlive?.line;
  expect(lineOf(guards(START), "GO")).toBeUndefined();
  expect(lineOf(guards(START), "STATUS")).toBe("STATUS");
  expect(lineOf(guards({ keep_alive: { line: "PING" } }), "GO")).toBe("PING");
  expect(lineOf([], "GO")).toBe("GO");
});
