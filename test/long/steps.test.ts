import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "smol-toml";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { packagePath } from "../../src/base/package-root.ts";
import { Environment } from "../../src/steps/replay/environment.ts";
import { readSteps } from "../../src/steps/replay/steps-file.ts";
import { startDesk } from "../support/command-line.ts";
import { startDevice } from "../support/device.ts";
import { guardToml, projectWith } from "../support/guarded.ts";
import { requireRig, startModbus } from "../support/rigs.ts";

const JUNIT_AS_JSON = `
import json, sys, xml.etree.ElementTree as tree
def node(each): return {"tag": each.tag, **each.attrib, "text": each.text, "children": [node(child) for child in each]}
print(json.dumps(node(tree.parse(sys.argv[1]).getroot())))`;

/** The report's one suite, as Python's XML parser reads it. */
function suiteIn({ project }, file = "report.xml") {
  return JSON.parse(execFileSync("python3", ["-c", JUNIT_AS_JSON, join(project, file)])).children[0];
}

function write({ project }, text, file = "t.toml") {
  writeFileSync(join(project, file), text);
}

/** An agent whose `save` exports its steps to the project, and gives the result with the file's text and steps. */
async function agentAt(desk) {
  const agent = await desk.client(["--capture-dir", desk.project]);
  const save = async (args = {}) => {
    const result = await agent.call("export", { file: "t.toml", ...args });
    const text = readFileSync(result.path, "utf8");
    return { result, text, steps: parse(text).step };
  };
  return { ...agent, save };
}

function storedText({ home }) {
  return readdirSync(home, { recursive: true })
    .filter((path) => path.endsWith(".v1"))
    .map((path) => readFileSync(join(home, path), "latin1"))
    .join("");
}

function answering(answers) {
  const device = startDevice();
  device.onLine((line) => line in answers && device.write(answers[line]));
  return device;
}

const opening = (port) => `version = 1\n[[step]]\ncall = "open"\nport = ${JSON.stringify(port)}\n`;
const asking = (line, until) => `[[step]]\ncall = "send"\ndata = "${line}\\n"\nuntil = "${until}"\n`;

describe.skipIf(!requireRig("avr-gcc") || !requireRig("python3"))("steps recorded on the emulated Uno", () => {
  test("pass on replay, and fail once the firmware is changed", async () => {
    const desk = startDesk();
    cpSync(packagePath("examples/uno-hello"), desk.project, { recursive: true });
    const { call, save, client } = await agentAt(desk);
    await call("open", { port: "sim://uno" });
    await call("exec", { command: "help" });
    await call("flash", { until: "uno> " });
    await call("exec", { command: "led on" });
    await call("read");
    await call("exec", { command: "uptime" });
    await call("send", { data: "led off", enter: true });
    await call("read", { until: ["error", "led is off"] });
    const { result, steps } = await save({ format: "steps" });
    await client.close();
    expect(result).toMatchObject({ format: "steps", steps: 6, checks: 4 });
    expect(steps).toMatchObject([
      { call: "open", port: "sim://uno" },
      { call: "flash", until: ["uno> "] },
      { call: "exec", command: "led on", expect: { lines: ["led is on"] } },
      { call: "exec", command: "uptime", expect: { lines: ["uptime_ms=*"] } },
      { call: "send", data: "led off", enter: true },
      { call: "read", expect: { matched: "led is off" } },
    ]);

    const passed = await desk.run("run", "t.toml", "--junit", "report.xml");
    expect(passed).toMatchObject({ code: 0, stdout: expect.stringContaining("Passed. Steps: 6, with a check: 4.") });
    expect(suiteIn(desk)).toMatchObject({ name: "t", tests: "6", failures: "0", errors: "0", skipped: "0" });

    const source = join(desk.project, "main.c");
    writeFileSync(source, readFileSync(source, "utf8").replace('"led is on', '"led is dark'));
    const failed = await desk.run("run", "t.toml", "--junit", "report.xml");
    expect(failed.code).toBe(1);
    expect(failed.stdout).toMatch(/FAIL 3 exec "led on".*t\.toml:\d+: Expected the line "led is on".*\| led is dark/s);
    const suite = suiteIn(desk);
    expect(suite).toMatchObject({ tests: "6", failures: "1", skipped: "3" });
    expect(suite.children[2].children[0]).toMatchObject({ tag: "failure", text: expect.stringContaining("is dark") });
  });
});

