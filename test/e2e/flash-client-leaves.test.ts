import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { EXECUTABLE, isolatedEnvironment, startServer } from "../support/client.ts";
import { startDevice } from "../support/device.ts";
import { tempDir } from "../support/scratch.ts";
import { folderWith, withFirmware } from "../support/stand-ins.ts";
import { SOON } from "../support/usb-bench.ts";

/** It prints all the while, as flashers do, so a closed pipe would end it, and a pipe that nobody reads would block it. */
const SCRIPT = `echo $$ > pid; echo flashing > "$0"; until [ -e go ]; do echo .; echo . >&2; sleep 0.02; done
for n in 1 2 3 4 5; do echo .; echo . >&2; sleep 0.02; done; seq 50000 && seq 50000 >&2 && touch written`;

function bench() {
  const [device, home] = [startDevice(), tempDir()];
  const project = withFirmware({ flash: ["sh", "-c", SCRIPT, "{port}"] });
  const command = (...args) =>
    spawn(process.execPath, [EXECUTABLE, "-C", project, ...args], { env: isolatedEnvironment(home), stdio: "ignore" });
  const flasherRuns = () => existsSync(`/proc/${readFileSync(join(project, "pid"), "utf8").trim()}/cwd`);
  onTestFinished(async () => {
    folderWith({ go: "" }, project);
    await once(command("stop"), "exit");
  });
  return {
    device,
    command,
    start: (...args) => startServer({ project, home, args }),
    async finishes() {
      folderWith({ go: "" }, project);
      await expect.poll(flasherRuns, SOON).toBe(false);
      expect(existsSync(join(project, "written"))).toBe(true);
    },
    ends: () => expect.poll(flasherRuns, SOON).toBe(false),
  };
}

async function flashing({ device, start }, args = [], options = {}) {
  const server = await start(...args);
  server.raw("flash", { port: device.path }, options).catch(() => {});
  await device.sees("flashing");
  return server;
}

const jobsOf = (server) => async () => (await server.call("status")).jobs;

test("a flasher finishes when its client dies on the shared bench, as a job that others see", async () => {
  const rig = bench();
  await (await flashing(rig, ["--shared"])).kill();
  await expect.poll(jobsOf(await rig.start("--shared")), SOON).toMatchObject([{ job: "flash-1", state: "running" }]);
  await rig.finishes();
});

test("another client can still cancel it", async () => {
  const rig = bench();
  await (await flashing(rig, ["--shared"])).kill();
  const other = await rig.start("--shared");
  await expect.poll(jobsOf(other), SOON).toHaveLength(1);
  expect(await other.call("job", { job: "flash-1", cancel: true })).toMatchObject({ state: "cancelled" });
  await rig.ends();
});

test("a flasher finishes when a stdio client ends its server, by SIGTERM and then SIGKILL", async () => {
  const rig = bench();
  const server = await flashing(rig);
  process.kill(server.pid, "SIGTERM");
  await expect.poll(server.stderr, SOON).toContain("A flasher is writing");
  await server.kill();
  await rig.finishes();
});

test("a server whose client has left ends after its flasher", async () => {
  const rig = bench();
  const server = await flashing(rig);
  void server.client.close();
  await expect.poll(server.stderr, SOON).toContain("A flasher is writing");
  await rig.finishes();
  await expect.poll(() => existsSync(`/proc/${server.pid}/cwd`), SOON).toBe(false);
});

test("a client's cancel ends it", async () => {
  const [rig, cancel] = [bench(), new AbortController()];
  await flashing(rig, [], { signal: cancel.signal });
  cancel.abort();
  await rig.ends();
});

test.each([
  ["SIGINT", "ends"],
  ["SIGHUP", "finishes"],
])("on %s to `benchwire flash`, the flasher %s", async (signal, outcome) => {
  const rig = bench();
  const child = rig.command("flash", "--port", rig.device.path);
  await rig.device.sees("flashing");
  child.kill(signal);
  await once(child, "exit");
  await rig[outcome]();
});
