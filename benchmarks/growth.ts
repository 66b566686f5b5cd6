import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { tempDir } from "../test/support/scratch.ts";
import { cat, firmwareLog, linesFile, openPty, type TextFile } from "./devices.ts";
import { elapsedMs, figure, median, type Row } from "./measure.ts";
import { type Server, startBenchwire } from "./servers.ts";
import { receive } from "./volume.ts";

const ROUNDS = 3;

interface Job {
  what: string;
  usual: number;
  /** Prepares a job of this size, and gives the part that is timed. */
  prepare(server: Server, size: number, project: string): Promise<() => Promise<unknown>>;
}

async function recorded(server: Server, file: TextFile): Promise<void> {
  const port = openPty();
  await server.call("open", { port: port.path });
  await receive(server, port, file);
}

const JOBS: Job[] = [
  {
    what: "Paging through 4 MB",
    usual: 4_000_000,
    async prepare(server, bytes) {
      await recorded(server, firmwareLog(bytes));
      return async () => {
        let page = await server.call("read", { from: "start", max_bytes: 1 << 20 });
        while (page.remaining) page = await server.call("read", { max_bytes: 1 << 20 });
      };
    },
  },
  {
    what: "A regex wait over 2 MB",
    usual: 2_000_000,
    async prepare(server, bytes) {
      await recorded(server, firmwareLog(bytes));
      return () => server.call("read", { from: "start", match: "regex", until: "^end of \\w+" });
    },
  },
  {
    what: "A line of 1 MB with no end",
    usual: 1_000_000,
    async prepare(server, bytes) {
      const file = linesFile(1, () => "x".repeat(bytes));
      return () => recorded(server, file);
    },
  },
  {
    what: "Sending 100 kB",
    usual: 100_000,
    async prepare(server, bytes) {
      const port = openPty();
      cat(port).unref();
      await server.call("open", { port: port.path });
      return () => server.call("send", { data: `${"x".repeat(bytes)}end`, until: "end" }).finally(port.close);
    },
  },
  {
    what: "A build that prints 50,000 lines",
    usual: 50_000,
    async prepare(server, lines, project) {
      const { path } = linesFile(lines, (index) => `src/file${index}.c:1:1: warning: unused variable`);
      writeFileSync(join(project, "build.sh"), `cat ${path}\n`);
      return () => server.call("build");
    },
  },
  {
    what: "Telemetry of an hour at 10 Hz",
    usual: 36_000,
    async prepare(server, samples) {
      const sample = (index: number) => ({
        ms: index * 100,
        sp: 24,
        temp: 24 + Math.sin(index / 50),
        pwm: index % 255,
      });
      await recorded(
        server,
        linesFile(samples, (index) => JSON.stringify(sample(index))),
      );
      return () => server.call("telemetry", { time_field: "ms", since: "0" });
    },
  },
];

async function cost({ prepare }: Job, size: number): Promise<{ ms: number; mib: number }> {
  const project = tempDir();
  writeFileSync(join(project, "benchwire.toml"), '[firmware]\nbuild = ["sh", "build.sh"]\n');
  const server = await startBenchwire([], project);
  const ms = await elapsedMs(await prepare(server, size, project));
  const mib = server.peakMiB();
  await server.close();
  return { ms, mib };
}

export async function growth(): Promise<Row[]> {
  const rows: Row[] = [];
  for (const job of JOBS) {
    const costs = [];
    for (let round = 0; round < ROUNDS; round++)
      costs.push({ usual: await cost(job, job.usual), tenfold: await cost(job, 10 * job.usual) });
    const [usual, tenfold] = (["usual", "tenfold"] as const).map((size) => ({
      ms: median(costs.map((round) => round[size].ms)),
      mib: median(costs.map((round) => round[size].mib)),
    }));
    const [time, memory] = [tenfold.ms / usual.ms, tenfold.mib / usual.mib];
    rows.push({
      what: `${job.what}, times ten`,
      measured: `time ${time.toFixed(1)}x, memory ${memory.toFixed(1)}x`,
      floor: `${figure(usual.ms, "ms")}, ${figure(usual.mib, "MiB")}`,
      target: "at most 10x",
      met: Math.max(time, memory) <= 10,
    });
  }
  return rows;
}