test("a pin that was disconnected, with a null that TOML lacks, is disconnected on replay", async () => {
  const desk = startDesk();
  const { call, save } = await agentAt(desk);
  await call("open", { port: "sim://uno" });
  await call("read", { until: "uno> " });
  await call("control", { pins: { 2: null } });
  await call("close");
  const { result } = await save();
  const steps = await readSteps(result.path, new Environment({}));
  expect(steps.at(-1).args.pins).toEqual({ 2: null });
  expect(await desk.run("run", "t.toml")).toMatchObject({ code: 0 });
});

test("exported steps keep values, except those that were seen to differ, and a miss shows both lines", async () => {
  const padding = "line\r\nof\r\nsome\r\nother\r\nkind\r\n";
  const answers = { test: `${padding}errors=0\r\n> `, vbat: "vbat 3300 mV\r\nOK\r\n> " };
  const [desk, device] = [startDesk(), answering(answers)];
  const { call, save, client } = await agentAt(desk);
  await call("open", { port: device.path, prompt: "^> " });
  await call("send", { data: "vbat\r", until: "OK\n> " });
  await call("exec", { command: "test" });
  for (const temperature of ["21.5", "21.7"]) {
    answers.temp = `temp ${temperature} C, 2 sensors\r\n> `;
    await call("exec", { command: "temp" });
  }
  await save();
  await client.close();
  answers.temp = "temp -4.0 C, 2 sensors\r\n> ";
  expect(await desk.run("run", "t.toml")).toMatchObject({ code: 0 });
  for (const [command, good, bad] of [
    ["temp", "2 sensors", "1 sensors"],
    ["test", "errors=0", "errors=17"],
    ["vbat", "vbat 3300 mV", "vbat 0 mV"],
  ]) {
    answers[command] = answers[command].replace(good, bad);
    const { code, stdout } = await desk.run("run", "t.toml");
    expect([code, stdout]).toEqual([1, expect.stringMatching(`Expected the line ".*${good}", but got ".*${bad}"`)]);
  }
});

describe.skipIf(!requireRig("terminal"))("steps recorded on a program", () => {
  test("keep exit codes and resumed waits, hold no secret, and are there after an exit and a restart", async () => {
    const desk = startDesk();
    const first = await agentAt(desk);
    await first.call("spawn", { command: "bash --norc", env: { PS1: "$ ", STEPS_KEY: "key-6021" } });
    await first.call("exec", { command: "echo no; false", exit_code: true });
    await first.call("exec", { command: "echo waiting; read -r", until: "waiting\n" });
    await first.call("exec", { command: "hunter-two", secret: true });
    await first.call("exec", { command: '[ "$REPLY" = hunter-two ] && echo same' });
    await first.call("exec", { command: "sleep 0.3; echo late $REPLY", timeout_ms: 20 });
    await first.call("exec");
    await first.call("read", { until: "never", timeout_ms: 1 });
    await first.call("exec", { command: "exit 3" });
    await first.client.close();

    const { save, client } = await agentAt(desk);
    const { result, text, steps } = await save();
    await client.close();
    expect(result).toMatchObject({ left_out: 1, needs_env: ["STEPS_KEY", "BENCHWIRE_SECRET_1", "BENCHWIRE_SECRET_2"] });
    expect(steps).toMatchObject([
      { call: "spawn", env: { PS1: "$ ", STEPS_KEY: { env: "STEPS_KEY" } } },
      { expect: { exit_code: 1, lines: ["no"] } },
      { until: ["waiting\n"] },
      { command: { env: "BENCHWIRE_SECRET_1" } },
      { command: { env: "BENCHWIRE_SECRET_2" }, expect: { lines: ["same"] } },
      { command: "sleep 0.3; echo late $REPLY", expect: { lines: ["late *"] } },
      { command: "exit 3", expect: { stop: "exit", exit_code: 3 } },
    ]);
    expect(text).toContain("# Left out. It found nothing");

    const unset = await desk.run("run", "t.toml");
    expect(unset).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("STEPS_KEY is not set") });
    const secrets = { STEPS_KEY: "key-6021", BENCHWIRE_SECRET_1: "hunter-two" };
    for (const [name, value] of Object.entries({ ...secrets, BENCHWIRE_SECRET_2: "echo same; echo $STEPS_KEY" }))
      vi.stubEnv(name, value);
    onTestFinished(() => vi.unstubAllEnvs());
    const stored = storedText(desk);
    const { code, stdout } = await startDesk(desk).run("run", "t.toml", "--junit", "report.xml");
    expect(code, stdout).toBe(0);
    const report = readFileSync(join(desk.project, "report.xml"), "utf8");
    expect(report).toContain("late **********");
    expect(stored).toContain('"tool":"spawn"');
    expect(stored + text + stdout + report).not.toMatch(/hunter-two|key-6021/);
    expect(storedText(desk)).not.toContain("hunter-two");
  });
});

