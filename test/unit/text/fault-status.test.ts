import { describe, expect, test } from "vitest";
import { describeFaultStatus, frameBytes, lostFrame, stackedOffset } from "../../../src/crash/cortex-m.ts";
import { describeTrap } from "../../../src/crash/risc-v.ts";

const FORCED = 0x40000000;
const ADDRESSES = { mmfar: 0x30000004, bfar: 0x60000000, sfar: 0x10000000 };

describe("a Cortex-M's fault status", () => {
  test.each([
    [{ cfsr: 0x8200 }, "PRECISERR", "0x60000000"],
    [{ cfsr: 0x0200 }, "PRECISERR", undefined],
    [{ cfsr: 0x0400 }, "IMPRECISERR", undefined],
    [{ cfsr: 0x82 }, "DACCVIOL", "0x30000004"],
    [{ cfsr: 0x01 }, "IACCVIOL", undefined],
    [{ cfsr: 0x10000 }, "UNDEFINSTR", undefined],
    [{ cfsr: 0x80000 }, "NOCP", undefined],
    [{ cfsr: 0x1000000 }, "UNALIGNED", undefined],
    [{ cfsr: 0x2000000 }, "DIVBYZERO", undefined],
    [{ sfsr: 0x48 }, "AUVIOL", "0x10000000"],
    [{ cfsr: 0x8200, hfsr: 2 }, "VECTTBL", undefined],
    [{ cfsr: 0x8200, hfsr: 0x80000000 }, "DEBUGEVT", undefined],
    [{ cfsr: 0x2008282, exception: 6 }, "DIVBYZERO", undefined],
    [{ cfsr: 0x2008282, exception: 4 }, "DACCVIOL", "0x30000004"],
  ])("%o is %s alone, at %s", (status, cause, address) => {
    const { kind, reason, fault_address } = describeFaultStatus({ hfsr: FORCED, ...ADDRESSES, ...status });
    expect([kind, reason.match(/(?<=\()\w+/g), fault_address]).toEqual(["fault", [cause], address]);
  });

  test("says what it cannot be sure of", () => {
    expect(describeFaultStatus({ cfsr: 0x400 }).warning).toContain("before the first frame");
    const two = describeFaultStatus({ cfsr: 0x8282, ...ADDRESSES });
    expect([two.fault_address, two.warning]).toEqual([undefined, expect.stringContaining("earlier fault")]);
    expect(describeFaultStatus({ cfsr: 0x8200, bfar: 0 }).fault_address).toBe("0x00000000");
  });

  test.each([0x10, 0x1000, 0x100000])("CFSR %d is a stack overflow with no frame", (cfsr) => {
    expect([describeFaultStatus({ cfsr }).kind, lostFrame({ cfsr })]).toEqual(["stack_overflow", true]);
  });

  test("a frame grows by FPU state, alignment and Secure context", () => {
    const sizes = [frameBytes(0xfffffff9, 0), frameBytes(0xfffffffd, 0x200), frameBytes(0xffffffed, 0)];
    expect(sizes).toEqual([0x20, 0x24, 0x68]);
    expect([0xfffffffd, 0xffffffbc, 0xffffffdc].map(stackedOffset)).toEqual([0, 0, 40]);
  });
});

test("a RISC-V trap has an address only if mtval is one, and an interrupt or a call is no fault", () => {
  expect(describeTrap(5n, 16n)).toMatchObject({ reason: "Load access fault (mcause 5)", fault_address: "0x00000010" });
  expect(describeTrap(2n, 0xffffn)).toEqual({ kind: "fault", reason: "Illegal instruction 0x0000ffff (mcause 2)" });
  expect(describeTrap(0x38000007n, 0n)).toMatchObject({ reason: "Store access fault (mcause 7)" });
  for (const trap of [describeTrap(0x80000007n, 0n), describeTrap((1n << 63n) | 7n, 0n, 64), describeTrap(11n, 0n)])
    expect(trap).toBeUndefined();
});
