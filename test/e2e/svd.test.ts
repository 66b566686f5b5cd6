import { truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { bugsToml } from "../support/debug.ts";
import { onProbe, onQemu } from "../support/debug-bench.ts";
import { requireRig } from "../support/rigs.ts";
import { RIG_SVD } from "../support/svd.ts";

async function start(through: "QEMU" | "OpenOCD") {
  const bench = through === "QEMU" ? await onQemu() : await onProbe();
  const probe = "rig" in bench ? `[probe]\n${bench.rig.toml}` : "";
  writeFileSync(join(bench.project, "chip.svd"), RIG_SVD);
  writeFileSync(join(bench.project, "benchwire.toml"), bugsToml(`svd = "chip.svd"\n${probe}`));
  await bench.expectRunning();
  return bench;
}

describe.skipIf(!requireRig("probe"))("SVD names", () => {
  test.each(["QEMU", "OpenOCD"])(
    "are read and written through %s, and a whole UART keeps its byte",
    async (through) => {
      const { debug, call } = await start(through);
      const print = ["USART1.CR1", "USART1->BRR", "config.limit", "USART1.CR9"];
      const set = ["USART1.CR1.PS = Odd", "USART1.BRR = 0x100 + gain", "usart1.brr |= 4"];
      expect((await debug({ set, print, hold: true })).values).toEqual({
        "USART1.CR1": "0x0000220c {RE = 1, PS = 1 (Odd), UE = 1}",
        "USART1->BRR": "0x00000105 {FRACTION = 5, MANTISSA = 0x10}",
        "config.limit": "80",
        "USART1.CR9": "error: USART1 has no CR9. Did you mean CR1?",
      });

      await call("send", { data: "z" });
      const received = async () => (await debug({ print: ["USART1.SR.RXNE"], hold: true })).values["USART1.SR.RXNE"];
      await expect.poll(received).toBe("1");
      expect((await debug({ print: ["USART1"], hold: true })).values.USART1).toContain("DR = <not read: side effects>");
      expect(await received()).toBe("1");
      const taken = await debug({ print: ["USART1.DR", "USART1.SR.RXNE"] });
      expect(Object.values(taken.values)).toEqual(["0x0000007a", "0"]);
      expect(taken.warning).toContain("Reading USART1.DR may have taken data");
    },
  );

  test("a write that QEMU ignores warns, option bytes need approval, and a broken file spoils no C", async () => {
    const { debug, refused, project } = await start("QEMU");
    expect((await debug({ set: ["STK.LOAD = 5"] })).warning).toContain("STK.LOAD did not change");
    expect(await debug({ set: ["OB.RDP = 0xcc"] })).toMatchObject({ dry_run: true });
    expect((await refused("debug", { set: ["gain = 2", "USART1.CR1.PS = 2"] })).message).toMatch(
      /The 1 before it.*cannot be set to 2/,
    );
    writeFileSync(join(project, "chip.svd"), RIG_SVD.slice(0, 200));
    const { values } = await debug({ print: ["gain", "USART1.SR"] });
    expect(values).toEqual({ gain: "2", "USART1.SR": expect.stringContaining("The SVD file cannot be used") });
    truncateSync(join(project, "chip.svd"), 64 * 2 ** 20 + 1);
    expect((await debug({ print: ["USART1.SR"] })).values["USART1.SR"]).toContain("at most 64 MiB");
  });
});
