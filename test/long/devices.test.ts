import { statSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { openBystander } from "../support/bystander.ts";
import { startServer } from "../support/client.ts";
import { pause, startDevice } from "../support/device.ts";
import { coinTosses, TOO_SLOW } from "../support/hostile-regex.ts";
import { requireRig } from "../support/rigs.ts";
import { withFirmware } from "../support/stand-ins.ts";
import { SOON } from "../support/usb-bench.ts";
import { movableWallClock } from "../support/wall-clock.ts";
import { pattern } from "../unit/journal/pattern.ts";
import { serve } from "../unit/transport/tcp-support.ts";

const LONG = { timeout_ms: 100_000, wait_ms: 100_000 };
/** The first line ends whatever sequence the noise has left open. */
const END = "\x07\r\n\r\nthe end\r\n";
const PANIC = "Guru Meditation Error: Core  0 panic'ed (LoadProhibited).\r\nRebooting...\r\n";
const repeated = (text, length = 64 * 1024) => Buffer.alloc(length - (length % text.length), text, "latin1");

/** `call`, `refused` and `status` are for the connection that misbehaves. */
async function beside(port, options = {}) {
  const server = await startServer(options);
  const bystander = await openBystander(server);
  const { connection } = await server.call("open", { port });
  return {
    server,
    bystander,
    call: (tool, args = {}) => server.call(tool, { connection, ...args }),
    refused: (tool, args = {}) => server.refused(tool, { connection, ...args }),
    status: async () => (await server.call("status", { connection })).connections[0],
  };
}

describe("another connection is served, and nothing is lost, while a device", () => {
  test.each([
    ["floods", repeated("I (312) app: temperature=21.5\r\n")],
    ["never sends a newline", repeated("x")],
    ["sends only escapes", repeated("\x1b")],
    ["sends only escape sequences", repeated("\x1b[0m\x1b[6n\x1b[999@\x1b[2J\x1b]0;")],
    ["sends random bytes", pattern(0, 65_521)],
    ["crashes without end", repeated(PANIC)],
  ])("%s", async (_how, chunk) => {
    const device = startDevice();
    const { bystander, call, status } = await beside(device.path);
    const waits = [{ until: "the end" }, { until: "^the\\s+end$", match: "regex", cursor: "other" }].map((until) =>
      call("read", { ...until, from: "start", on_crash: "ignore", ...LONG }),
    );
    // The flood ends only once the bystander has had its replies.
    let [flooding, written] = [true, 0];
    const flood = (async () => {
      for (; flooding || written < 200_000; written += chunk.length) await device.write(chunk).then(() => pause(0));
    })();
    await bystander.overtakes(Promise.race(waits), 50);
    flooding = false;
    await flood;
    await device.write(END);
    for (const reply of await Promise.all(waits)) {
      expect([reply.stop, reply.lost]).toEqual(["match", undefined]);
      expect(Buffer.byteLength(reply.text)).toBeLessThanOrEqual(16_384);
    }
    expect((await status()).received_bytes).toBe(written + END.length);
    const last = await call("read", {
      from: String(written - chunk.length),
      format: "hex",
      max_bytes: 2 * chunk.length,
    });
    expect(last.text === chunk.toString("hex")).toBe(true);
    expect((await call("log", { lines: 1 })).text).toBe("the end");
  });

  test("has megabytes of slow bytes waiting in a socket", async () => {
    const backlog = Buffer.concat([repeated("\x1ba\b", 1_500_000), Buffer.from(END)]);
    const address = await serve((socket) => socket.once("data", () => socket.write(backlog)));
    const { bystander, call, status } = await beside(`tcp://${address}`);
    const waiting = call("send", { data: "go", until: "the end", ...LONG });
    await bystander.overtakes(waiting, 10);
    expect((await waiting).stop).toBe("match");
    await expect.poll(async () => (await status()).received_bytes, SOON).toBe(backlog.length);
  });

  test("never reads", async () => {
    const device = startDevice();
    device.stopReading();
    const { bystander, call, refused, status } = await beside(device.path);
    const sending = refused("send", { data: "x".repeat(2 ** 20) });
    await bystander.overtakes(sending);
    await device.write("still talking\n");
    expect((await call("read", { until: "talking" })).stop).toBe("match");
    const { code, message } = await sending;
    const { sent_bytes } = await status();
    expect([code, message]).toEqual(["write_timeout", expect.stringContaining(`${sent_bytes} of ${2 ** 20}`)]);
    device.resumeReading();
    await call("send", { data: "!" });
    await device.sees("!");
    expect(device.received().length).toBe(sent_bytes + 1);
  });

  test("is with a flasher that hangs, and whose child has left its session and ignores SIGTERM", async () => {
    const device = startDevice();
    const script = `exec 3<>"$0"; flock 3; (trap '' TERM; setsid sleep 600 &) >&3 2>&3; echo flashing >&3; exec sleep 600`;
    const project = withFirmware({ flash: ["sh", "-c", script, "{port}"] });
    const { server, bystander, call, status } = await beside(device.path, { project });
    const { job } = await call("flash", { wait_ms: 0 });
    await device.sees("flashing");
    await bystander.exchange(20);
    const cancelling = server.call("job", { job, cancel: true });
    await bystander.overtakes(cancelling, 10);
    expect((await cancelling).state).toBe("cancelled");
    // The child held the port's lock.
    expect((await status()).state).toBe("open");
  });

  test("is with a flasher that floods, whose last words are kept although its log is bounded", async () => {
    const device = startDevice();
    const script = `echo flashing > "$0"; yes | head -c 1500000; head -c 70000000 /dev/zero; echo; echo gave up; exit 1`;
    const project = withFirmware({ flash: ["sh", "-c", script, "{port}"] });
    const { bystander, call } = await beside(device.path, { project });
    const flashing = call("flash", LONG);
    await device.sees("flashing");
    await bystander.overtakes(flashing, 60);
    const { tail, notes, log_path } = await flashing;
    expect([tail.split("\n").at(-1), notes]).toEqual(["gave up", ["The log is incomplete: it has reached 64 MiB."]]);
    expect(statSync(log_path).size).toBeLessThanOrEqual(2 ** 26);
  });
});

describe("a hostile regex", () => {
  async function printed(bytes) {
    const device = startDevice();
    const bench = await beside(device.path);
    await device.write(Buffer.concat([bytes, Buffer.from(END)]));
    await bench.call("read", { until: "the end" });
    return bench;
  }

  test("that is slow takes turns with another connection, and gets its answer", async () => {
    const { bystander, call } = await printed(coinTosses(100_000, 80));
    const regex = "[ab]*a[ab]{60}[cd]|the end";
    const asPrompt = { type: "line", parser: { type: "shell_prompt", custom_prompt: regex } };
    for (const [tool, args, answer] of [
      ["read", { from: "start", until: regex, match: "regex", ...LONG }, { stop: "match" }],
      ["log", { grep: regex }, { matches: 1 }],
      ["read", { from: "start", framing: asPrompt, max_bytes: 2 ** 18 }, { stop: "data" }],
    ]) {
      const searching = call(tool, args);
      await bystander.overtakes(searching, 10);
      expect(await searching).toMatchObject(answer);
    }
  });

  test("that is too slow for one line is stopped, and the output stays readable", async () => {
    const { bystander, call, refused } = await printed(coinTosses(60_000, 15_000));
    const stopped = { code: "limit_exceeded", hint: expect.stringContaining("smaller counted repeats") };
    expect(await refused("read", { from: "start", until: TOO_SLOW, match: "regex" })).toMatchObject(stopped);
    expect(await refused("log", { grep: TOO_SLOW })).toMatchObject(stopped);
    await bystander.exchange();
    expect((await call("log", { grep: "^[ab]+$", lines: 0 })).matches).toBe(4);
  });
});

test("a screen takes turns with another connection, and counts of a billion cost no more than its size", async () => {
  const device = startDevice();
  const { bystander, call } = await beside(device.path);
  const counts = [..."LMSTIZb"].map((final) => `x\x1b[999999999${final}`).join("");
  await device.write(`${counts.repeat(5000)}\x1b[2J\x1b[H${END}`);
  await call("read", { until: "the end" });
  const drawing = call("read", { format: "screen" });
  await bystander.overtakes(drawing, 10);
  expect((await drawing).text.trim()).toBe("the end");
});

test("counting a crash loop's crashes takes turns with another connection", async () => {
  const [device, count] = [startDevice(), 50_000];
  const { bystander, call } = await beside(device.path);
  await device.write(`${PANIC.repeat(count)}${END}`);
  await call("read", { until: "the end", on_crash: "ignore", ...LONG });
  // The first call loads code, and that alone would give the bystander its turns.
  await call("log", { crashes: true, lines: 0 });
  const counting = call("log", { crashes: true, lines: 0 });
  await bystander.overtakes(counting, 5);
  expect((await counting).crash_count).toBe(count);
});

describe.skipIf(!requireRig("faketime"))("the wall clock jumps", () => {
  test.each([
    ["forward", "+1d", 1],
    ["back", "-1d", -1],
  ])("%s a day: waits keep their length, and the journal its order", async (_way, jump, days) => {
    const clock = movableWallClock();
    const device = startDevice();
    const { server, bystander, call, status } = await beside(device.path, { env: clock.env });
    const stampOf = async (line) => {
      await device.write(`${line}\n`);
      return Date.parse((await call("read", { framing: { type: "line" }, max_frames: 1 })).frames[0].at);
    };
    const before = await stampOf("before");
    const started = (args) => call("read", { from: "now", cursor: "other", wait_ms: 0, ...args });
    const long = await started({ until: "after", timeout_ms: 3_600_000, idle_ms: 3_000_000 });
    const short = call("read", { from: "now", cursor: "other", until: "never", timeout_ms: 500 });
    await status();
    clock.jump(jump);

    await bystander.exchange(20);
    const { stop, elapsed_ms } = await short;
    expect([stop, elapsed_ms >= 500]).toEqual(["timeout", true]);
    expect(Math.round(((await stampOf("after")) - before) / 86_400_000)).toBe(days);
    expect((await server.call("job", { job: long.job })).stop).toBe("match");
    expect((await call("log")).text).toBe("before\nafter");
    expect(Math.round((await status()).uptime_ms / 86_400_000)).toBe(0);
    device.unplug();
    await startDevice({ link: device.path }).write("back\n");
    expect((await call("read", { until: "back" })).stop).toBe("match");
  });
});
