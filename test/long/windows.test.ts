// Node for Windows under Wine. A pass shows that the Windows code runs, not that Windows agrees.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { VERSION } from "../../src/base/package-root.ts";
import { requireRig, rigFile, startEsp, startPtyPort } from "../support/rigs.ts";
import { NODE_EXE, STATE_ROOT, startWine } from "../support/wine.ts";

const PATIENT = { timeout_ms: 60_000 };
const crlf = (...lines) => `${lines.join("\r\n")}\r\n`;
const startConsole = (options) => startPtyPort([process.execPath, rigFile("dtr-console.mjs")], options);
/** Wine's cmd.exe leaves at once unless it is told where the console is. */
const CMD = `cmd /c 'cmd.exe <CONIN$ >CONOUT$ 2>&1'`;

/** DTR and RTS, such as "10", from when the opened port first had both off. */
async function levelsSinceOpen(port) {
  await port.sync();
  const levels = port.transitions.slice(1).map(({ dtr, rts }) => `${Number(dtr)}${Number(rts)}`);
  // The rig raises both lines at each open, which Windows does not.
  return levels.slice(levels.indexOf("00")).filter((level, at, all) => level !== all[at - 1]);
}

/** A script that approves the first pending write, as `benchwire approve` does, and prints the server's answer. */
const approver = (address) => `
  import { connect } from "node:net";
  import { createInterface } from "node:readline";
  async function ask(request) {
    const pipe = connect(${JSON.stringify(address)});
    pipe.write(JSON.stringify({ ...request, version: "${VERSION}" }) + "\\n");
    for await (const line of createInterface(pipe)) {
      const answer = JSON.parse(line);
      if (!answer.identifyAt) return answer;
      connect(answer.identifyAt).on("error", () => {});
    }
  }
  const { result: [{ id }] } = await ask({ type: "pending" });
  console.log(JSON.stringify(await ask({ type: "decide", id, approved: true })));
  process.exit();`;

