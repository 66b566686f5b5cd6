import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { findPlace, parseSvd } from "../../../src/debug/svd/device.ts";
import { assign, namesIn, select, show } from "../../../src/debug/svd/registers.ts";
import "../../support/seed.ts";
import { cluster, device, field, peripheral, register, value, values } from "../../support/svd.ts";

/** A chip whose memory holds `contents`, and elsewhere each address's own value. */
function chip(svd: string, contents: Record<number, bigint> = {}) {
  const root = parseSvd(svd);
  const [reads, writes, warnings] = [[], [], new Set<string>()];
  const bus = {
    async read(address: bigint, bytes: number) {
      reads.push(Number(address));
      return BigInt.asUintN(8 * bytes, contents[Number(address)] ?? address);
    },
    write: async (...written) => void writes.push(written.map(Number)),
  };
  const selected = (name: string) => {
    const [first, ...rest] = namesIn(name);
    return select(findPlace(root, first), rest);
  };
  const evaluate = async (text: string) => (/^-?\d/.test(text) ? BigInt(text) : undefined);
  return {
    reads,
    warnings,
    print: async (name: string) => show(selected(name), bus, warnings),
    async set(assignment: string) {
      const [name, operator, operand] = assignment.split(" ");
      await assign(selected(name), { operator: operator.slice(0, -1), operand }, evaluate, bus);
      return writes.at(-1);
    },
  };
}

const inOne = (...registers: string[]): string => device({}, peripheral({ name: "P", baseAddress: 0 }, ...registers));
const MODES = values({ name: "Modes" }, value({ name: "Off", value: 0 }), value({ name: "On", value: "0x1" }));

describe("names", () => {
  const svd = device(
    { size: 16 },
    peripheral(
      { name: "TIM1", baseAddress: "0x1000" },
      register({ name: "CR", addressOffset: "0x10" }, field({ name: "A", bitRange: "[5:4]" }, MODES)),
      register({ name: "CR2", addressOffset: "0x14", size: 32, derivedFrom: "CR" }),
      register({ name: "TIM_ARR", addressOffset: "#11000", size: 8 }),
      register({ name: "OUT%s", addressOffset: "0x20", dim: 3, dimIncrement: 2, dimIndex: "A-C" }),
      register({ name: "IN%s", addressOffset: "0x30", dim: 2, dimIncrement: 2, dimIndex: "L, R" }),
      register({ name: "AUX%s", addressOffset: "0x40", dim: 2, dimIncrement: 2, dimIndex: "3-4" }),
      cluster(
        { name: "CH[%s]", addressOffset: "0x100", dim: 4, dimIncrement: "0x20", size: 32 },
        cluster(
          { name: "SUB", addressOffset: 8 },
          register({ name: "R[%s]", addressOffset: 4, dim: 2, dimIncrement: 4 }),
        ),
      ),
      cluster({ name: "SPARE", addressOffset: "0x200", derivedFrom: "CH[%s]" }),
    ),
    peripheral(
      { name: "TIM2", baseAddress: "0x2000", derivedFrom: "TIM1" },
      register({ name: "CR", addressOffset: 2 }),
    ),
    peripheral({
      name: "TIM%s",
      baseAddress: "0x3000",
      dim: 2,
      dimIncrement: "0x1000",
      dimIndex: "3,4",
      derivedFrom: "TIM2",
    }),
    peripheral(
      { name: "OTHER", baseAddress: "0x5000" },
      register({ name: "FAR", addressOffset: "0x10", derivedFrom: "TIM2.CR2" }),
      register(
        { name: "MIX", addressOffset: "0x44" },
        field({ name: "B", bitOffset: 2, derivedFrom: "TIM1.CR.A" }),
        field({ name: "C", lsb: 6, msb: 6 }, values({ derivedFrom: "Modes" })),
        field({ name: "D%s", bitOffset: 12, bitWidth: 1, dim: 2, dimIncrement: 2 }, values({ derivedFrom: "A.Modes" })),
      ),
    ),
  );

  test.each([
    ["TIM1.CR", "0x1010 {A = 1 (On)}"],
    ["TIM1->CR.A", "1 (On)"],
    ["tim1.cr.a", "1 (On)"],
    ["TIM1.CR2", "0x00001014 {A = 1 (On)}"],
    ["TIM1.ARR", "0x18"],
    ["TIM1.OUTC", "0x1024"],
    ["TIM1.INR", "0x1032"],
    ["TIM1.AUX4", "0x1042"],
    ["TIM1.CH[3].SUB.R[1]", "0x00001170"],
    ["TIM1.CH3.SUB.R1", "0x00001170"],
    ["TIM1.CH[1]", "{SUB.R[0] = 0x112c, SUB.R[1] = 0x1130}"],
    ["TIM1.SPARE.SUB.R[0]", "0x0000120c"],
    ["TIM2.CR", "0x2002"],
    ["TIM2.OUTA", "0x2020"],
    ["TIM4.CR2", "0x00004014 {A = 1 (On)}"],
    ["OTHER.FAR", "0x00005010 {A = 1 (On)}"],
    ["OTHER.MIX", "0x5044 {B = 1 (On), C = 1 (On), D0 = 1 (On), D1 = 1 (On)}"],
  ])("%s is %s", async (name, expected) => {
    expect(await chip(svd).print(name)).toBe(expected);
  });

  test("a wrong name gives the nearest, and an index past the end is none", async () => {
    await expect(chip(svd).print("TIM1.CR3")).rejects.toMatchObject({ hint: "Did you mean CR?" });
    await expect(chip(svd).print("TIM1.CH[4]")).rejects.toThrow("TIM1 has no CH[4].");
    await expect(chip(svd).print("TIM1.CR.A.X")).rejects.toThrow("is a field");
  });

  test("a BOM, CRLF, HTML entities and control characters change nothing", async () => {
    const untidy = `\ufeff\r\n<?xml version="1.0"?>${svd}`.replace(
      "<size>",
      "<description>&deg;\x0c</description><size>",
    );
    expect(await chip(untidy.replaceAll("\n", "\r\n")).print("TIM1.CR")).toBe("0x1010 {A = 1 (On)}");
  });
});

