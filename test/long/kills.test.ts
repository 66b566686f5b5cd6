import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { pause, startDevice } from "../support/device.ts";
import { tempDir } from "../support/scratch.ts";
import { pattern } from "../unit/journal/pattern.ts";

const PAGE = { format: "base64", max_bytes: 2 ** 20 };

/** The ranges from `from` on that can be read. Each of their bytes is checked. */
async function readable({ call }, connection, from) {
  const [ranges, problems] = [[], []];
  for (let more = true; more; ) {
    const page = await call("read", { connection, from: String(from), ...PAGE });
    const bytes = Buffer.from(page.text, "base64");
    expect(bytes.equals(pattern(page.from, page.from + bytes.length)), `the bytes at ${page.from}`).toBe(true);
    if (ranges.at(-1)?.[1] === page.from) ranges.at(-1)[1] += bytes.length;
    else if (bytes.length > 0) ranges.push([page.from, page.from + bytes.length]);
    problems.push(...(page.problems ?? []));
    [from, more] = [page.next, page.remaining > 0];
  }
  return { ranges, problems };
}

async function openDevice({ call }, name) {
  const device = startDevice();
  await call("open", { port: device.path, name });
  const [{ start }] = (await call("status", { connection: name })).connections;
  return { ...device, start };
}

/** Kills `server` while one device floods and is being read. Returns the range that each journal must hold. */
async function killUnderLoad(server, afterMs) {
  const [busy, quiet] = await Promise.all([openDevice(server, "busy"), openDevice(server, "quiet")]);
  let [alive, shown] = [true, busy.start];
  const flooding = (async () => {
    for (let at = busy.start; alive; at += 3001) await busy.write(pattern(at, at + 3001)).then(() => pause(1));
  })();
  const reading = (async () => {
    for (;;) shown = (await server.call("read", { connection: "busy", ...PAGE, max_bytes: 2 ** 16 })).next;
  })().catch((error) => error);

  // No reply ever shows these bytes. A ping saves nothing, and proves that the system has let the server run.
  const hasRun = () => server.client.ping().then(() => server.client.ping());
  await quiet.write(pattern(quiet.start, quiet.start + 40));
  await hasRun();
  await pause(100);
  await hasRun();
  await pause(afterMs);
  await server.kill();
  alive = false;
  for (const device of [busy, quiet]) device.unplug();
  await flooding;
  expect((await reading).message).toMatch(/Connection closed|Not connected|EPIPE/);
  return { busy: [busy.start, shown], quiet: [quiet.start, quiet.start + 40] };
}

test("100 kills under load lose nothing that a reply showed or that came 100 ms before", async () => {
  // Small enough that retention is at work too.
  const place = { project: tempDir(), home: tempDir(), args: ["--journal-max-bytes", "8000000"] };
  let server = await startServer(place);
  for (const afterMs of fc.sample(fc.noBias(fc.nat(40)), 100)) {
    const [promised, next] = await Promise.all([killUnderLoad(server, afterMs), startServer(place)]);
    server = next;
    for (const [name, [from, to]] of Object.entries(promised)) {
      const [first] = (await readable(server, name, from)).ranges;
      expect(to).toBeGreaterThan(from);
      expect(first[0]).toBe(from);
      expect(first[1]).toBeGreaterThanOrEqual(to);
    }
  }
}, 300_000);

test("a damaged batch and a torn tail cost only themselves, and the next server says so", async () => {
  const first = await startServer();
  const device = await openDevice(first, "serial");
  for (let at = 0; at < 10_000; at += 1000) {
    await device.write(pattern(at, at + 1000));
    await first.call("read", { until: pattern(at + 992, at + 1000).toString("hex"), match: "hex" });
  }
  await first.kill();
  const segment = readdirSync(first.home, { recursive: true }).find((file) => /j-serial@.*v1$/.test(file));
  const bytes = readFileSync(join(first.home, segment));
  bytes[bytes.indexOf(pattern(4500, 4516))] ^= 1;
  writeFileSync(join(first.home, segment), bytes.subarray(0, bytes.indexOf(pattern(9500, 9516))));

  const server = await startServer(first);
  const { ranges, problems } = await readable(server, "serial", 0);
  expect(ranges.flat()).toEqual([0, 4000, 5000, 9000]);
  expect(problems.join()).toMatch(/cut short/);
  expect(problems.join()).toMatch(/is damaged/);
  expect((await openDevice(server, "serial")).start).toBe(10_000);
});
