import { execFileSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { startServer } from "../support/client.ts";
import { startDesk } from "../support/command-line.ts";
import { bugsCommand, bugsToml, lineOf, STM32 } from "../support/debug.ts";
import { BOOT, BOOT_WAIT, helpersOf, onAddress, onProbe, onQemu, PATIENT } from "../support/debug-bench.ts";
import { projectWith } from "../support/guarded.ts";
import { buildDemo, demoCommand, startProbeRig } from "../support/probe.ts";
import { requireRig } from "../support/rigs.ts";
import { tempDir } from "../support/scratch.ts";

const functionsOf = ({ backtrace }) => backtrace.map((frame) => frame.function);

describe.runIf(requireRig("qemu") && requireRig("probe"))("debug", () => {
  test.each([
    ["qemu://", onQemu],
    ["OpenOCD", onProbe],
    ["a running gdb server", onAddress],
  ])("every argument works on %s", async (_name, start) => {
    const { call, debug, press, events, expectRunning, whileRunning } = await start();
    const hit = await debug({
      reset: true,
      break: ["scale"],
      condition: "raw == 2",
      print: ["raw", "config", "nothing"],
      threads: true,
    });
    expect(hit).toMatchObject({
      state: "running",
      stop: "break",
      backtrace: [
        { function: "scale", line: lineOf("int scaled ="), args: { raw: "2" }, source: "int scaled = raw * gain;" },
        { function: "heartbeat" },
        { function: "main", locals: { count: "0" } },
      ],
      values: {
        raw: "2",
        config: '{name = "fan", limit = 80}',
        nothing: 'error: No symbol "nothing" in current context.',
      },
      threads: [{ current: true, backtrace: [{ function: "scale" }, {}, {}] }],
      text: expect.stringContaining("bugs boot\nbeat\nbeat\n"),
    });
    expect(hit.warning).not.toContain("ELF");

    expect(await debug({ break: [`cm-bugs.c:${lineOf("int value =")}`], step: "into" })).toMatchObject({
      state: "halted",
      stop: "step",
      halted: true,
      backtrace: [{ function: "scale" }, {}, {}],
    });
    expect(await call("read", { timeout_ms: 0 })).toMatchObject({
      halted: true,
      hint: expect.stringContaining("hold"),
    });
    expect((await call("status")).connections[0].halted).toBe(true);
    expect((await debug({ step: "over" })).backtrace[0].line).toBe(lineOf("return scaled"));
    expect(functionsOf(await debug({ step: "out" }))).toEqual(["heartbeat", "main"]);
    const changed = await debug({
      set: ["gain = -1000"],
      print: ["gain"],
      commands: ["x/2xh table", "print scale(1)"],
    });
    expect(changed).toMatchObject({
      state: "running",
      values: { gain: "-1000" },
      output: expect.stringMatching(/0x0001\s+0x0002\n\$\d+ = -998$/),
    });
    expect(changed.halted).toBeUndefined();
    expect((await call("read", { until: ["negative"], ...PATIENT })).stop).toBe("match");
    expect(await events()).toMatch(/hold.*debug_write.*gain = -1000.*debug_write.*resume.*negative/s);

    // Start-up code writes the variable too, which is not what was asked.
    const { reply } = await whileRunning({ reset: true, watch: ["config.limit"] });
    await expectRunning();
    await call("send", { data: "o" });
    const overwritten = await reply;
    expect(overwritten).toMatchObject({ stop: "watch", changed: { expression: "config.limit", old: "80", new: "0" } });
    expect(overwritten.changed.written_at).toMatch(new RegExp(`cm-bugs.c:${lineOf("one too far")}$`));
    expect(functionsOf(overwritten)).toEqual(["set_name", "main"]);

    expect(await debug({ break: ["wait_ready"], set: ["gain = 5"], print: ["gain"], timeout_ms: 50 })).toMatchObject({
      state: "running",
      stop: "timeout",
      values: { gain: "1" },
    });
    await press("h", "hang");
    const hang = await debug({ break: [`cm-bugs.c:${lineOf("while (!ready)")}`] });
    expect(hang.backtrace).toMatchObject([{ function: "wait_ready", args: { device: "7" } }, { function: "main" }]);
    expect(JSON.stringify(hang).length).toBeLessThan(2000);
    await debug({ set: ["ready = 1"] });
    await expectRunning();
  });

  test("replies are bounded, and say what they leave out or cannot know", async () => {
    const { call, debug, press } = await onQemu();
    const big = await debug({ print: ["*(int (*)[262144]) 0x08000000", "table", "*(char (*)[2000]) main"] });
    expect(JSON.stringify(big).length).toBeLessThan(3500);
    expect(Object.values(big.values)[0]).toMatch(/^{536879104, .*first 32 elements, of 1048576 bytes/);

    const after = async (key: string, said: string, args = {}) => {
      await call("reset", { until: ["beat"], ...PATIENT });
      await press(key, said);
      const seen = await debug(args);
      expect(JSON.stringify(seen).length).toBeLessThan(2000);
      return seen;
    };
    const deep = await after("e", "deep", { break: ["SysTick_Handler"] });
    expect(deep.backtrace.at(-1)).toMatchObject({ function: "descend", repeats: expect.any(Number) });
    expect(deep.warning).toContain("more than 64 calls deep");
    expect((await after("c", "smash", { break: ["SysTick_Handler"] })).warning).toMatch(/corrupt/);
    const lost = await after("f", "forget", { break: ["SysTick_Handler"] });
    expect(lost.backtrace[2]).toMatchObject({ function: "forget", args: { lost: "<optimized out>" } });
    expect(lost.warning).toContain("-O0");
    await call("reset", { until: ["beat"], ...PATIENT });
    await call("send", { data: "p" });
    await expect.poll(async () => functionsOf(await debug())).toContain("task");
    const onTask = await debug({ break: ["SysTick_Handler"] });
    expect(functionsOf(onTask)).toEqual(["SysTick_Handler", "<signal handler called>"]);
    expect(onTask.warning).toContain("process stack");
  });

  test("a caller's text stays data, and only set and commands write", async () => {
    const project = projectWith(bugsToml());
    const marker = join(project, "ran");
    for (const script of [".gdbinit", "app.elf-gdb.gdb"])
      writeFileSync(join(project, script), `shell touch ${marker}\n`);
    const { call, debug, refused, expectRunning } = await onQemu("", [], { project, env: { HOME: project } });
    const print = [
      "gain = 2",
      "gain++",
      "BUMP",
      "scale(1)",
      "$r0 = 1",
      '$_shell("true")',
      `gain"\nshell touch ${marker}`,
      "gain == 1",
      "'='",
    ];
    const { values } = await debug({ print });
    expect(Object.values(values).map((value) => value.startsWith("error"))).toEqual([
      ...Array(7).fill(true),
      false,
      false,
    ]);
    for (const args of [
      { break: [`main\nshell touch ${marker}`] },
      { break: ["*(gain = 2)"] },
      { break: ["main"], condition: "gain = 2" },
      { watch: ["gain++"] },
      { watch: ["$r0"] },
      { condition: "gain" },
      { set: ["gain"] },
      { set: ["gain = scale(1)"] },
      { commands: ["define x"] },
      { commands: ["detach"] },
    ])
      expect((await refused("debug", args)).code, JSON.stringify(args)).toBe("invalid_argument");
    for (const args of [
      { break: [`x"; shell touch ${marker}`] },
      { break: ["nothing"] },
      { break: ["cm-bugs.c:9999"] },
      { watch: ["nothing"] },
      { set: ["nothing = 1"] },
    ])
      expect((await refused("debug", args)).code, JSON.stringify(args)).toMatch(/unknown_symbol|invalid_argument/);
    expect((await refused("debug", { break: ["nothing"] })).code).toBe("unknown_symbol");
    expect((await debug({ break: ["scale"], condition: "BUMP" })).warning).toContain("condition");
    expect((await debug({ print: ["gain"] })).values.gain).toBe("1");
    const inRegister = await debug({ break: ["scale"], print: ["raw", "NEXT_RAW", "+raw"] });
    expect(inRegister.values).toMatchObject({
      NEXT_RAW: expect.stringMatching(/^error/),
      "+raw": inRegister.values.raw,
    });
    expect(existsSync(marker)).toBe(false);
    await expectRunning();

    await call("send", { data: "ZZ9QQ7", secret: true });
    await expect.poll(async () => (await debug({ print: ["typed[5]"] })).values["typed[5]"]).toContain("'7'");
    expect((await debug({ print: ["typed"] })).values.typed).not.toContain("ZZ9QQ7");
  });

  test("errors and silent waits tell of a hold, and a step that never ends times out", async () => {
    const { call, debug, press, refused } = await onQemu();
    await press("h", "hang");
    await debug({ hold: true });
    const holds = expect.stringContaining("debug holds the core");
    expect((await call("send", { data: "x", until: ["beat"], timeout_ms: 50 })).hint).toEqual(holds);
    expect((await refused("read", { until: ["("], match: "regex" })).hint).toEqual(holds);
    expect((await refused("debug", { condition: "gain" })).hint).toEqual(holds);
    expect((await refused("debug", { break: ["nothing"], hold: true })).hint).toContain("no longer holds");
    expect((await refused("debug", { break: ["nothing"] })).hint).not.toContain("holds");

    await expect
      .poll(async () => functionsOf(await debug({ hold: true, step: "over", timeout_ms: 50 }))[0])
      .toBe("wait_ready");
    // QEMU drops only some interrupts.
    for (let round = 0; round < 10; round++)
      expect(await debug({ step: "over", timeout_ms: 30 })).toMatchObject({ state: "halted", stop: "timeout" });
  });

  test("on QEMU, set reaches a device, and breakpoints outlast a reboot", async () => {
    const { call, debug, expectRunning, whileRunning } = await onQemu();
    const written = await debug({ set: ["*(int *) 0x40013804 = '!'", "*(int *) 0xe000e014 = 5"] });
    expect(written.text).toContain("!");
    expect(written.warning).toContain("0xe000e014 did not change");
    const { reply } = await whileRunning({ break: ["main"] });
    await call("send", { data: "r" });
    expect(await reply).toMatchObject({
      stop: "break",
      backtrace: [{ function: "main" }],
      events: [{ type: "reboot" }],
    });
    expect(await debug({ commands: ["call wait_ready(1)", "info line"], timeout_ms: 0 })).toMatchObject({
      stop: "timeout",
      warning: expect.stringContaining("were not run"),
    });
    expect((await debug({ commands: ["continue"], timeout_ms: 0 })).stop).toBe("timeout");
    const stepped = await debug({ commands: ["tbreak scale", "continue", "finish"] });
    expect(stepped).toMatchObject({ state: "running", stop: "step", backtrace: [{ function: "heartbeat" }, {}] });
    await expectRunning();

    const locking = await whileRunning({ break: ["task"] });
    await call("send", { data: "l" });
    expect(await locking.reply).toMatchObject({ state: "faulted", stop: "crash", crash: { kind: "lockup" } });
    const restarted = await debug({ reset: true });
    expect([functionsOf(restarted), restarted.warning ?? ""]).toEqual([
      ["Reset_Handler"],
      expect.not.stringContaining("stack"),
    ]);
    await expectRunning();
  });

  test.each([
    ["qemu://", onQemu],
    ["OpenOCD", onProbe],
  ])("%s runs on after a cancel and a dead gdb, and reset works at any moment", async (_name, start) => {
    const { call, debug, press, killChild, expectRunning, whileRunning } = await start();
    const cancel = new AbortController();
    await whileRunning({ break: ["wait_ready"] }, { signal: cancel.signal });
    cancel.abort();
    const { reply } = await whileRunning({ break: ["set_name"], watch: ["config.limit"] });
    killChild("gdb");
    expect((await reply).error.code).toBe("gdb_failed");
    await call("send", { data: "o" });
    await expectRunning();

    await debug({ hold: true });
    killChild("gdb");
    await expectRunning();
    expect((await call("status")).connections[0].halted).toBeUndefined();

    const waiting = await whileRunning({ break: ["wait_ready"] });
    expect((await call("reset", BOOT_WAIT)).text).toBe("bugs boot\nbeat");
    expect((await waiting.reply).error.code).toBe("interrupted");
    await press("h", "hang");
    await debug({ set: ["ready = 1"], hold: true });
    const flashed = await call("flash", BOOT);
    expect(flashed).toMatchObject({ ok: true, text: "bugs boot\nbeat" });
    expect(flashed.halted).toBeUndefined();
  });

  test("through OpenOCD: too many breakpoints, another ELF, the process stack, and a dead probe", async () => {
    const { call, debug, refused, project, rig, expectRunning, whileRunning } = await onProbe();
    const places = ["scale", "heartbeat", "wait_ready", "set_name", "descend", "smash", "task"];
    expect((await refused("debug", { break: places })).code).toBe("too_many_breakpoints");
    const watch = ["gain", "ready", "config.limit", "typed[0]", "typed[4]"];
    expect((await refused("debug", { watch })).code).toBe("too_many_breakpoints");
    await expectRunning();

    expect((await debug({ print: ["*(int *) 0x60000000"] })).values["*(int *) 0x60000000"]).toContain("Cannot access");
    const { reply } = await whileRunning({ break: ["wait_ready"] });
    await expectRunning();
    await rig.unplug();
    expect((await reply).error.code).toMatch(/disconnected|probe/);
    await rig.plug();
    await debug({ hold: true });
    await rig.unplug();
    expect((await refused("debug", { print: ["gain"] })).code).toMatch(/disconnected|probe/);
    await rig.plug();
    await call("send", { data: "p" });
    const onTask = await debug({ break: ["SysTick_Handler"], condition: "$lr & 4" });
    expect(functionsOf(onTask).slice(0, 3)).toEqual(["SysTick_Handler", "<signal handler called>", "task"]);

    const [compiler, ...args] = bugsCommand(join(project, "app.elf"), "-UBANNER", '-DBANNER="bugs boo!"');
    execFileSync(compiler, args);
    expect((await debug()).warning).toContain("The chip does not run this ELF");
  });

  test("RTT goes on through a debug call, and a hold shows on each console", async () => {
    const project = tempDir();
    const rig = await startProbeRig(buildDemo(join(project, "app.elf")));
    onTestFinished(rig.stop);
    writeFileSync(
      join(project, "benchwire.toml"),
      `[firmware]\nbuild = ${JSON.stringify(demoCommand("app.elf"))}\nelf = "app.elf"\n[probe]\n${rig.toml}`,
    );
    const { call } = await startServer({ project });
    await call("open", { port: "rtt://" });
    await call("read", { until: ["beat"], ...PATIENT });
    const held = await call("debug", {
      reset: true,
      break: ["heartbeat"],
      condition: "beats == 1",
      hold: true,
      ...PATIENT,
    });
    expect(held.text).toContain("demo boot\nbeat 1\n");
    expect((await call("open", { port: rig.uart })).halted).toBe(true);
    await call("close", { connection: "serial" });
    expect((await call("read", { until: ["beat 3"], ...PATIENT })).text).toContain("beat 2\nbeat 3");
  });

  test("a missing gdb, an ELF without debug information and a board without a probe get their cause", async () => {
    const { call, debug, refused, project, expectRunning } = await onQemu("", ["-g0"]);
    expect(await debug({ break: ["scale"] })).toMatchObject({
      stop: "break",
      warning: expect.stringContaining("no debug information"),
    });
    expect((await refused("debug", { break: ["cm-bugs.c:22"] })).code).toBe("no_debug_info");
    writeFileSync(join(project, "benchwire.toml"), bugsToml('[probe]\ngdb = "no-such-gdb"\n'));
    expect(await refused("debug")).toMatchObject({
      code: "toolchain_missing",
      message: expect.stringContaining("no-such-gdb"),
    });
    await expectRunning();
    await call("open", { port: "sim://uno", name: "uno" });
    expect((await refused("debug", { connection: "uno" })).hint).toContain("qemu://MACHINE");
  });

  test("guards cover it, and what can never be undone needs a person", async () => {
    const guard = (permit: string): string =>
      `[[guard]]\nport = "${STM32}"\napproval = "token"\npermit = [${permit}]\n`;
    const { call, debug, refused, events, project } = await onQemu();
    expect(await debug({ commands: ["shell echo from the host"] })).toMatchObject({ output: "from the host" });
    for (const args of [{ commands: ["monitor stm32f1x lock 0"] }, { set: ["*(int *) 0x1ffff800 = 0"] }]) {
      const { dry_run, token, warnings } = await debug(args);
      expect([dry_run, warnings[0]]).toEqual([true, expect.stringContaining("never be undone")]);
      expect((await refused("debug", { ...args, token })).code).toMatch(/^approval_/);
    }

    writeFileSync(join(project, "benchwire.toml"), bugsToml(guard('"debug"')));
    expect((await debug({ commands: ["info registers sp"] })).output).toMatch(/^sp/);
    expect((await debug({ reset: true })).dry_run).toBe(true);
    for (const command of [
      "shell true",
      "!true",
      "pipe p 1 | cat",
      "python 1",
      "dump memory x 0 1",
      "frame apply 1 shell true",
      "set logging enabled on",
      "monitor migrate x",
      'p $_shell("true")',
    ])
      expect((await refused("debug", { commands: [command] })).code, command).toBe("denied");

    writeFileSync(join(project, "benchwire.toml"), bugsToml(guard("")));
    const before = await events();
    const { dry_run, token } = await debug({ set: ["gain = 4"] });
    expect(dry_run).toBe(true);
    expect((await events()).split("halt ").length).toBe(before.split("halt ").length);
    expect((await refused("debug", { set: ["gain = 5"], token })).code).toBe("invalid_token");
    const again = await debug({ set: ["gain = 4"], print: ["gain"] });
    expect((await call("debug", { set: ["gain = 4"], print: ["gain"], token: again.token })).values.gain).toBe("4");
  });

  test("a hold outlasts a command, but not an agent that leaves, and --read-only halts nothing", async () => {
    const desk = startDesk({ project: projectWith(bugsToml()) });
    const owner = helpersOf(await desk.client(["--shared"]));
    await owner.call("flash", { port: STM32, ...BOOT });
    const held = await desk.run("debug", "--break", "scale", "--print", "gain", "--hold");
    expect(held).toMatchObject({ code: 0, stdout: expect.stringContaining("function: scale") });
    expect((await owner.call("status")).connections[0].halted).toBe(true);
    expect((await desk.run("debug")).code).toBe(0);
    expect((await desk.run("debug", "--break", "task", "--timeout-ms", "10")).code).toBe(3);
    expect((await desk.run("debug", "--read-only")).code).toBe(4);

    const visitor = await desk.client(["--shared"]);
    await visitor.call("debug", { hold: true });
    await visitor.client.close();
    await owner.expectRunning();
  });
});
