import assert from "node:assert/strict";
import { BenchError } from "../../../src/base/errors.ts";
import { findPlace, parseSvd } from "../../../src/debug/svd/device.ts";
import { assign, select, show } from "../../../src/debug/svd/registers.ts";
import { cluster, device, field, peripheral, register, tag, value, values } from "../../support/svd.ts";
import { mutated } from "../mutate.ts";

const NAMES = ["A", "B", "A%s", "B[%s]"];
const PATHS = ["A", "B", "A.A", "A.B.A", "B[%s]", "B.A.A.A"];
const NUMBERS = ["0", "1", "4", "8", "31", "64", "0x10", "#1x", "8192", "0xffffffffffffffff"];
const MAX_REPLY_CHARACTERS = 1600;

/** Changed bytes are seldom well-formed XML, so most cases are built from elements that refer to each other. */
function generated(random) {
  const rarely = (items) => (random.below(4) ? undefined : random.pick(items));
  const common = () => ({
    name: random.pick(NAMES),
    derivedFrom: rarely(PATHS),
    dim: rarely(NUMBERS) ?? 2,
    dimIncrement: random.pick(NUMBERS),
    dimIndex: rarely([undefined, "A-B", "0-1", "x,y"]),
    size: rarely([undefined, ...NUMBERS]),
    access: rarely(["write-only", "read-only"]),
  });
  const some = (make) => Array.from({ length: random.below(4) }, make);
  const named = () =>
    values({ name: "A", derivedFrom: rarely(PATHS) }, ...some(() => value({ name: "B", value: random.pick(NUMBERS) })));
  const bits = () =>
    field(
      {
        ...common(),
        bitOffset: random.below(32),
        bitWidth: rarely(NUMBERS),
        bitRange: rarely([undefined, "[3:1]", "[1:3]"]),
      },
      ...some(named),
    );
  const member = (depth) =>
    depth < 3 && random.below(3) === 0
      ? cluster({ ...common(), addressOffset: 0 }, ...some(() => member(depth + 1)))
      : register({ ...common(), addressOffset: random.below(64) }, ...some(bits));
  return device({}, ...[1, 2].map(() => peripheral({ ...common(), baseAddress: 0 }, ...some(() => member(0)))));
}

async function unlessRefused(work) {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof BenchError)) throw error;
  }
}

/** Any file gives a bounded answer or an error with a cause, and no write is wider than its register. */
export function svd(random) {
  const text = generated(random);
  const input = random.below(4)
    ? Buffer.from(text)
    : mutated(random, [text], ["%s", "<cluster>", tag("dim", 9), "&x;"]);
  const names = Array.from({ length: 24 }, () =>
    Array.from({ length: 1 + random.below(4) }, () => random.pick(["A", "B", "A0", "B[1]"])),
  );
  const bus = {
    read: async (_address, bytes) => BigInt.asUintN(8 * bytes, -3n),
    write: async (_address, bytes, written) => assert.equal(written, BigInt.asUintN(8 * bytes, written)),
  };
  return {
    input,
    async check() {
      const root = await unlessRefused(() => parseSvd(input.toString()));
      for (const [first, ...rest] of root ? names : []) {
        await unlessRefused(async () => {
          const place = findPlace(root, first);
          if (!place) return;
          const selection = select(place, rest);
          assert.ok((await show(selection, bus, new Set())).length <= MAX_REPLY_CHARACTERS, "The reply is too long.");
          await assign(selection, { operator: "", operand: "1" }, async () => 1n, bus);
        });
      }
    },
  };
}
