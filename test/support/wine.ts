import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { basename, dirname, join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { onTestFinished } from "vitest";
import { type Listing, listingsElsewhere } from "../../src/ipc/registry.ts";
import { WINDOWS_ENV } from "../rigs/windows-node.mjs";
import { EXECUTABLE } from "./client.ts";
import { linesShim, type PtyPort, type PtyPortOptions, rigFile } from "./rigs.ts";
import { startProcess, tempDir } from "./scratch.ts";

export const NODE_EXE = "C:\\benchwire\\node.exe";
export const STATE_ROOT = "C:\\work\\state\\benchwire";
const BENCHWIRE = "C:\\benchwire\\dist\\benchwire.js";

export interface Finished {
  code: number;
  output: string;
}

/** Root's Wine runs as nobody. */
function giveToWine(...paths: string[]): void {
  if (process.getuid?.() === 0) execFileSync("chown", ["-R", "nobody", ...paths]);
}

/** A Wine prefix with Node for Windows and this build in C:\benchwire. KEEP_WINE_IN names a folder to reuse it in. */
export async function startWine() {
  const folder = process.env.KEEP_WINE_IN ?? tempDir();
  const script = [rigFile("wine.sh"), folder];
  const prefix = startProcess(["sh", ...script, "serve"]);
  await prefix.until((output) => output.includes("prefix ready"));

  /** Where a path on C: is on this machine. */
  const onLinux = (path: string): string => join(folder, "prefix/drive_c", ...path.split("\\").slice(1));
  const app = onLinux("C:\\benchwire");
  for (const stale of [app, onLinux("C:\\work")]) rmSync(stale, { recursive: true, force: true });
  cpSync(WINDOWS_ENV, app, { recursive: true, dereference: true });
  cpSync(dirname(EXECUTABLE), join(app, "dist"), { recursive: true });
  cpSync(rigFile("../../examples"), join(app, "examples"), { recursive: true });
  cpSync(rigFile("wine-stdio.mjs"), join(app, "wine-stdio.mjs"));
  const shim = linesShim();
  giveToWine(app, shim.PTYLINES_DIR);
  // Wine passes its environment on, and other variables of this machine would mislead a Windows program.
  const env = { PATH: process.env.PATH, ...shim, XDG_STATE_HOME: "C:\\work\\state" };

  const run = (...command: string[]): Promise<Finished> =>
    new Promise((resolve) => {
      execFile("sh", [...script, "run", ...command], { env }, (error, stdout, stderr) =>
        resolve({ code: error ? Number(error.code) : 0, output: stdout + stderr }),
      );
    });

  return {
    onLinux,
    run,
    stop: prefix.stop,
    benchwire: (...args: string[]) => run(NODE_EXE, BENCHWIRE, ...args),

    /** Makes a project folder with these files, and returns its Windows path. */
    project(name: string, files: Record<string, string> = {}): string {
      const path = `C:\\work\\${name}`;
      mkdirSync(onLinux(path), { recursive: true });
      for (const [file, text] of Object.entries(files)) writeFileSync(join(onLinux(path), file), text);
      giveToWine(onLinux("C:\\work"));
      return path;
    },

    /** The listing of the project's running server. */
    serverOf(project: string): Listing {
      const all = listingsElsewhere(onLinux(`${STATE_ROOT}\\none`));
      return all.find((listing) => listing.project === project) as Listing;
    },

    /** Plugs in the port that `start` makes as COM10, until the test ends. */
    async plug(start: (options: PtyPortOptions) => Promise<PtyPort>): Promise<PtyPort> {
      const port = await start({ link: join(folder, "com10") });
      onTestFinished(port.stop);
      const device = realpathSync(port.path);
      giveToWine(join(shim.PTYLINES_DIR, basename(device)), device);
      return port;
    },

    /** Starts a server under the official client, until the test ends. */
    async startServer(project: string, ...args: string[]) {
      const listener = createServer({ noDelay: true }).listen(0, "127.0.0.1");
      await once(listener, "listening");
      const { port } = listener.address() as AddressInfo;
      const ended = run(NODE_EXE, "C:\\benchwire\\wine-stdio.mjs", String(port), BENCHWIRE, "-C", project, ...args);
      const failed = ended.then(({ output }) => Promise.reject(new Error(`The server ended:\n${output}`)));
      const [socket] = await Promise.race([once(listener, "connection"), failed]).finally(() => listener.close());
      const client = new Client({ name: "tests", version: "1" });
      // This transport is one JSON message a line on any two streams, which serves a client as well.
      await Promise.race([client.connect(new StdioServerTransport(socket, socket)), failed]);
      const close = async (): Promise<Finished> => {
        await client.close();
        socket.end().resume();
        return ended;
      };
      onTestFinished(async () => void (await close()));
      /** The result's fields, or its `error`. */
      const call = async (name: string, args = {}) =>
        (await client.callTool({ name, arguments: args }, { timeout: 110_000 })).structuredContent;
      return { call, close };
    },
  };
}