test.skipIf(!requireRig("modbus"))("Modbus steps expect the values and exceptions that were read", async () => {
  const [desk, meter] = [startDesk(), await startModbus("rtu")];
  onTestFinished(meter.stop);
  const { call, save } = await agentAt(desk);
  await call("open", { port: meter.path, baud: 19200 });
  const modbus = (args) => call("modbus", { unit: 1, function: 3, timeout_ms: 20_000, ...args });
  await modbus({ address: 99, count: 2 });
  await modbus({ address: 3, count: 2 });
  await save();
  expect(await desk.run("run", "t.toml")).toMatchObject({ code: 0 });
  await modbus({ function: 6, address: 3, values: 7 });
  const { code, stdout } = await desk.run("run", "t.toml");
  expect([code, stdout]).toEqual([1, expect.stringContaining("Expected values [1003,1004], but got [7,1004].")]);
});

describe("on a guarded port", () => {
  test("a refused line stays refused, and one that needs a person waits for one", async () => {
    const device = answering({ STATUS: "fine\n", "CAL 3": "calibrated\n", ERASE: "erased\n" });
    const desk = startDesk({ project: projectWith(guardToml(device.path)) });
    const status = opening(device.path) + asking("STATUS", "fine");
    write(desk, status + asking("ERASE", "erased"));
    expect(await desk.run("run", "t.toml")).toMatchObject({ code: 4, stdout: expect.stringContaining("FAIL 3") });

    write(desk, status + asking("CAL 3", "calibrated"));
    expect(await desk.run("run", "t.toml")).toMatchObject({ code: 4, stdout: expect.stringContaining("no terminal") });
    for (const [answer, code] of [
      ["n", 4],
      ["y", 0],
    ]) {
      const terminal = desk.terminal("run", "t.toml");
      await terminal.sees("43 41 4c 20 33 0a");
      await terminal.sees("Approve? [y/N]");
      terminal.type(`${answer}\r`);
      expect(await terminal.exited, terminal.text()).toBe(code);
    }
    expect(device.received().toString()).toBe(`${"STATUS\n".repeat(4)}CAL 3\n`);
  });

  test("no token, preview or refusal is recorded, and a replay beside the agent adds no steps", async () => {
    const device = answering({ "CAL 3": "calibrated\n" });
    const desk = startDesk({ project: projectWith(guardToml(device.path, 'approval = "token"')) });
    const { call, refused, save } = await agentAt(desk);
    await call("open", { port: device.path });
    await refused("send", { data: "ERASE\n" });
    const calibrate = { data: "CAL 3\n", until: "calibrated" };
    const { token } = await call("send", calibrate);
    await call("send", { ...calibrate, token });
    const { text, steps } = await save();
    expect(steps).toMatchObject([{ call: "open" }, { data: "CAL 3\n" }]);
    expect(text + storedText(desk)).not.toContain(token);
    expect(text).not.toContain("ERASE");

    expect(await desk.run("run", "t.toml")).toMatchObject({ code: 0 });
    expect(device.received().toString()).toBe("CAL 3\nCAL 3\n");
    expect((await call("status")).connections).toMatchObject([{ state: "open" }]);
    expect((await save({ file: "again.toml" })).text).toBe(text);

    // The answers from before the replay must not pass for new ones.
    write(desk, 'version = 1\n[[step]]\ncall = "read"\nfrom = "start"\nuntil = "calibrated"\ntimeout_ms = 1\n');
    expect(await desk.run("run", "t.toml", "--connection", "serial")).toMatchObject({ code: 1 });
  });
});

