import { spawn } from "node:child_process";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { cat, openPty, type Pty } from "./devices.ts";
import { ping } from "./latency.ts";
import { atMost, elapsedMs, figure, median, type Row, timesFloor } from "./measure.ts";
import { type Server, startBenchwire, startEchoServer } from "./servers.ts";

const SETTLE_MS = 15_000;
const IDLE_MS = 20_000;
const BUSY = { ports: 32, baud: 921_600, seconds: 60 };
const QUIET_SECONDS = 5;
const PACE_MS = 7;

async function openPorts(server: Server, count: number): Promise<Pty[]> {
  const ports = Array.from({ length: count }, openPty);
  for (const [index, { path }] of ports.entries())
    await server.call("open", { port: path, name: `port-${index}`, baud: BUSY.baud });
  return ports;
}

export async function idle(): Promise<Row[]> {
  const [one, eight, echo] = [await startBenchwire(), await startBenchwire(), await startEchoServer()];
  await one.client.listTools();
  await openPorts(one, 1);
  await openPorts(eight, 8);
  await sleep(SETTLE_MS);
  const memory = atMost("Memory, idle with a port open", one.residentMiB(), 80, "MiB");
  const before = eight.cpuMs();
  await sleep(IDLE_MS);
  const cpu = atMost("CPU, idle with 8 ports open", (100 * (eight.cpuMs() - before)) / IDLE_MS, 0.1, "%");
  const floor = figure(echo.residentMiB(), "MiB");
  await Promise.all([one.close(), eight.close(), echo.close()]);
  return [{ ...memory, floor }, cpu];
}

async function pacedRoundTrips(server: Server, seconds: number): Promise<number[]> {
  const samples: number[] = [];
  for (const end = performance.now() + seconds * 1000; performance.now() < end; await sleep(PACE_MS))
    samples.push(await elapsedMs(() => ping(server, "echo")));
  return samples;
}

export async function busyPorts(): Promise<Row[]> {
  const server = await startBenchwire();
  const ports = await openPorts(server, BUSY.ports);
  const port = openPty();
  const device = cat(port);
  await server.call("open", { port: port.path, name: "echo" });

  const before = await pacedRoundTrips(server, QUIET_SECONDS);
  const pace = [BUSY.ports, BUSY.baud / 10, BUSY.seconds].map(String);
  const talkers = spawn(process.execPath, ["benchmarks/floors/talkers.mjs", ...pace], {
    stdio: ["ignore", "pipe", "inherit", ...ports.map(({ master }) => master)],
  });
  const [printed, loaded] = await Promise.all([text(talkers.stdout), pacedRoundTrips(server, BUSY.seconds)]);
  const after = await pacedRoundTrips(server, QUIET_SECONDS);

  let lost = 0;
  for (const index of ports.keys())
    lost += Number(printed) - Number((await server.call("read", { connection: `port-${index}`, from: "now" })).next);
  await server.close();
  device.kill();
  return [
    atMost("Lost by 32 ports at 921,600 baud in 60 s", lost, 0, "bytes"),
    timesFloor("Round trip on a 33rd, to its quiet value", median(loaded), median([...before, ...after]), 5),
  ];
}
