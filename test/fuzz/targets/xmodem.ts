import assert from "node:assert/strict";
import { BenchError } from "../../../src/base/errors.ts";
import { Link } from "../../../src/transfer/link.ts";
import { Receiver } from "../../../src/transfer/receiver.ts";
import { Sender } from "../../../src/transfer/sender.ts";
import { padded, simulation } from "../../unit/transfer/wire.ts";
import { mutated } from "../mutate.ts";

const TOKENS = [..."\x01\x02\x04\x06\x15\x18\x1aC", "\x18\x18", "\x01\x01\xfe", "\x02\x02\xfd", "\x01\x00\xff"];

/**
 * Our sender and receiver, on a simulated clock, over a wire that changes, drops, repeats and delays their writes. A
 * transfer with a CRC fails with a cause, or delivers only right bytes.
 */
export function xmodem(random) {
  const method = random.pick(["xmodem", "xmodem-1k", "ymodem"]);
  const input = mutated(random, [Buffer.alloc(random.size(4000), "firmware")], TOKENS).subarray(0, 5000);
  const faultOneIn = random.pick([3, 10, 40]);
  const carry = (to, bytes) => {
    if (random.below(faultOneIn) > 0) return to.arrive(bytes, 1);
    const changed = random.pick([() => mutated(random, [bytes], TOKENS).subarray(0, 4096), () => bytes])();
    for (let copies = random.pick([0, 1, 1, 1, 2]); copies > 0; copies--) to.arrive(changed, random.size(12_000));
  };
  return {
    input,
    async check() {
      const exchange = { method, startTimeoutMs: 20_000, progress() {} };
      const { channel, run } = simulation();
      const sender = channel((bytes) => carry(receiver, bytes));
      const receiver = channel((bytes) => carry(sender, bytes));
      const [sent, received] = await run(
        new Sender(new Link(sender), exchange).send({ name: "a.bin", data: input, modified: new Date(0) }),
        new Receiver(new Link(receiver), exchange).receive(),
      );
      for (const result of [sent, received])
        if (result instanceof Error && !(result instanceof BenchError)) throw result;
      if (received instanceof Error || received.check === "checksum") return;
      // XMODEM has no length, so noise that makes two EOTs ends a file early.
      if (method === "ymodem") assert.ok(received.data.equals(input), "YMODEM took a wrong file.");
      else assert.ok(received.data.equals(padded(input).subarray(0, received.data.length)), "XMODEM took wrong bytes.");
    },
  };
}
