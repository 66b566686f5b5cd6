import { tempDir } from "../test/support/scratch.ts";
import { openPty, type Pty } from "./devices.ts";
import { elapsedMs, interleaved, type Row, timesFloor } from "./measure.ts";
import { type Server, startBenchwire } from "./servers.ts";

const EARLIER = 2000;
const AT_MOST = 1.25;

async function openMs(server: Server, port: Pty): Promise<number> {
  const ms = await elapsedMs(() => server.call("open", { port: port.path }));
  await server.call("close");
  return ms;
}

async function firstOpenMs(project: string, port: Pty): Promise<number> {
  const server = await startBenchwire([], project);
  return openMs(server, port).finally(server.close);
}

export async function openings(): Promise<Row[]> {
  const [port, project, freshProject] = [openPty(), tempDir(), tempDir()];
  const used = await startBenchwire([], project);
  for (let count = 0; count < EARLIER; count++) await openMs(used, port);
  const fresh = await startBenchwire([], freshProject);
  // The warm-up is for the fresh server's code, which is not compiled yet.
  const running = await interleaved(
    { rounds: 51, warmUp: 20 },
    { many: () => openMs(used, port), few: () => openMs(fresh, port) },
  );
  await Promise.all([used.close(), fresh.close()]);
  const restarted = await interleaved(
    { rounds: 7 },
    { many: () => firstOpenMs(project, port), few: () => firstOpenMs(freshProject, port) },
  );
  return [
    timesFloor("Opening a port after 2,000 openings", running.many, running.few, AT_MOST),
    timesFloor("The same, as a new server's first call", restarted.many, restarted.few, AT_MOST),
  ];
}