test("a call that is too large, or that ended in an error after writing, is a comment", async () => {
  const device = answering({ a: "fine\n" });
  const { call, raw, refused, save } = await agentAt(startDesk());
  await call("open", { port: device.path });
  expect(await refused("export", { file: "t.toml" })).toMatchObject({ code: "no_steps" });
  await call("send", { data: `${"x".repeat(70_000)}\n` });
  const cancel = new AbortController();
  const cancelled = raw("send", { data: "slow\n", until: "never" }, { signal: cancel.signal }).catch(() => {});
  await device.sees("slow\n");
  cancel.abort();
  await cancelled;
  await call("send", { data: "610a", encoding: "hex", until: "fine" });
  const { result, text } = await save();
  expect(result).toMatchObject({ steps: 2, left_out: 2 });
  expect(text).toMatch(/too large to record.*ended with the error cancelled.*# data = "slow\\n"/s);
});

describe.skipIf(!requireRig("python3"))("the report", () => {
  test("keeps device text as text, on the port that --port names", async () => {
    const markup = ']]></failure><script a="b">&amp;';
    const device = answering({ go: `${markup}\n\x00\x01\x1b[2J\xef\xbf\xbe\xff\nbad\x07\n` });
    const desk = startDesk();
    const framed = `${asking("go", "good")}title = "<a \\"b\\"\\n\\u0001>"\nfail_on = "bad"\n`;
    write(desk, opening(join(desk.project, "absent")) + framed);
    const { code, stdout } = await desk.run("run", "t.toml", "--port", device.path, "--junit", "out/report.xml");
    expect(code).toBe(1);
    expect(stdout).toContain(`1 open ${device.path}`);
    expect(stdout).not.toMatch(/[^\P{Cc}\n]/u);
    const [, step] = suiteIn(desk, "out/report.xml").children;
    expect(step).toMatchObject({ name: '2 <a "b"\n\\x01>', line: "5" });
    expect(step.children).toMatchObject([
      { tag: "failure", message: 'fail_on matched "bad".', text: expect.stringContaining(markup), children: [] },
      { tag: "system-out", text: expect.stringContaining("\\ufffe"), children: [] },
    ]);
  });

  test("has a crash that the last step caused", async () => {
    const panic = "Guru Meditation Error: Core  0 panic'ed (LoadProhibited). Exception was unhandled.\r\n";
    const device = answering({ go: `done\n${panic}\r\nBacktrace: 0x400d1234:0x3ffb0000\r\n\r\nRebooting...\r\n` });
    const desk = startDesk();
    write(desk, opening(device.path) + asking("go", "done"));
    const { code, stdout } = await desk.run("run", "t.toml", "--junit", "report.xml");
    expect([code, suiteIn(desk).failures]).toEqual([1, "1"]);
    expect(stdout).toMatch(/The device crashed.*LoadProhibited/s);
  });

  test("has a mistake in the file, which is found before anything is run", async () => {
    const desk = startDesk();
    write(
      desk,
      'version = 1\n[[step]]\ncall = "spawn"\ncommand = "touch ran"\n[[step]]\ncall = "read"\nuntill = "x"\n',
    );
    const { code, stderr } = await desk.run("run", "t.toml", "--junit", "report.xml");
    expect(code).toBe(2);
    expect(stderr).toContain('t.toml, line 7, step 2: read has no argument "untill". Did you mean "until"?');
    expect(suiteIn(desk)).toMatchObject({ tests: "1", errors: "1" });
    expect(existsSync(join(desk.project, "ran"))).toBe(false);
  });
});

test("a long replay on a running server prints no warning", async () => {
  const device = answering({ go: "done\n" });
  const desk = startDesk();
  await desk.client();
  write(desk, opening(device.path) + asking("go", "done").repeat(12));
  expect(await desk.run("run", "t.toml")).toMatchObject({ code: 0, stderr: "" });
});