test("named values: by usage, with bits that do not matter, and a default", async () => {
  const read = values(
    { usage: "read" },
    value({ name: "Odd", value: "#xx1" }),
    value({ name: "Rest", isDefault: "true" }),
  );
  const write = values({ usage: "write" }, value({ name: "Go", value: "0b110" }));
  const svd = inOne(register({ name: "R", addressOffset: 0 }, field({ name: "F", bitRange: "[2:0]" }, write, read)));
  expect(await chip(svd, { 0: 5n }).print("P.R.F")).toBe("5 (Odd)");
  expect(await chip(svd, { 0: 6n }).print("P.R.F")).toBe("6 (Rest)");
  expect(await chip(svd).set("P.R.F = Go")).toEqual([0, 4, 6]);
  await expect(chip(svd).set("P.R.F = Odd")).rejects.toMatchObject({ hint: expect.stringContaining("{Go}") });
});

describe("side effects", () => {
  const whole = async (name: string, properties = {}, ...fields: string[]) => {
    const [inside, own] = name.split(".");
    const registers = [
      register({ name: own, addressOffset: 4, ...properties }, ...fields),
      register({ name: "CR", addressOffset: 8 }),
    ];
    const { print, reads } = chip(device({}, peripheral({ name: inside, baseAddress: 0 }, ...registers)));
    return { text: await print(`*${inside}`), reads };
  };

  test.each([
    ...[
      "USART1.DR",
      "SPI1.SPI_RXDR",
      "UART0.UARTDR",
      "UART0.FIFO",
      "UART0.RXD",
      "I2C0.IC_DATA_CMD",
      "SIO.SPINLOCK7",
    ].map((name) => [name]),
    ...["SIO.INTERP0_POP_FULL", "PIO0.RXF2", "STK.CTRL", "I2C1.SR2", "UART0.LSR", "OTG.FS_GRXSTSP_Host"].map((name) => [
      name,
    ]),
    ["P.X", { readAction: "clear" }],
    ["P.X", {}, field({ name: "F", bitOffset: 0, readAction: "modifyExternal" })],
    ["P.X", { description: "This register is cleared\n  on read." }],
    ["P.X", { description: "Reading this register clears the counter." }],
  ])("a whole peripheral leaves out %s %j", async (name, ...rest) => {
    const text = `{${name.split(".")[1]} = <not read: side effects>, CR = 0x8}`;
    expect(await whole(name, ...rest)).toEqual({ text, reads: [8] });
  });

  test.each([
    ["CAN1.MSR"],
    ["GPIOA.DR"],
    ["UART0.FIFO_CONF"],
    ["P.ADDR"],
    ["P.SR", { description: "Cleared by a read of P_RDR." }],
  ])("it reads %s %j", async (...given) => expect((await whole(...given)).reads).toEqual([4, 8]));

  test("nor is one read under another name, or if write-only; by name it is, with a warning", async () => {
    const { print, reads, warnings } = chip(
      inOne(
        register({ name: "DR", addressOffset: 4 }),
        register({ name: "HIGH", addressOffset: 6, size: 16 }),
        cluster({ name: "C", addressOffset: 8, access: "write-only" }, register({ name: "KEY", addressOffset: 0 })),
      ),
    );
    await print("P");
    await expect(print("P.C.KEY")).rejects.toThrow("write-only");
    expect(reads).toEqual([]);
    expect(await print("P.DR")).toBe("0x00000004");
    expect([...warnings]).toEqual(["Reading P.DR may have taken data or cleared a flag."]);
  });
});

