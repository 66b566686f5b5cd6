import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { BenchwireError, connect } from "../../src/api/index.ts";
import { isolatedEnvironment, startServer } from "../support/client.ts";
import { startDevice } from "../support/device.ts";
import { guardToml, projectWith } from "../support/guarded.ts";
import { skipOnWindows } from "../support/platform.ts";
import { startProcess, tempDir } from "../support/scratch.ts";

let home: string;

beforeEach(() => {
  home = tempDir();
  for (const [name, value] of Object.entries(isolatedEnvironment(home))) vi.stubEnv(name, value);
});

async function connected(options) {
  const bench = await connect(options);
  onTestFinished(bench.disconnect);
  return bench;
}

async function runningServer(project, args = []) {
  const server = await startServer({ project, home, args, ownProcess: true });
  // The server opens its socket after it has begun to answer.
  const reachable = async () => (await connect({ project, pid: server.pid })).disconnect();
  await vi.waitFor(reachable, { timeout: 30_000 });
  return server;
}

describe.each(["in this process", "on a running server"])("%s", (where) => {
  async function start({ project = tempDir(), device = startDevice(), captureDir = undefined } = {}) {
    if (where === "on a running server") await runningServer(project, captureDir ? ["--capture-dir", captureDir] : []);
    const bench = await connected({ project, captureDir });
    device.onLine((line) => device.write(`got ${line}\n`));
    await bench.open({ port: device.path });
    return { bench, device, project };
  }

  test("clients share connections, and each has its own cursor", async () => {
    const { bench, project } = await start();
    const other = await connected({ project });
    const reply = await bench.send({ data: "a\n", until: "got a\n" });
    expect(reply).toMatchObject({ connection: "serial", stop: "match", text: "got a\n" });
    expect((await bench.read()).text).toBe("");
    expect((await other.read()).text).toBe("got a\n");
    await bench.disconnect();
    expect((await other.send({ data: "b\n", until: "got b" })).stop).toBe("match");
    await expect(bench.status()).rejects.toMatchObject({ code: "client_closed" });
  });

  test("an error has its code and hint, and a value that JSON would change is refused", async () => {
    const { bench } = await start();
    const error = await bench.read({ untill: "x" }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(BenchwireError);
    expect(error).toMatchObject({ code: "invalid_argument", hint: expect.stringContaining("until") });
    expect(error.stack).toContain("library.test.ts");
    await expect(bench.read({ timeout_ms: Number.NaN })).rejects.toThrow("NaN");
    await expect(bench.read({ until: [/a/] })).rejects.toThrow("RegExp");
    await expect(bench.send({ data: "x".repeat(11e6) })).rejects.toMatchObject({ code: "limit_exceeded" });
  });

  test("a signal cancels a call, and one that has already aborted sends nothing", async () => {
    const { bench, device } = await start();
    await expect(bench.send({ data: "no\n" }, AbortSignal.abort())).rejects.toMatchObject({ code: "cancelled" });
    const stop = new AbortController();
    const waiting = bench.send({ data: "a\n", until: "never", timeout_ms: 600_000 }, { signal: stop.signal });
    await device.sees("a\n");
    stop.abort();
    await expect(waiting).rejects.toMatchObject({ code: "cancelled" });
    expect((await bench.send({ data: "b\n", until: "got b" })).stop).toBe("match");
    expect(device.received().toString()).toBe("a\nb\n");
  });

  test("a call reports progress, is a job only with wait_ms, and ends at disconnect", async () => {
    const { bench, device } = await start();
    const running = await bench.read({ until: "late", wait_ms: 0 });
    expect(running.state).toBe("running");
    await device.write("late\n");
    expect(await bench.job({ job: running.job })).toMatchObject({ state: "done", stop: "match" });
    const waiting = bench.read({ until: "never", timeout_ms: 600_000 }, { onProgress: () => void bench.disconnect() });
    await expect(waiting).rejects.toMatchObject({ code: "client_closed" });
  });

  test("guards and rights apply", async () => {
    const device = startDevice();
    const { bench, project } = await start({ project: projectWith(guardToml(device.path)), device });
    await expect(bench.send({ data: "ERASE\n" })).rejects.toMatchObject({ code: "denied" });
    const { dry_run, token } = await bench.send({ data: "FOO\n" });
    expect(dry_run).toBe(true);
    await expect(bench.send({ data: "FOO\n", token })).rejects.toMatchObject({ code: "approval_pending" });
    const listener = await connected({ project, readOnly: true });
    await expect(listener.send({ data: "STATUS\n" })).rejects.toMatchObject({ code: "read_only" });
    await expect(listener.close()).rejects.toMatchObject({ code: "read_only" });
    const narrow = await connected({ project, tools: ["read"] });
    await expect(narrow.status()).rejects.toMatchObject({ code: "tool_not_offered" });
    await bench.send({ data: "STATUS\n", until: "got STATUS" });
    expect(device.received().toString()).toBe("STATUS\n");
  });

  test("calls are recorded as steps", async () => {
    const captureDir = tempDir();
    const { bench } = await start({ captureDir });
    await bench.send({ data: "ping\n", until: "got ping" });
    await bench.export({ file: "steps.toml" });
    expect(readFileSync(join(captureDir, "steps.toml"), "utf8")).toContain("got ping");
  });
});

test("a joined server keeps its connections and its agent's cursor, and must suit the options", async () => {
  const [project, device] = [tempDir(), startDevice()];
  const agent = await runningServer(project);
  await agent.call("open", { port: device.path });
  await device.write("hello\n");
  {
    await using bench = await connect({ project });
    expect((await bench.read({ until: "hello" })).stop).toBe("match");
  }
  expect((await agent.call("read")).text).toBe("hello\n");
  await expect(connect({ project, allowlist: ["sim://*"] })).rejects.toMatchObject({ code: "bench_differs" });
});

test("a mistyped option or folder is refused", async () => {
  await expect(connect({ project: tempDir(), readonly: true })).rejects.toThrow('Did you mean "readOnly"');
  await expect(connect({ project: join(tempDir(), "none") })).rejects.toBeInstanceOf(BenchwireError);
  await expect(connect({ project: tempDir(), tools: ["reed"] })).rejects.toThrow('"read"');
});

describe("in a program of its own", () => {
  const library = new URL(`../../${process.env.BENCHWIRE_DIST ?? "dist"}/library.js`, import.meta.url);

  function startScript(body, project = tempDir()) {
    const source = `import { connect } from "${library}"; const project = ${JSON.stringify(project)}; ${body}`;
    const script = startProcess([process.execPath, "--input-type=module", "--eval", source]);
    onTestFinished(script.stop);
    return { ...script, exited: once(script.child, "exit") };
  }

  test("it leaves no listener, and lets the program end with its own exit code", async () => {
    const { until, exited } = startScript(`
      const listeners = () => ["exit", "SIGINT", "SIGTERM", "SIGHUP"].map((name) => process.listenerCount(name));
      const before = String(listeners());
      const bench = await connect({ project });
      await bench.open({ port: "sim://uno" });
      await bench.open({ port: ${JSON.stringify(startDevice().path)} });
      await bench.spawn({ command: "cat" });
      await bench.disconnect();
      console.log("listeners kept:", String(listeners()) === before);
      await (await connect({ project })).status();
      process.exitCode = 7;`);
    await until((output) => output.includes("listeners kept: true"));
    expect(await exited).toEqual([7, null]);
  });

  test("a client of a server does not keep the program alive", async () => {
    skipOnWindows("cat");
    const project = tempDir();
    const agent = await runningServer(project);
    const { exited } = startScript('await (await connect({ project })).spawn({ command: "cat" });', project);
    expect(await exited).toEqual([0, null]);
    expect((await agent.call("status")).connections).toMatchObject([{ connection: "cat", state: "open" }]);
  });

  test("its bench is joined only by pid, and a signal still ends it", async () => {
    const project = tempDir();
    const body = 'await (await connect({ project })).open({ port: "sim://uno" }); console.log("ready");';
    const { until, child, exited } = startScript(body, project);
    await until((output) => output.includes("ready"));
    expect((await (await connected({ project })).status()).connections).toBeUndefined();
    const guest = await connected({ project, pid: child.pid });
    expect((await guest.status()).connections).toHaveLength(1);
    child.kill("SIGINT");
    expect(await exited).toEqual([null, "SIGINT"]);
    await expect(guest.status()).rejects.toMatchObject({ code: "bench_ended" });
  });

  test("a worker thread is told where to connect from", async () => {
    const inWorker = `import("${library}").then(({ connect }) => connect({ project: ${JSON.stringify(tempDir())} }))`;
    const { until, exited } = startScript(`
      import { Worker } from "node:worker_threads";
      new Worker(${JSON.stringify(inWorker)}, { eval: true, execArgv: [] });`);
    await until((output) => output.includes("cannot start in a worker thread"));
    expect(await exited).toEqual([1, null]);
  });
});
