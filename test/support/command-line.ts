import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { EXECUTABLE, isolatedEnvironment, startServer } from "./client.ts";
import { tempDir } from "./scratch.ts";

const pty = createRequire(import.meta.url)("node-pty");

/** Text that grows, and a way to wait for something in it. Each wait goes on from where the last one matched. */
function transcript() {
  let [text, position, ended] = ["", 0, false];
  let wake = () => {};
  return {
    text: () => text,
    add(more) {
      text += more;
      wake();
    },
    end() {
      ended = true;
      wake();
    },
    async sees(wanted) {
      while (!text.includes(wanted, position)) {
        if (ended) throw new Error(`It ended without ${JSON.stringify(wanted)}:\n${text.slice(-2000)}`);
        await new Promise((resolve) => (wake = resolve));
      }
      position = text.indexOf(wanted, position) + wanted.length;
    },
  };
}

/** A project folder, and the ways a user works in it. Its shared bench is stopped when the test ends. */
export function startDesk({ project = tempDir(), home = tempDir() } = {}) {
  const options = { cwd: project, env: isolatedEnvironment(home) };
  onTestFinished(() => {
    if (desk.listings().some(({ shared }) => shared)) spawnSync(process.execPath, [EXECUTABLE, "stop"], options);
  });
  const desk = {
    project,
    home,
    client: (args = [], more = {}) => startServer({ project, home, args, ownProcess: true, ...more }),

    runFolder() {
      const root = join(home, "state", "benchwire");
      return join(root, readdirSync(root)[0], "run");
    },

    listings() {
      try {
        const files = readdirSync(desk.runFolder()).filter((name) => name.endsWith(".json"));
        return files.map((name) => JSON.parse(readFileSync(join(desk.runFolder(), name), "utf8")));
      } catch {
        return [];
      }
    },

    /** A command with pipes for its output. */
    start(...args) {
      const child = spawn(process.execPath, [EXECUTABLE, ...args], options);
      onTestFinished(() => void child.kill());
      const [stdout, stderr] = [transcript(), transcript()];
      child.stdout.setEncoding("utf8").on("data", stdout.add).on("end", stdout.end);
      child.stderr.setEncoding("utf8").on("data", stderr.add).on("end", stderr.end);
      const done = once(child, "close").then(([code]) => ({ code, stdout: stdout.text(), stderr: stderr.text() }));
      return { child, stdout, stderr, done };
    },

    run: (...args) => desk.start(...args).done,

    /** A command in a person's terminal, of 30 rows and 100 columns. */
    terminal(...args) {
      const child = pty.spawn(process.execPath, [EXECUTABLE, ...args], { ...options, rows: 30, cols: 100 });
      const screen = transcript();
      let running = true;
      child.onData(screen.add);
      const exited = new Promise((resolve) =>
        child.onExit(({ exitCode }) => {
          running = false;
          screen.end();
          resolve(exitCode);
        }),
      );
      onTestFinished(() => running && child.kill());
      return { ...screen, exited, type: (keys) => child.write(keys), resize: (cols, rows) => child.resize(cols, rows) };
    },
  };
  return desk;
}
