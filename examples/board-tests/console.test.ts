import { join } from "node:path";
import { type BenchClient, connect } from "benchwire";
import { afterAll, beforeAll, beforeEach, expect, test, vi } from "vitest";

const project = join(import.meta.dirname, "../cortex-m");
const port = process.env.BOARD_PORT ?? "qemu://stm32vldiscovery";

// Longer than Benchwire's own waits, so that a silent board fails a test with its output.
vi.setConfig({ testTimeout: 30_000, hookTimeout: 120_000 });

let bench: BenchClient;

beforeAll(async () => {
  bench = await connect({ project });
  expect(await bench.flash({ port, until: "example ready" })).toMatchObject({ ok: true });
});

beforeEach(async ({ signal }) => {
  await bench.reset({ until: "> " }, { signal });
});

afterAll(() => bench?.disconnect());

test("counts ticks", async ({ signal }) => {
  const reply = await bench.exec({ command: "ticks" }, { signal });
  expect(reply.text).toMatch(/ticks=\d+/);
});

test("comes back after a reboot", async ({ signal }) => {
  const reply = await bench.send({ data: "reboot", enter: true, until: "example ready" }, { signal });
  expect(reply.stop).toBe("match");
});