describe.skipIf(!requireRig("wine"))("under Wine", () => {
  let wine: Awaited<ReturnType<typeof startWine>>;
  beforeAll(async () => {
    wine = await startWine();
  }, 300_000);
  afterAll(() => wine?.stop());
  const isRunning = async (pid) => (await wine.run(NODE_EXE, "-e", `process.kill(${pid}, 0)`)).code === 0;

  it("has no port but COM10", () => {
    const devices = readdirSync(wine.onLinux("C:\\..\\dosdevices"));
    expect(devices.filter((name) => /^(com|lpt)/.test(name))).toEqual(["com10"]);
  });

  it("runs the demo", async () => {
    const { code, output } = await wine.benchwire("demo");
    expect(output).toContain("The loop works");
    expect(code).toBe(0);
  });

  it.each(["none", "hardware"])("raises DTR, and never RTS alone, with flow control %s", async (flow_control) => {
    const port = await wine.plug(startConsole);
    const { call } = await wine.startServer(wine.project(`flow-${flow_control}`));
    expect(await call("open", { port: "COM10", flow_control })).toMatchObject({ state: "open" });
    expect(await levelsSinceOpen(port)).toEqual(["00", "10", "11"]);
    expect(await call("send", { data: "ping\n", until: "ping ok", ...PATIENT })).toMatchObject({ stop: "match" });
    await call("close");
    // Wine leaves DTR on at the close.
    expect(await levelsSinceOpen(port)).toEqual(["00", "10", "11", "10"]);
  });

  it("reconnects to a port that comes back, with DTR on", async () => {
    const first = await wine.plug(startConsole);
    const { call } = await wine.startServer(wine.project("replug"));
    await call("open", { port: "COM10" });
    await first.stop();
    await expect.poll(async () => JSON.stringify(await call("status"))).not.toContain('"state":"open"');
    await wine.plug(startConsole);
    await expect.poll(async () => JSON.stringify(await call("status"))).toContain('"state":"open"');
    expect(await call("send", { data: "again\n", until: "again ok", ...PATIENT })).toMatchObject({ stop: "match" });
  });

  it("resets an ESP", async () => {
    await wine.plug(startEsp);
    const { call } = await wine.startServer(wine.project("esp"));
    await call("open", { port: "COM10" });
    expect(await call("reset", { until: "SPI_FAST_FLASH_BOOT", ...PATIENT })).toMatchObject({ stop: "match" });
  });

  it("guards COM10 however it is spelled", async () => {
    await wine.plug(startConsole);
    const guard = crlf("[[guard]]", 'port = "COM10"', "deny = ['^ERASE']", "allow = ['^STATUS$']");
    const { call } = await wine.startServer(wine.project("guarded", { "benchwire.toml": guard }));
    for (const port of ["COM10:", "com10", "\\\\.\\COM10"]) {
      expect(await call("open", { port })).toMatchObject({ state: "open" });
      expect((await call("send", { data: "ERASE\n" })).error.code).toBe("denied");
      expect(await call("send", { data: "MOVE\n" })).toMatchObject({ dry_run: true });
      expect((await call("send", { data: "STATUS\n", until: "ok", ...PATIENT })).text).toMatch(
        /^(ready\n)*STATUS ok\s*$/,
      );
      await call("close");
    }
  });

  it("applies a guard that is added while it runs", async () => {
    await wine.plug(startConsole);
    const project = wine.project("edited");
    const { call } = await wine.startServer(project);
    await call("open", { port: "COM10" });
    writeFileSync(wine.onLinux(`${project}\\benchwire.toml`), crlf("[[guard]]", 'port = "COM10:"'));
    expect(await call("send", { data: "MOVE\n" })).toMatchObject({ dry_run: true });
  });

  it("takes an approval from a person's program, and none from a build", async () => {
    await wine.plug(startConsole);
    const project = wine.project("approval", {
      "benchwire.toml": crlf("[[guard]]", 'port = "COM10"', "[firmware]", 'build = ["./build"]'),
      "build.cmd": crlf("@echo off", `${NODE_EXE} approve.mjs >answer`),
    });
    const { call } = await wine.startServer(project);
    await call("open", { port: "COM10" });
    const { token } = await call("send", { data: "MOVE\n" });
    const send = () => call("send", { data: "MOVE\n", token, until: "MOVE ok", ...PATIENT });
    expect((await send()).error.code).toBe("approval_pending");
    writeFileSync(wine.onLinux(`${project}\\approve.mjs`), approver(wine.serverOf(project).address));

    await call("build");
    expect(readFileSync(wine.onLinux(`${project}\\answer`), "utf8")).toContain("approval_needs_person");
    await wine.run(NODE_EXE, `${project}\\approve.mjs`);
    expect(await send()).toMatchObject({ stop: "match" });
  });

  it("builds and flashes with batch files, in a folder with a space", async () => {
    await wine.plug(startConsole);
    const project = wine.project("my board", {
      "benchwire.toml": crlf("[firmware]", 'build = ["./build", "a&b"]', "flash = ['.\\flash.bat', '{port}']"),
      "build.cmd": crlf(
        "@echo off",
        "if exist broken goto broken",
        "echo %1>built",
        "exit /b 0",
        ":broken",
        "echo main.c:3:5: error: expected a type",
        "exit /b 2",
      ),
      "flash.bat": crlf("@echo off", "echo %1>flashed"),
    });
    const written = (file) => readFileSync(wine.onLinux(`${project}\\${file}`), "utf8").trim();
    const { call } = await wine.startServer(project);
    await call("open", { port: "COM10" });
    expect(await call("flash", { until: "ready", settle_ms: 0, ...PATIENT })).toMatchObject({ ok: true });
    expect([written("built"), written("flashed")]).toEqual(['"a&b"', "COM10"]);
    expect(await call("send", { data: "back\n", until: "back ok", ...PATIENT })).toMatchObject({ stop: "match" });

    writeFileSync(wine.onLinux(`${project}\\broken`), "");
    expect(await call("build")).toMatchObject({ ok: false, diagnostics: [{ file: "main.c", line: 3 }] });
  });

  it("ends a flasher that hangs, with the program that its batch file started", async () => {
    await wine.plug(startConsole);
    const project = wine.project("hanging", {
      "benchwire.toml": crlf("[firmware]", 'build = ["cmd", "/c", "exit 0"]', 'flash = ["./flash", "{port}"]'),
      "flash.cmd": crlf(`@${NODE_EXE} hang.cjs`),
      "hang.cjs": 'require("fs").writeFileSync("pid", String(process.pid)); setInterval(Date, 1000);',
    });
    const { call } = await wine.startServer(project);
    await call("open", { port: "COM10" });
    const { job } = await call("flash", { wait_ms: 0 });
    const pidFile = wine.onLinux(`${project}\\pid`);
    await expect.poll(() => existsSync(pidFile) && readFileSync(pidFile, "utf8")).toBeTruthy();
    await call("job", { job, cancel: true });
    await expect.poll(() => isRunning(readFileSync(pidFile, "utf8"))).toBe(false);
  });

  it("spawns a silent program, and ends it", async () => {
    const { call } = await wine.startServer(wine.project("silent"));
    const { pid } = await call("spawn", { command: `${NODE_EXE} -e "setInterval(Date, 1000)"` });
    expect(await isRunning(pid)).toBe(true);
    await call("close");
    await expect.poll(() => isRunning(pid)).toBe(false);
  });

  it("asks cmd.exe for its exit code, and offers it as the shell", async () => {
    const project = wine.project("shell");
    const { call } = await wine.startServer(project);
    await call("spawn", { name: "shell", command: CMD });
    await call("read", { until: "shell>", ...PATIENT });
    const failed = await call("exec", { command: "cmd /c exit 7", exit_code: true, ...PATIENT });
    expect(failed).toMatchObject({ stop: "prompt", exit_code: 7 });

    const { hint } = (await call("spawn", { command: `echo "it's"> said` })).error;
    await call("spawn", { command: hint.replace("Run it in one: ", "") });
    const said = wine.onLinux(`${project}\\said`);
    await expect.poll(() => existsSync(said) && readFileSync(said, "utf8").trim()).toBe(`"it's"`);
  });

  it("gives no file the name of a device", async () => {
    const project = wine.project("names");
    const { call } = await wine.startServer(project);
    await call("open", { port: "sim://uno", name: "nul" });
    await call("exec", { command: "tick on" });
    await call("read", { until: "tick=3", ...PATIENT });
    expect((await call("telemetry", { plot: true })).plot_path).toMatch(/\\_nul\.png$/);
    expect(readFileSync(wine.onLinux(`${project}\\logs\\_nul.log`), "utf8")).toContain("Hello");
  });

  it("shares one bench and one journal among all spellings of a project, also after a kill", async () => {
    await wine.plug(startConsole);
    const project = wine.project("Shared");
    onTestFinished(async () => void (await wine.benchwire("stop", "-C", project)));
    const agent = await wine.startServer(project.toLowerCase(), "--shared");
    await agent.call("open", { port: "COM10", name: "board" });
    await agent.close();

    const sent = await wine.benchwire("send", "kept", "--enter", "--until", "ok", "-C", project.toUpperCase());
    expect(sent.output).toContain("kept ok");
    expect(readdirSync(wine.onLinux(STATE_ROOT)).filter((name) => /^shared-/i.test(name))).toHaveLength(1);

    const { pid } = wine.serverOf(project);
    expect(await wine.run(NODE_EXE, "-e", `process.kill(${pid}, "SIGKILL")`)).toMatchObject({ code: 0 });
    const { call } = await wine.startServer(project);
    expect((await call("log", { connection: "board" })).text).toContain("kept ok");
  });

  it("runs the library", async () => {
    await wine.plug(startConsole);
    const script = `
      import { connect } from "file:///C:/benchwire/dist/library.js";
      const bench = await connect({ project: import.meta.dirname });
      await bench.open({ port: "COM10" });
      console.log((await bench.send({ data: "script\\n", until: "ok", timeout_ms: 60000 })).text);
      await bench.disconnect();`;
    const project = wine.project("library", { "check.mjs": script });
    expect(await wine.run(NODE_EXE, `${project}\\check.mjs`)).toEqual({
      code: 0,
      output: expect.stringContaining("script ok"),
    });
  });
});
