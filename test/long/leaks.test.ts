import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { openBystander } from "../support/bystander.ts";
import { startServer } from "../support/client.ts";
import { pause, startDevice } from "../support/device.ts";
import { rigFile } from "../support/rigs.ts";
import { SOON } from "../support/usb-bench.ts";

/** Feedback for the compiler and the journal's newest records grow for a while. One kept connection is far more. */
const SETTLING_BYTES = 200_000;
/** A low limit keeps the journal's newest records, which stay in memory, below `SETTLING_BYTES`. */
const FEW_SEGMENTS = ["--journal-max-bytes", "100000"];

const startProbed = (args = []) =>
  startServer({
    // Without the optimiser, whose records would grow for thousands of calls.
    node: [
      process.execPath,
      "--expose-gc",
      "--max-optimized-bytecode-size=0",
      "--no-flush-bytecode",
      "--require",
      rigFile("heap-probe.cjs"),
    ],
    args,
  });

const childrenOf = ({ pid }) => readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8");

const heldBy = ({ pid }) => ({
  descriptors: readdirSync(`/proc/${pid}/fd`).length,
  threads: readdirSync(`/proc/${pid}/task`).length,
});

async function reachableBytes({ pid, stderr }) {
  const from = stderr().length;
  const answer = () => /reachable (\d+)\n/.exec(stderr().slice(from))?.[1];
  process.kill(pid, "SIGUSR2");
  await expect.poll(answer, SOON).toBeDefined();
  return Number(answer());
}

/**
 * Runs `round` `count` times. The first fifth loads code and fills caches. A leak grows in both halves of the rest, and
 * a buffer that is made late in only one.
 */
async function expectNothingLeft(server, count, round) {
  const bystander = await openBystander(server);
  const run = async (from, to) => {
    for (let number = from; number < to; number++)
      await Promise.all([round(number), number % 10 || bystander.exchange()]);
  };
  await run(0, count / 5);
  const first = await reachableBytes(server);
  const held = heldBy(server);
  await run(count / 5, (3 * count) / 5);
  const second = await reachableBytes(server);
  await run((3 * count) / 5, count);
  // What `held` counted may have been about to end.
  const grown = () => Object.keys(held).filter((what) => heldBy(server)[what] > held[what]);
  await expect.poll(grown, SOON).toEqual([]);
  await expect.poll(() => childrenOf(server), SOON).toBe("");
  expect(Math.min(second - first, (await reachableBytes(server)) - second)).toBeLessThan(SETTLING_BYTES);
  expect(server.stderr().replace(/reachable \d+\n/g, "")).toBe("");
}

const linuxTest = test.runIf(process.platform === "linux");

linuxTest("200 unplugs and replugs under traffic", async () => {
  const server = await startProbed();
  const call = (tool, args) => server.call(tool, { connection: "serial", ...args });
  let device = startDevice();
  await server.call("open", { port: device.path });
  const throughout = call("read", { until: "plug 199\n", cursor: "other", timeout_ms: 100_000, wait_ms: 100_000 });
  await expectNothingLeft(server, 200, async (number) => {
    // Both directions are busy as the cable goes.
    const traffic = [
      device.write("noise\n".repeat(3000)),
      server.raw("send", { connection: "serial", data: "x".repeat(30_000) }),
    ];
    await pause(number % 3);
    device.unplug();
    await Promise.all(traffic);
    device = startDevice({ link: device.path });
    await device.write(`plug ${number}\n`);
    expect((await call("read", { until: `plug ${number}\n` })).stop).toBe("match");
  });
  expect((await throughout).stop).toBe("match");
  expect((await call("status")).connections).toMatchObject([{ state: "open", reconnects: 200 }]);
  expect((await call("log", { grep: "plug \\d+$", lines: 0 })).matches).toBe(200);
});

linuxTest("1,000 opens and closes", async () => {
  const server = await startProbed(FEW_SEGMENTS);
  const device = startDevice();
  device.onLine((line) => device.write(`got ${line}\n`));
  await expectNothingLeft(server, 1000, async (number) => {
    const { connection } = await server.call("open", { port: device.path });
    expect((await server.call("send", { connection, data: `${number}\n`, until: "\n" })).text).toBe(`got ${number}\n`);
    await server.call("close", { connection });
  });
  expect((await server.call("log", { connection: "serial", lines: 3 })).text).toBe("got 997\ngot 998\ngot 999");
});

linuxTest(
  "1,000 spawns, which exit, are closed, or leave a child",
  async () => {
    const server = await startProbed(FEW_SEGMENTS);
    const endings = ["exit 3", "exec cat", "exit 0"];
    const pids = [];
    await expectNothingLeft(server, 1000, async (number) => {
      const start = number % 3 === 2 ? "trap '' HUP; sleep 600 & echo $!" : "echo $$";
      const { connection } = await server.call("spawn", { command: `sh -c "${start}; ${endings[number % 3]}"` });
      const { text } = await server.call("read", {
        connection,
        from: "start",
        until: number % 3 === 1 ? "\n" : "never",
      });
      expect(text).toMatch(/^\d+\n$/);
      await server.call("close", { connection });
      if (isRunning(Number(text))) pids.push(text);
    });
    expect(pids).toEqual([]);
  },
  300_000,
);

function isRunning(pid) {
  try {
    return !/\) [ZX] /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

linuxTest("1,000 cancelled waits", async () => {
  const server = await startProbed(FEW_SEGMENTS);
  const device = startDevice();
  await server.call("open", { port: device.path });
  const forever = { connection: "serial", until: "never", timeout_ms: 3_600_000 };
  const waits = [
    ["read", forever],
    ["read", { ...forever, until: "nev+er", match: "regex" }],
    ["read", { ...forever, protocol: "slip" }],
    ["send", { ...forever, repeat: " " }],
    ["exec", { ...forever, command: "hang" }],
  ];
  await expectNothingLeft(server, 1000, async (number) => {
    const [tool, args] = waits[number % waits.length];
    if (number % 2) {
      const { job } = await server.call(tool, { ...args, wait_ms: 0 });
      expect((await server.call("job", { job, cancel: true })).state).toBe("cancelled");
    } else {
      const cancelling = new AbortController();
      const waiting = server.raw(tool, args, { signal: cancelling.signal });
      await server.call("status");
      cancelling.abort("no longer wanted");
      await expect(waiting).rejects.toThrow("no longer wanted");
    }
  });
  // An exchange that was still running would keep this one from its turn.
  device.onLine((line) => line.endsWith("ping") && device.write("pong\n"));
  expect((await server.call("send", { connection: "serial", data: "ping\n", until: "pong" })).stop).toBe("match");
});