describe("set", () => {
  const svd = inOne(
    register(
      { name: "R", addressOffset: 0, size: 16 },
      field({ name: "F", bitRange: "[3:0]" }),
      field({ name: "W1C", bitOffset: 4, modifiedWriteValues: "oneToClear" }),
      field({ name: "W0C", bitOffset: 5, modifiedWriteValues: "zeroToClear" }),
      field({ name: "RO", bitOffset: 6, access: "read-only" }),
    ),
    register({ name: "BSRR", addressOffset: 4, access: "write-only" }, field({ name: "BS3", bitOffset: 3 })),
    register({ name: "DR", addressOffset: 8 }, field({ name: "F", bitOffset: 0 })),
  );

  test.each([
    ["P.R = 0x1234", [0, 2, 0x1234], []],
    ["P.R.F = 2", [0, 2, 0x8022], [0]],
    ["P.R.W1C = 1", [0, 2, 0x8031], [0]],
    ["P.R |= 4", [0, 2, 0x8025], [0]],
    ["P.R &= -32769", [0, 2, 0x21], [0]],
    ["P.BSRR.BS3 = 1", [4, 4, 8], []],
  ])("%s clears no other flag", async (assignment, written, read) => {
    const { set, reads } = chip(svd, { 0: 0x8011n });
    expect([await set(assignment), reads]).toEqual([written, read]);
  });

  test.each([
    ["P.R.F = 16", "cannot be set to 16"],
    ["P.R.RO = 1", "read-only"],
    ["P.DR.F = 1", "side effects"],
    ["P.BSRR |= 1", "does not take |="],
    ["P = 1", "not a register"],
  ])("%s is refused", async (assignment, message) => {
    const { set, reads } = chip(svd);
    await expect(set(assignment)).rejects.toThrow(message);
    expect(reads).toEqual([]);
  });
});

test("any field, in any notation, reads its own bits and writes no others", async () => {
  const bits = fc.integer({ min: 0, max: 31 });
  const word = fc.bigInt({ min: 0n, max: 0xffffffffn });
  await fc.assert(
    fc.asyncProperty(bits, bits, fc.nat(2), word, word, async (a, b, notation, old, wanted) => {
      const [lsb, msb] = [Math.min(a, b), Math.max(a, b)];
      const position = [{ lsb, msb }, { bitRange: `[${msb}:${lsb}]` }, { bitOffset: lsb, bitWidth: msb - lsb + 1 }][
        notation
      ];
      const { print, set } = chip(inOne(register({ name: "R", addressOffset: 0 }, field({ name: "F", ...position }))), {
        0: old,
      });
      const digits = (number: bigint): string => number.toString(2).padStart(32, "0");
      const [from, to] = [31 - msb, 32 - lsb];
      expect(BigInt(await print("P.R.F"))).toBe(BigInt(`0b${digits(old).slice(from, to)}`));
      const part = digits(wanted).slice(from, to);
      const [, , written] = await set(`P.R.F = 0b${part}`);
      expect(digits(BigInt(written))).toBe(digits(old).slice(0, from) + part + digits(old).slice(to));
    }),
  );
});

test("a large peripheral comes back short, and says what is left", async () => {
  const { print, reads } = chip(inOne(register({ name: "WORD[%s]", addressOffset: 0, dim: 4096, dimIncrement: 4 })));
  expect(await print("P")).toMatch(/^.{1000,1550}… 4032 more: print them by name}$/);
  expect(reads).toHaveLength(64);
});

test.each([
  ["<device><peripherals>", "Missing end tag"],
  ["<html/>", "its root is not <device>"],
  [device({ name: "Empty" }), "no peripheral"],
  [`<device>${"<a>".repeat(100_000)}`, "nested too deeply"],
  [inOne(register({ name: "R", derivedFrom: "S" }), register({ name: "S", derivedFrom: "R" })), "derived from itself"],
  [inOne(register({ name: "R", derivedFrom: "GONE" })), "GONE, which does not exist"],
  [inOne(register({ name: "R", addressOffset: "four" })), '<addressOffset> of R is "four"'],
  [inOne(register({ name: "R%s", addressOffset: 0, dim: 2 ** 31, dimIncrement: 4 })), "<dim> from 1 to"],
  [inOne(cluster({ name: "C", addressOffset: 0 }, cluster({ name: "D", derivedFrom: "C" }))), "too large"],
])("a faulty file names its fault: %#", async (svd, message) => {
  await expect((async () => chip(svd).print("P"))()).rejects.toThrow(message);
});
