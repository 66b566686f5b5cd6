import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { isFirmwareHeader } from "../../../src/firmware/toolchains/firmware-elf.ts";
import { readYaml } from "../../../src/firmware/toolchains/project-files.ts";
import { tempDir } from "../../support/scratch.ts";
import { folderWith } from "../../support/stand-ins.ts";

function elfHead({ is64, little, type, machine, segments, osAbi = 0 }) {
  const [tableAt, entryBytes] = is64 ? [64, 56] : [52, 32];
  const head = Buffer.alloc(tableAt + segments.length * entryBytes);
  const put = (value, at, bytes) => head[little ? "writeUIntLE" : "writeUIntBE"](value, at, bytes);
  head.set([0x7f, 0x45, 0x4c, 0x46, is64 ? 2 : 1, little ? 1 : 2, 1, osAbi]);
  put(type, 16, 2);
  put(machine, 18, 2);
  if (is64) head[little ? "writeBigUInt64LE" : "writeBigUInt64BE"](BigInt(tableAt), 32);
  else put(tableAt, 28, 4);
  put(entryBytes, is64 ? 54 : 42, 2);
  put(segments.length, is64 ? 56 : 44, 2);
  for (const [index, segment] of segments.entries()) put(segment, tableAt + index * entryBytes, 4);
  return head;
}

test("firmware is a linked program with no interpreter, in every class and byte order", () => {
  const shape = fc.record({
    is64: fc.boolean(),
    little: fc.boolean(),
    type: fc.constantFrom(1, 2, 3),
    machine: fc.constantFrom(40, 62, 83, 183, 243),
    segments: fc.array(fc.constantFrom(1, 3, 4), { maxLength: 6 }),
  });
  fc.assert(
    fc.property(shape, (elf) => {
      expect(isFirmwareHeader(elfHead(elf))).toBe(elf.type === 2 && elf.machine !== 62 && !elf.segments.includes(3));
    }),
  );
  const staticProgram = { is64: true, little: true, type: 2, segments: [1], osAbi: 3 };
  expect([183, 243].map((machine) => isFirmwareHeader(elfHead({ ...staticProgram, machine })))).toEqual([false, true]);
});

test("a damaged or short ELF header is judged without an error", () => {
  const start = elfHead({ is64: false, little: true, type: 2, machine: 40, segments: [] }).subarray(0, 20);
  fc.assert(
    fc.property(fc.uint8Array({ maxLength: 200, size: "max" }), (rest) => {
      const verdict = isFirmwareHeader(Buffer.concat([start, rest]));
      if (rest.length < 32) expect(verdict).toBe(false);
    }),
  );
});

test("YAML lists read back under their keys, at any indent and with either line ending", () => {
  const item = fc.stringMatching(/^-{0,2}[a-z][\w/=.]{0,8}(?: [a-z]{1,4})?$/);
  const lists = fc.dictionary(fc.stringMatching(/^k[a-z-]{0,6}$/), fc.array(item, { minLength: 1, maxLength: 4 }));
  const folder = tempDir();
  fc.assert(
    fc.property(lists, fc.constantFrom("  ", "    "), fc.constantFrom("\n", "\r\n"), (byKey, indent, ending) => {
      const entries = Object.entries(byKey);
      const lines = entries.flatMap(([key, items]) => [
        `  ${key}:`,
        "# note",
        ...items.map((each) => `${indent}- ${each}`),
      ]);
      folderWith({ "a.yaml": ["\uFEFFargs:", ...lines].join(ending) }, folder);
      expect([...readYaml(join(folder, "a.yaml")).lists]).toEqual(
        entries.map(([key, items]) => [`args/${key}`, items]),
      );
    }),
    { numRuns: 40 },
  );
});
