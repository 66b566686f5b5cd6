import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, beforeEach, describe, it } from "node:test";
import { connect } from "benchwire";

const project = join(import.meta.dirname, "../cortex-m");
const port = process.env.BOARD_PORT ?? "qemu://stm32vldiscovery";

describe("the firmware", () => {
  let bench;

  before(async () => {
    bench = await connect({ project });
    const boot = await bench.flash({ port, until: "example ready" });
    assert.ok(boot.ok, JSON.stringify(boot));
  });

  beforeEach(({ signal }) => bench.reset({ until: "> " }, { signal }));

  after(() => bench?.disconnect());

  it("counts ticks", async ({ signal }) => {
    const reply = await bench.exec({ command: "ticks" }, { signal });
    assert.match(reply.text, /ticks=\d+/);
  });

  it("comes back after a reboot", async ({ signal }) => {
    const reply = await bench.send({ data: "reboot", enter: true, until: "example ready" }, { signal });
    assert.equal(reply.stop, "match");
  });
});
