import { expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { pause, startDevice } from "../support/device.ts";

const numbered = (from, to) => Array.from({ length: to - from }, (_, n) => `line ${from + n}`);

async function withOutput(output, options = {}) {
  const device = startDevice();
  const server = await startServer(options);
  await server.call("open", { port: device.path });
  await device.write(output);
  await expect
    .poll(async () => (await server.call("status")).connections[0].received_bytes, { timeout: 60_000 })
    .toBe(output.length);
  return { ...server, device };
}

async function readAll(call) {
  let text = "";
  for (
    let page = await call("read", { from: 0, max_bytes: 1 << 20 });
    ;
    page = await call("read", { max_bytes: 1 << 20 })
  ) {
    text += page.text;
    if (!page.remaining) return text;
  }
}

test("400,000 lines that nobody waited for are all there, also after kill -9 and a restart", async () => {
  const lines = numbered(0, 400_000);
  const first = await withOutput(`${lines.join("\r\n")}\r\n`, { ownProcess: true });
  const expected = `${lines.join("\n")}\n`;
  expect((await readAll(first.call)) === expected).toBe(true);
  await first.kill();

  const { call, refused } = await startServer(first);
  expect((await readAll(call)) === expected).toBe(true);
  expect(await call("log", { connection: "serial", grep: "^line \\d+$", lines: 2 })).toMatchObject({
    matches: 400_000,
    text: "line 399998\nline 399999",
  });
  expect((await refused("exec", { command: "touch x" })).code).toBe("unknown_connection");

  const device = startDevice();
  await call("open", { port: device.path });
  await device.write("next run\n");
  expect(await call("read", { until: "run" })).toMatchObject({
    text: "next run",
    from: expected.length + lines.length,
  });
});

test("the newest lines, matches with context, and last_n", async () => {
  const { call } = await withOutput(`${numbered(0, 30_000).join("\n")}\nprompt> `);
  const text = async (args) => (await call("log", args)).text.split("\n");
  expect(await text({})).toEqual([...numbered(29_951, 30_000), "prompt> "]);
  expect(await text({ lines: 20_000, max_bytes: 1 << 20 })).toEqual([...numbered(10_001, 30_000), "prompt> "]);
  expect(await text({ grep: "LINE (5|7|100)$", ignore_case: true, context: 1 })).toEqual([
    ...numbered(4, 9),
    "--",
    ...numbered(99, 102),
  ]);
  expect(await text({ grep: "line 15000$", context: 1000, max_bytes: 1 << 20 })).toEqual(numbered(14_000, 16_001));
  expect(await call("log", { grep: "0$", last_n: 21, lines: 1 })).toMatchObject({ matches: 2, text: "line 29990" });
  expect(await call("log", { grep: "nowhere" })).toEqual({ connection: "serial", text: "", matches: 0 });
  expect(await call("log", { max_bytes: 25 })).toMatchObject({ text: "line 29999\nprompt> ", truncated: true });
  expect(await text({ since: 7, before: 21 })).toEqual(numbered(1, 3));
});

test("a line that resumes after a pause continues on its own row, and times select lines", async () => {
  const { call, device } = await withOutput("one\rtwo\rErasing... ");
  await pause(150);
  const between = new Date().toISOString();
  await pause(10);
  await device.write("done\r\n");
  await call("read", { until: "done\n" });
  const { text } = await call("log", { timestamps: true });
  expect(text.replace(/^\[\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}\] /gm, "T ")).toBe(
    "T one\nT two\nT Erasing... \nT ↳ done",
  );
  expect((await call("log")).text).toBe("one\ntwo\nErasing... done");
  expect((await call("log", { since: between })).text).toBe("done");
  expect((await call("log", { before: between, since: "10m" })).text).toBe("one\ntwo\nErasing... ");
});

test("several connections merge by receipt time, and a closed one is read by name", async () => {
  const { call, refused } = await startServer();
  const devices = { a: startDevice(), b: startDevice() };
  for (const [name, { path }] of Object.entries(devices)) await call("open", { port: path, name });
  for (const [index, name] of ["a", "b", "b", "a"].entries()) {
    await devices[name].write(`n${index}\n`);
    await call("read", { connection: name, until: `n${index}` });
  }
  expect(await refused("log")).toMatchObject({
    code: "ambiguous_connection",
    message: expect.stringContaining("a, b"),
  });
  await call("close", { connection: "a" });
  expect((await call("log", { connections: ["a", "b"], lines: 3 })).text).toBe("[b] n1\n[b] n2\n[a] n3");
  expect((await call("log", { connection: "a" })).text).toBe("n0\nn3");
  expect((await refused("log", { connection: "../a" })).code).toBe("unknown_connection");
});

test("what retention removed is reported as lost", async () => {
  const output = `${numbered(0, 200_000).join("\n")}\n`;
  const { call } = await withOutput(output, { args: ["--journal-max-bytes", "500000"] });
  const page = await call("read");
  expect(page.lost).toBeGreaterThan(output.length - 600_000);
  expect(page).toMatchObject({ from: page.lost, text: output.slice(page.lost, page.next) });
  expect(await call("read", { from: 0, until: "line 199999" })).toMatchObject({ stop: "match", lost: page.lost });
  expect(await call("log", { grep: "line 5$" })).toMatchObject({ matches: 0, lost: page.lost });
  expect((await call("log")).lost).toBeUndefined();
});

test("two servers in one project keep separate journals, and neither takes the other's port", async () => {
  const first = await withOutput("from the first\n");
  const second = await startServer(first);
  const busy = { code: "port_busy", message: expect.stringContaining(`pid ${first.pid}`) };
  expect(await second.refused("open", { port: first.device.path, stop_bits: 2 })).toMatchObject(busy);
  expect(await second.refused("open", { port: first.device.path, name: "serial" })).toMatchObject(busy);

  const device = startDevice();
  expect((await second.refused("open", { port: device.path, name: "serial" })).code).toBe("name_in_use");
  expect((await second.call("open", { port: device.path })).connection).toBe("serial-2");
  await device.write("from the second\n");
  await second.call("read", { until: "\n" });
  expect((await second.call("log", { connection: "serial" })).text).toBe("from the first");
  expect((await first.call("log", { connection: "serial-2" })).text).toBe("from the second");
});
