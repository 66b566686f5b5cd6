import { spawnSync } from "node:child_process";
import { rmSync } from "node:fs";
import { startProcess, tempDir } from "../test/support/scratch.ts";
import { cat, colouredLog, firmwareLog, LAST_LINE, openPty, type Pty, type TextFile } from "./devices.ts";
import { atMost, elapsedMs, figure, interleaved, type Row, timesFloor } from "./measure.ts";
import { type Server, startBenchwire } from "./servers.ts";

const MiB = 1024 * 1024;
const PATIENT = { timeout_ms: 500_000, wait_ms: 500_000 };

/** The device prints the file while a wait for its last line is pending. Fails unless every byte is journalled. */
export async function receive(server: Server, port: Pty, file: TextFile, connection?: string): Promise<number> {
  const reply = server.call("read", { connection, until: `${LAST_LINE}\n`, ...PATIENT });
  const ms = await elapsedMs(() => cat(port, file.path) && reply);
  const { from, next, lost } = await reply;
  if (lost || Number(next) - Number(from) !== file.bytes) throw new Error(`${from} to ${next} of ${file.bytes} bytes`);
  return ms;
}

async function ingestMs(file: TextFile, flags: string[]): Promise<number> {
  const [port, project] = [openPty(), tempDir()];
  const server = await startBenchwire(flags, project);
  await server.call("open", { port: port.path });
  const ms = await receive(server, port, file);
  const { matches } = await server.call("log", { grep: "heap=", lines: 1 });
  if (matches !== file.lines) throw new Error(`${matches} of ${file.lines} lines were kept.`);
  await server.close();
  rmSync(project, { recursive: true });
  return ms;
}

async function bareIngestMs(file: TextFile): Promise<number> {
  const port = openPty();
  const reader = startProcess([process.execPath, "benchmarks/floors/pty-reader.mjs", port.path, `${file.bytes}`]);
  await reader.until((output) => output.includes("ready"));
  return elapsedMs(() => cat(port, file.path) && reader.until((output) => output.includes("done")));
}

export async function ingest(): Promise<Row[]> {
  const file = firmwareLog(128 * MiB);
  const { plain, mirrored, floor } = await interleaved(
    { rounds: 5 },
    { plain: () => ingestMs(file, []), mirrored: () => ingestMs(file, ["-C", "."]), floor: () => bareIngestMs(file) },
  );
  const rate = (ms: number): string => figure(file.bytes / 1000 / ms, "MB/s");
  const row = (what: string, ms: number): Row => ({
    what,
    measured: `${rate(ms)}, ${(floor / ms).toFixed(2)}x`,
    floor: rate(floor),
    target: "at least 0.5x",
    met: floor / ms >= 0.5,
  });
  return [row("Ingest with a wait pending", plain), row("The same, also writing logs/NAME.log", mirrored)];
}

/** Times `log` on the connection "large", which has received `file`, against `grep -c` on that file. */
async function timeSearch(server: Server, file: TextFile, pattern: string, ignoreCase = false) {
  let expected = 0;
  return interleaved(
    { rounds: 3 },
    {
      // The count goes to a pipe: with its output on /dev/null, grep stops at the first match.
      floor: () =>
        elapsedMs(() => {
          const flags = ignoreCase ? "-ciE" : "-cE";
          expected = Number(spawnSync("grep", [flags, pattern, file.path], { env: { LC_ALL: "C" } }).stdout);
        }),
      subject: () =>
        elapsedMs(async () => {
          const { matches } = await server.call("log", { connection: "large", grep: pattern, ignore_case: ignoreCase });
          if (matches !== expected) throw new Error(`${matches} matches, where grep finds ${expected}.`);
        }),
    },
  );
}

/** A rare word, one in every seventh line and one in none, and a regex round each of the first two. */
const PATTERNS = ["timeout", "heap", "error", "E .*timeout [0-9]+", "heap: 1[0-9]+ bytes"];

export async function search(): Promise<Row[]> {
  const [file, port, server] = [colouredLog(150_000_000), openPty(), await startBenchwire()];
  await server.call("open", { port: port.path, name: "large" });
  await receive(server, port, file);
  const rows: Row[] = [];
  for (const pattern of PATTERNS) {
    for (const ignoreCase of [false, true]) {
      const { subject, floor } = await timeSearch(server, file, pattern, ignoreCase);
      rows.push(timesFloor(`150 MB in colour for /${pattern}/${ignoreCase ? "i" : ""}`, subject, floor, 5));
    }
  }
  await server.close();
  return rows;
}

export async function gibibyte(): Promise<Row[]> {
  const [small, large] = [firmwareLog(MiB), firmwareLog(1024 * MiB)];
  const server = await startBenchwire();
  for (const [name, file] of Object.entries({ small, large })) {
    const port = openPty();
    await server.call("open", { port: port.path, name });
    await receive(server, port, file, name);
  }
  const memory = atMost("Peak memory after 1 GiB received", server.peakMiB(), 150, "MiB");
  const tail = (connection: string) => () => elapsedMs(() => server.call("log", { connection }));
  const tails = await interleaved({ rounds: 101, warmUp: 10 }, { large: tail("large"), small: tail("small") });
  const rows = [memory, timesFloor("Last 50 lines of 1 GiB, to those of 1 MiB", tails.large, tails.small, 2)];
  for (const pattern of ["timeout", "^E .*timeout [0-9]+"]) {
    const { subject, floor } = await timeSearch(server, large, pattern);
    rows.push(timesFloor(`Search of 1 GiB for ${pattern}`, subject, floor, 10));
  }
  await server.close();
  return rows;
}
