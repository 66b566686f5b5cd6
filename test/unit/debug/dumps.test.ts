import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { unpackEspCore } from "../../../src/debug/dump/esp-core.ts";
import { missingMemory } from "../../../src/debug/dump/missing-memory.ts";
import { parsePanic } from "../../../src/debug/dump/panic.ts";
import { espImage, printedCore } from "../../support/panics.ts";
import "../../support/seed.ts";

describe("ESP-IDF's core dump", () => {
  const contents = fc.uint8Array({ minLength: 1, maxLength: 600, size: "max" }).map((bytes) => Buffer.from(bytes));
  const versions = fc.constantFrom(0x100, 0x101, 0x102, 0x103, 0x104);

  test("is the same raw, in a partition, in base64 and within a log", () => {
    fc.assert(
      fc.property(contents, versions, (core, version) => {
        const image = espImage(core, version);
        const log = `boot\r\n${printedCore(espImage(Buffer.from("older")))}Rebooting...\r\n${printedCore(image)}done\r\n`;
        const forms = [
          image,
          Buffer.concat([image, Buffer.alloc(64, 0xff)]),
          `\ufeff${image.toString("base64")}\n`,
          log,
        ];
        for (const form of [...forms, Buffer.from(`\ufeff${log}`, "utf16le")])
          expect(unpackEspCore(Buffer.from(form))).toEqual(core);
      }),
    );
  });

  test("is refused with any bit changed, or any end missing", () => {
    fc.assert(
      fc.property(contents, versions, fc.nat(), fc.nat(7), (core, version, where, bit) => {
        const image = espImage(core, version);
        const at = where % image.length;
        const refusal = expect.objectContaining({ code: expect.stringMatching(/invalid_core|unsupported/) });
        expect(() => unpackEspCore(image.subarray(0, at))).toThrow(refusal);
        image[at] ^= 1 << bit;
        expect(() => unpackEspCore(image)).toThrow(refusal);
      }),
    );
  });

  test("in the binary format names the setting to change", () => {
    const hint = "Set CONFIG_ESP_COREDUMP_DATA_FORMAT_ELF.";
    expect(() => unpackEspCore(espImage(Buffer.alloc(9), 3))).toThrow(expect.objectContaining({ hint }));
  });
});

test("memory is missing exactly where it is variable, and neither dumped nor constant", () => {
  const range = fc.record({
    address: fc.bigInt({ min: 0n, max: 40n }),
    size: fc.integer({ min: 1, max: 20 }),
    variable: fc.boolean(),
  });
  fc.assert(
    fc.property(fc.array(range), fc.array(range, { maxLength: 3 }), (sections, held) => {
      const missing = missingMemory(sections, held);
      for (let at = 0n; at < 64n; at++) {
        const covers = ({ address, size }) => at >= address && at < address + BigInt(size);
        const here = sections.filter(covers);
        const expected = here.length > 0 && here.every(({ variable }) => variable) && !held.some(covers);
        expect(missing.filter(([from, to]) => at >= from && at < to)).toHaveLength(expected ? 1 : 0);
      }
    }),
  );
});

test("a panic gives the first core's registers, and its stack up to the first row that is missing", () => {
  const names =
    "MEPC RA SP GP TP T0 T1 T2 S0/FP S1 A0 A1 A2 A3 A4 A5 A6 A7 S2 S3 S4 S5 S6 S7 S8 S9 S10 S11 T3 T4 T5 T6";
  const hex = (word: number): string => word.toString(16).padStart(8, "0");
  const printed = (registers: number[], stack: number[], lostRow: number): string => {
    const cells = names
      .split(" ")
      .map((name, at) => `${at % 4 ? "" : "\n"}${name.padEnd(8)}: 0x${hex(registers[at])}  `);
    const rows = [0, 1, 2, 3]
      .filter((row) => row !== lostRow)
      .map((row) =>
        [`${hex(registers[2] + 32 * row)}:`, ...stack.slice(8 * row, 8 * row + 8).map((word) => `0x${hex(word)}`)].join(
          " ",
        ),
      );
    return `Core  0 register dump:${cells.join("")}\n\nStack memory:\n${rows.join("\n")}\n\n`;
  };
  const words = fc.array(fc.nat(), { minLength: 32, maxLength: 32 });
  fc.assert(
    fc.property(words, words, fc.nat(4), (registers, stack, lostRow) => {
      const text = printed(registers, stack, lostRow) + printed(stack, registers, 4);
      expect(parsePanic(text)).toMatchObject({ registers, stack: stack.slice(0, 8 * lostRow) });
      expect(parsePanic(text.replace("S11 ", "S1? "))).toBeUndefined();
    }),
  );
});
