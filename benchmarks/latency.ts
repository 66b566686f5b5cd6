import { once } from "node:events";
import { constants, openSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ReadStream } from "node:tty";
import { startProcess, tempDir } from "../test/support/scratch.ts";
import { cat, openPty } from "./devices.ts";
import { atMost, elapsedMs, interleaved, type Row, timesFloor } from "./measure.ts";
import { type Server, startBenchwire, startEchoServer } from "./servers.ts";

const PACE_MS = 10;
const PING = "ping\n";

export async function ping(server: Server, connection?: string): Promise<void> {
  const { stop } = await server.call("send", { connection, data: PING, until: PING });
  if (stop !== "match") throw new Error(`The echo ended with ${stop}.`);
}

export async function roundTrip(): Promise<Row[]> {
  const [port, bare] = [openPty(), openPty()];
  const devices = [cat(port), cat(bare)];
  const [server, echo] = [await startBenchwire(), await startEchoServer()];
  await server.call("open", { port: port.path });
  const fd = openSync(bare.path, constants.O_RDWR | constants.O_NOCTTY);
  const stream = new ReadStream(fd);
  const { subject, pty, rpc } = await interleaved(
    { rounds: 2000, warmUp: 200 },
    {
      subject: () => elapsedMs(() => ping(server)),
      pty: () => elapsedMs(() => writeSync(fd, PING) && once(stream, "data")),
      rpc: () => elapsedMs(() => echo.call("echo", { data: PING })),
    },
  );
  stream.destroy();
  await Promise.all([server.close(), echo.close()]);
  for (const device of devices) device.kill();
  return [timesFloor("send to matched reply", subject, pty + rpc, 3)];
}

export async function wakeUp(): Promise<Row[]> {
  const port = openPty();
  const [server, echo] = [await startBenchwire(), await startEchoServer()];
  await server.call("open", { port: port.path });
  const { subject, floor } = await interleaved(
    { rounds: 400, warmUp: 50 },
    {
      async subject() {
        const reply = server.call("read", { until: PING });
        await sleep(PACE_MS);
        const ms = await elapsedMs(() => writeSync(port.master, PING) && reply);
        if ((await reply).stop !== "match") throw new Error("The marker was missed.");
        return ms;
      },
      async floor() {
        await sleep(PACE_MS);
        return elapsedMs(() => echo.call("echo", { data: PING }));
      },
    },
  );
  await Promise.all([server.close(), echo.close()]);
  return [timesFloor("Marker written to reply received", subject, floor, 2)];
}

export async function start(): Promise<Row[]> {
  const folder = tempDir();
  let listBytes = 0;
  const { subject, floor } = await interleaved(
    { rounds: 21, warmUp: 2 },
    {
      async subject() {
        const began = performance.now();
        const server = await startBenchwire([], folder);
        const list = await server.client.listTools();
        const ms = performance.now() - began;
        listBytes = Buffer.byteLength(JSON.stringify(list));
        await server.close();
        return ms;
      },
      async floor() {
        const began = performance.now();
        const echo = await startEchoServer(folder);
        const ms = performance.now() - began;
        await echo.close();
        return ms;
      },
    },
  );
  const size = { ...atMost("Default tools/list", listBytes, 20_000, "bytes"), measured: `${listBytes} bytes` };
  return [timesFloor("Start to tools/list", subject, floor, 4), size];
}

/** All that a `flash` call takes beyond running its build and its flasher, which do nothing here. */
export async function handOver(): Promise<Row[]> {
  const project = tempDir();
  writeFileSync(join(project, "benchwire.toml"), '[firmware]\nbuild = ["true"]\nflash = ["true", "{port}"]\n');
  const server = await startBenchwire([], project);
  await server.call("open", { port: openPty().path });
  const { flash, program } = await interleaved(
    { rounds: 41, warmUp: 2 },
    {
      flash: () =>
        elapsedMs(async () => {
          const { stage } = await server.call("flash", { timeout_ms: 0, settle_ms: 0 });
          if (stage !== "boot") throw new Error(`The flash stopped at ${stage}.`);
        }),
      program: () => elapsedMs(() => once(startProcess(["true"]).child, "close")),
    },
  );
  await server.close();
  return [atMost("Added by a hand-over to a flasher", flash - 2 * program, 20, "ms")];
}
