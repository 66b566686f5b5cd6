import { mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { startDesk } from "../support/command-line.ts";
import { startDevice } from "../support/device.ts";
import { coinTosses, TOO_SLOW } from "../support/hostile-regex.ts";
import { requireRig } from "../support/rigs.ts";

const containing = (text) => expect.stringContaining(text);

test("with no server, what needs none runs and starts none, and the rest says what is missing", async () => {
  const desk = startDesk();
  const [crc, ports, send, typo, attach] = await Promise.all([
    desk.run("checksum", "123456789", "--algorithm", "crc32", "--json"),
    desk.run("list_ports"),
    desk.run("send", "hello", "--json"),
    desk.run("open", "--baud", "fast"),
    desk.run("attach"),
  ]);
  expect([crc.code, JSON.parse(crc.stdout).value]).toEqual([0, 0xcbf43926]);
  expect(ports).toMatchObject({ code: 0, stdout: containing("count: 0\n") });
  expect([send.code, JSON.parse(send.stdout).error.code]).toEqual([5, "no_server"]);
  expect(typo).toMatchObject({ code: 2, stdout: "", stderr: containing("baud must be a whole number") });
  expect(attach).toMatchObject({ code: 2, stderr: containing("a person's terminal") });
  expect(desk.listings()).toEqual([]);
});

test("a hint names a page of the manual by a file that a person can open", async () => {
  const desk = startDesk();
  const build = await desk.run("build");
  writeFileSync(join(desk.project, "benchwire.toml"), "[firmware]\nbaud = true\n");
  writeFileSync(
    join(desk.project, "steps.toml"),
    'version = 2\n[[step]]\ncall = "open"\nport = "sim://uno"\n[[step]]\ncall = "read"\nuntil = "uno> "\n',
  );
  const [doctor, replay] = await Promise.all([desk.run("doctor"), desk.run("run", "steps.toml")]);
  expect(build.stderr).toContain(`(see ${resolve("docs/guides/flash.md")})`);
  for (const { stdout, stderr } of [doctor, replay])
    expect(stdout + stderr).toContain(`${resolve("docs/reference/configuration.md")}#firmware`);
});

test("a shell session: open starts the bench, commands share a cursor, and exit codes tell outcomes apart", async () => {
  const [desk, device] = [startDesk(), startDevice()];
  device.onLine((line) => device.write(`${line === "ping" ? "pong" : "ERROR"}\r\n`));
  expect(await desk.run("open", device.path, "--name", "board")).toMatchObject({
    code: 0,
    stdout: containing("connection: board\n"),
    stderr: containing("Started the shared bench"),
  });
  expect(await desk.run("send", "--enter", "ping", "--until", "pong\n")).toEqual({
    code: 0,
    stdout: "pong\n",
    stderr: "",
  });
  expect(await desk.run("send", "pang", "--enter", "--until", "pong", "--fail-on", "ERROR\n")).toEqual({
    code: 1,
    stdout: "ERROR\n",
    stderr: "stop: fail\n",
  });
  expect(await desk.run("read", "--until", "ERROR", "--timeout_ms", "50")).toMatchObject({ code: 3, stdout: "" });
  expect((await desk.run("send", "no", "--read-only")).code).toBe(4);

  const follower = desk.start("log", "-f", "--level", "error");
  await follower.stdout.sees("ERROR\n");
  await device.write("I (1) fine\r\n\x1b[31mE (2) bad\x1b[0m\r\nE (3) cut");
  await follower.stdout.sees("bad\n");
  await desk.run("close");
  expect((await follower.done).stdout).toMatch(/E \(2\) bad\nE \(3\) cut\n$/);
  await desk.run("stop");
  expect(await desk.run("log", "board", "--grep", "po.g")).toMatchObject({ code: 0, stdout: "pong\n" });
});

test("log --follow merges connections, shows a line begun earlier once, and notes an unplug", async () => {
  const [desk, one, two] = [startDesk(), startDevice(), startDevice()];
  const agent = await desk.client();
  for (const [name, device] of Object.entries({ one, two })) {
    await agent.call("open", { port: device.path, name });
    await device.write(`${name}\r\nbeg`);
    await agent.call("read", { connection: name, until: "beg" });
  }
  const { stdout } = desk.start("log", "--follow", "--connections", "one,two");
  await stdout.sees("two\n");
  await one.write("un\r\n");
  await stdout.sees("begun\n");
  two.unplug();
  await stdout.sees("unplugged --\n");
  expect(stdout.text()).toBe("[one] one\n[two] two\n[one] begun\n-- two is unplugged --\n");
});

test("log --follow stops at a regex that is too slow, and the output stays readable", async () => {
  const [desk, device] = [startDesk(), startDevice()];
  const agent = await desk.client();
  await agent.call("open", { port: device.path });
  await device.write("ready\n");
  const follower = desk.start("log", "--follow", "--grep", `${TOO_SLOW}|ready`);
  await follower.stdout.sees("ready\n");
  await device.write(Buffer.concat([coinTosses(60_000, 15_000), Buffer.from("the end\n")]));
  await agent.call("read", { until: "the end" });
  expect((await agent.call("log", { grep: "^[ab]+$", lines: 0 })).matches).toBe(4);
  await agent.call("close");
  expect(await follower.done).toMatchObject({ stdout: "ready\n", stderr: containing("smaller counted repeats") });
});

test("a build shows a bar in a terminal, prints diagnostics as a compiler does, and Ctrl-C ends it", async () => {
  const desk = startDesk();
  const script =
    "echo '[1/2] Building main.c'; until [ -e go ]; do sleep 0.05; done; echo 'main.c:3:1: error: oh' >&2; exit 1";
  mkdirSync(join(desk.project, "app"));
  writeFileSync(join(desk.project, "app", "benchwire.toml"), `[firmware]\nbuild = ["sh", "-c", "${script}"]\n`);
  const [interrupted, finished] = [1, 2].map(() => desk.terminal("build", "--project", "app"));
  for (const terminal of [interrupted, finished]) await terminal.sees("[############------------] 50% ");
  interrupted.type("\x03");
  expect(await interrupted.exited).toBe(130);
  writeFileSync(join(desk.project, "app", "go"), "");
  await finished.sees("main.c:3:1: error: oh");
  expect(await finished.exited).toBe(1);
});

describe.skipIf(!requireRig("terminal"))("attach", () => {
  test("reaches the stdio server that has the connection, and lends a program the person's window", async () => {
    const desk = startDesk();
    const [agent, other] = await Promise.all([desk.client(), desk.client()]);
    const bash = { command: "bash --norc --noprofile", env: { PS1: "sh$ " } };
    await Promise.all([agent.call("spawn", { ...bash, name: "sh" }), other.call("spawn", { ...bash, name: "far" })]);
    await agent.call("exec", { command: "echo earlier-$((1+1))" });
    const [watcher, person] = [
      desk.terminal("attach", "sh", "--read-only"),
      desk.terminal("attach", "sh", "--escape", "ctrl-t"),
    ];
    const unclear = desk.run("status");
    await Promise.all([watcher.sees("earlier-2"), person.sees("earlier-2")]);
    expect(await unclear).toMatchObject({ code: 2, stderr: containing(`(pid ${other.pid}) with far`) });

    watcher.type("echo intruder\r");
    // The second part is what a terminal says when it is asked where its cursor is.
    person.type("stty \x1b[12;40Rsize\r");
    await person.sees("30 100");
    person.resize(90, 20);
    person.type("until [ $(tput lines) = 20 ]; do :; done; stty size\r");
    await watcher.sees("20 90");
    person.type("\x14");
    expect(await person.exited).toBe(0);
    watcher.type("\x03");
    expect(await watcher.exited).toBe(0);
    expect((await agent.call("exec", { command: "stty size" })).text).toContain("40 120");
    expect((await agent.call("log", { grep: "intruder" })).matches).toBe(0);

    await agent.call("send", { data: "seq 500 | less\r", until: "39\n" });
    const late = desk.terminal("attach", "sh", "--no-resize");
    await late.sees("\x1b[?1049h");
    await late.sees("\x1b[39;1H39");
    late.type("q");
    await late.sees("sh$ ");
    late.type("exit 7\r");
    await late.sees("sh exited with code 7");
  });

  test("gives a program its own size back when people leave in the order they came", async () => {
    const desk = startDesk();
    const agent = await desk.client();
    await agent.call("spawn", { command: "bash --norc --noprofile", env: { PS1: "sh$ " } });
    const people = [];
    for (const _ of [1, 2]) {
      people.push(desk.terminal("attach"));
      await people.at(-1).sees("sh$ ");
    }
    for (const person of people) {
      person.type("\x1d");
      await person.exited;
    }
    await expect.poll(async () => (await agent.call("exec", { command: "stty size" })).text).toContain("40 120");
  });
});

test("approve shows the exact bytes to a person, and only their yes lets them through", async () => {
  const [desk, device] = [startDesk(), startDevice()];
  writeFileSync(join(desk.project, "benchwire.toml"), `[[guard]]\nport = "${device.path}"\ndeny = ['^ERASE']\n`);
  const agent = await desk.client();
  await agent.call("open", { port: device.path });
  const [good, bad] = ["GOOD", "BAD"].map((data) => ({ data, enter: true }));
  for (const args of [good, bad]) args.token = (await agent.call("send", args)).token;
  expect(await agent.refused("send", good)).toMatchObject({ code: "approval_pending" });
  expect(await desk.run("approve")).toMatchObject({ code: 4, stderr: containing("needs a terminal") });

  const person = desk.terminal("approve");
  await person.sees(device.path);
  await person.sees('"GOOD\\n"');
  await person.sees("[y/N]");
  expect(person.text()).toContain("47 4f 4f 44 0a");
  person.type("y\r");
  await person.sees('"BAD\\n"');
  await person.sees("[y/N]");
  person.type("\r");
  expect(await person.exited).toBe(0);
  await agent.refused("send", bad);
  await agent.call("send", good);

  const attached = desk.terminal("attach");
  await attached.sees("Attached");
  attached.type("ERASE\r");
  await attached.sees("Not sent");
  for (const [line, answer] of [
    ["NOPE", "n"],
    ["MINE", "y"],
  ]) {
    attached.type(line);
    await attached.sees(line);
    attached.type("\r");
    await attached.sees("Send it? [y/N]");
    attached.type(answer);
    await attached.sees(answer === "y" ? "yes" : "no");
  }
  await device.sees("MINE\n");
  expect(device.received().toString()).toBe("GOOD\nMINE\n");
  expect(await desk.run("send", "FOO", "--enter")).toMatchObject({ code: 4, stdout: containing("token: ") });
});
