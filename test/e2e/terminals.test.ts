import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { startServer } from "../support/client.ts";
import { requireRig, startSshd } from "../support/rigs.ts";

const BASH = { command: "bash --norc --noprofile", env: { PS1: "me@bench:\\w$ ", HISTFILE: "/dev/null" } };

async function spawned(program) {
  const server = await startServer();
  await server.call("spawn", program);
  return { ...server, exec: (command, more = {}) => server.call("exec", { command, ...more }) };
}

/** What a command printed: the lines between its echo and the prompt. */
const printed = ({ text }) => text.split("\n").slice(1, -1);

async function overSsh() {
  const sshd = await startSshd();
  onTestFinished(sshd.stop);
  return spawned({
    command: `ssh -t -F ${sshd.config} rig "PS1='me@remote:\\w$ ' HISTFILE=/dev/null bash --norc --noprofile"`,
  });
}

describe.skipIf(!requireRig("terminal") || !requireRig("ssh")).each([
  ["bash", () => spawned(BASH)],
  ["ssh", overSsh],
])("%s", (_, start) => {
  test("runs commands, follows cd and reports exit codes", async () => {
    const { exec, call } = await start();
    const first = await exec("echo one; echo two");
    expect(first.stop).toBe("prompt");
    expect(printed(first)).toEqual(["one", "two"]);
    expect(await exec("cd /usr/share")).toMatchObject({
      stop: "prompt",
      prompt: expect.stringMatching(/:\/usr\/share\$ $/),
    });
    expect(printed(await exec("printf '%s\\n' a"))).toEqual(["a"]);
    expect(await exec("(exit 7)", { exit_code: true })).toMatchObject({ stop: "prompt", exit_code: 7 });
    expect(await exec("echo 12", { exit_code: true })).toMatchObject({
      exit_code: 0,
      text: expect.not.stringContaining("$?"),
    });
    expect((await call("read")).text).toBe("");
    expect(await exec("printf unended")).toMatchObject({ stop: "prompt", text: expect.stringMatching(/\nunendedme@/) });
  });

  test("takes several lines, and asks for the rest of an unfinished command", async () => {
    const { exec } = await start();
    const loop = await exec("for i in 1 2; do\necho n$i\ndone\n");
    expect(loop).toMatchObject({ stop: "prompt", text: expect.stringContaining("> done\nn1\nn2\n") });
    expect(await exec("cat <<END")).toMatchObject({ stop: "input", prompt: "> " });
    expect((await exec("body\nEND")).text).toContain("END\nbody\n");
  });

  test("takes a tab as text, not as a request for completion", async () => {
    const { exec } = await start();
    const result = await exec("printf 'ec\tx' | od -An -tx1", { exit_code: true });
    expect([result.stop, result.exit_code, printed(result).slice(-1)]).toEqual(["prompt", 0, [" 65 63 09 78"]]);
    expect((await exec("cat <<END | od -An -tx1\n\tx\nEND")).text).toContain("\n 09 78 0a\n");
  });

  test("stops at a question, and keeps its prompt for after the answer", async () => {
    const { exec } = await start();
    const asked = await exec('read -p "Erase all? [y/N] " a; echo "got $a"\necho never');
    expect(asked).toMatchObject({ stop: "input", prompt: "Erase all? [y/N] ", unsent_lines: 1 });
    const answered = await exec("y");
    expect([answered.stop, printed(answered)]).toEqual(["prompt", ["got y"]]);
    expect((await exec("read -s -p 'Password: ' a; read -s -p 'Password: ' b; echo $a$b")).stop).toBe("input");
    expect((await exec("x")).stop).toBe("input");
    expect(await exec("z")).toMatchObject({ stop: "prompt", text: expect.stringContaining("xz\n") });
  });

  test("stops at a pager, which a key leaves", async () => {
    const { exec, call } = await start();
    expect((await exec("seq 500 | less")).stop).toBe("input");
    const paged = await call("send", { keys: ["space"], until: "\n78\n", format: "screen" });
    expect(paged.text.split("\n").slice(0, 2)).toEqual(["40", "41"]);
    await call("send", { data: "q" });
    expect((await call("exec")).stop).toBe("prompt");
    expect(printed(await exec("echo back"))).toEqual(["back"]);
  });

  test("recovers the prompt with Ctrl-C", async () => {
    const { exec, call } = await start();
    await exec("true");
    const interrupted = await exec("sleep 99", { timeout_ms: 500, interrupt: true });
    expect(interrupted).toMatchObject({ stop: "timeout", interrupted: true, prompt_recovered: true });
    // The program itself prints the marker: bash can lose a Ctrl-C that comes while it starts one.
    expect((await exec("echo go | cat - /dev/tty", { until: "go\n" })).stop).toBe("match");
    const resumed = call("exec");
    await call("send", { keys: "ctrl-c" });
    expect((await resumed).stop).toBe("prompt");
  });

  test("reports an exit with all the output before it", async () => {
    const { exec, call, refused } = await start();
    const result = await exec("seq 3000; exit 4", { max_bytes: 100_000 });
    expect(result).toMatchObject({ stop: "exit", exit_code: 4, events: [{ type: "exit", exit_code: 4 }] });
    expect(result.text).toContain(Array.from({ length: 3000 }, (_, n) => `${n + 1}\n`).join(""));
    expect((await call("status")).connections).toMatchObject([{ state: "exited", exit_code: 4 }]);
    expect((await refused("exec", { command: "ls" })).code).toBe("exited");
  });
});

describe.skipIf(!requireRig("terminal"))("terminal programs", () => {
  test("a command or its output may hold the prompt, and nothing matches in the echo", async () => {
    const { exec } = await spawned({ ...BASH, env: { ...BASH.env, PS1: "sh> " } });
    const result = await exec("echo 'sh> '; echo 'sh> not yet'; sleep 0.7; echo end");
    expect(printed(result)).toEqual(["sh> ", "sh> not yet", "end"]);
    const matched = await exec("sleep 0.1; echo ready", { until: "ready", fail_on: "sleep" });
    expect(matched).toMatchObject({ stop: "match", text: "sleep 0.1; echo ready\nready" });
  });

  test.each([29, 30, 31, 70, 95, 500])("the echo of %i characters reads whole on a narrow terminal", async (length) => {
    const { exec } = await spawned({ ...BASH, cols: 40, env: { ...BASH.env, PS1: "sh> " } });
    const word = Array.from({ length }, (_, n) => "abcdefghijklmnopqrstuvwxyz0123456789"[n % 36]).join("");
    const result = await exec(`true ${word}; echo ok`, { fail_on: word.slice(-8) });
    expect([result.stop, result.text]).toEqual(["prompt", `true ${word}; echo ok\nok\nsh> `]);
  });

  test.each(["\\W % ", "➜  \\W git:(main) "])("the prompt %j is followed through cd", async (PS1) => {
    const { exec } = await spawned({ ...BASH, env: { ...BASH.env, PS1 } });
    for (const command of ["cd /usr", "true", "cd share"]) expect((await exec(command)).stop).toBe("prompt");
  });

  test("two exec calls at once each get their own output", async () => {
    const { exec } = await spawned(BASH);
    const [slow, quick] = await Promise.all([exec("sleep 0.3; echo slow"), exec("echo quick")]);
    expect([printed(slow), printed(quick), quick.skipped]).toEqual([["slow"], ["quick"], undefined]);
  });

  test("python3: blocks, questions, Ctrl-C and exit", async () => {
    const { exec } = await spawned({ command: "python3 -q" });
    expect(await exec("6 * 7")).toMatchObject({ stop: "prompt", text: "6 * 7\n42\n>>> " });
    expect((await exec("def twice(n):\n    return 2 * n\n")).stop).toBe("prompt");
    expect(await exec("for n in (1, 2):")).toMatchObject({ stop: "input", prompt: "... " });
    expect((await exec("    print(twice(n))\n")).text).toContain("2\n4\n>>> ");
    expect(await exec("input('Name: ').upper()")).toMatchObject({ stop: "input", prompt: "Name: " });
    expect(printed(await exec("ada"))).toEqual(["'ADA'"]);
    const interrupted = await exec("import time; time.sleep(99)", { timeout_ms: 300, interrupt: true });
    expect(interrupted).toMatchObject({ prompt_recovered: true, text: expect.stringContaining("KeyboardInterrupt") });
    expect(await exec("raise SystemExit(5)")).toMatchObject({ stop: "exit", exit_code: 5 });
  });

  test("another program's prompt is a request for input, and the shell's is remembered", async () => {
    const { exec } = await spawned(BASH);
    expect(await exec("python3 -q")).toMatchObject({ stop: "input", prompt: ">>> " });
    expect(await exec("1 + 1")).toMatchObject({ stop: "prompt", prompt: ">>> " });
    expect(await exec("exit()")).toMatchObject({ stop: "prompt", prompt: expect.stringMatching(/^me@bench/) });
  });

  test("gdb: commands, a definition, a question and its pager", async () => {
    const { exec } = await spawned({ command: "gdb -q -nx", rows: 20 });
    expect(await exec("print 6 * 7", { timeout_ms: 30_000 })).toMatchObject({
      stop: "prompt",
      text: "print 6 * 7\n$1 = 42\n(gdb) ",
    });
    expect((await exec("define hello\nprint 5\nend")).stop).toBe("prompt");
    expect(printed(await exec("hello"))).toEqual(["$2 = 5"]);
    expect(await exec("define hello")).toMatchObject({ stop: "input", prompt: expect.stringContaining("(y or n)") });
    expect((await exec("n")).stop).toBe("prompt");
    expect(await exec("help all")).toMatchObject({ stop: "input", prompt: expect.stringContaining("--Type <RET>") });
    expect((await exec("q")).stop).toBe("prompt");
    expect(await exec("quit 2")).toMatchObject({ stop: "exit", exit_code: 2 });
  });

  test("vi's screen reads as a person sees it, also after keys and a resize", async () => {
    const server = await startServer();
    writeFileSync(join(server.project, "a.txt"), "alpha\nbeta\ngamma\n");
    await server.call("spawn", { command: "vi -n -u NONE -N -i NONE a.txt", rows: 6, cols: 40 });
    const opened = await server.call("read", { until: "gamma", format: "screen" });
    expect(opened.text.split("\n").slice(0, 5)).toEqual(["alpha", "beta", "gamma", "~", "~"]);
    await server.call("control", { rows: 8 });
    const edited = await server.call("send", {
      keys: ["down", "d", "d", "A", "!", "esc"],
      until: "!",
      format: "screen",
    });
    expect(edited.text.split("\n").slice(0, 7)).toEqual(["alpha", "gamma!", "~", "~", "~", "~", "~"]);
    expect(edited.cursor.row).toBe(2);
  });

  test("top's screen holds one header however often it redraws", async () => {
    const { call } = await spawned({ command: "top -d 0.1", rows: 12 });
    await call("read", { until: "COMMAND" });
    const { text } = await call("read", { until: "load average", format: "screen" });
    expect(text).toMatch(/^top - .*load average.*\nTasks:/);
    expect(text.match(/PID +USER/g)).toHaveLength(1);
  });

  test("a program that queries its terminal gets the answers", async () => {
    const script = String.raw`stty -echo; printf 'a\r\nbcd\033[6n'; read -d R p; printf '\033[c'; read -d c d; echo; echo "at=${"$"}{p#??} is=${"$"}{d#??}."`;
    const server = await startServer();
    writeFileSync(join(server.project, "ask.sh"), script);
    await server.call("spawn", { command: "bash ask.sh" });
    expect((await server.call("read", { until: "." })).text).toContain("at=2;4 is=?1;2.");
  });

  test("a line that the terminal driver would cut is refused, and a line editor takes it whole", async () => {
    const { call, refused } = await spawned({ command: "cat", name: "cat" });
    const long = "x".repeat(6000);
    expect(await refused("send", { data: long, enter: true })).toMatchObject({
      code: "limit_exceeded",
      message: expect.stringContaining("4095"),
    });
    await call("spawn", BASH);
    const counted = await call("exec", { connection: "bash", command: `printf ${long} | wc -c` });
    expect(counted.text).toContain("\n6000\n");
  });
});

test("every line of a program precedes its exit, 100 times", async () => {
  const { call } = await startServer();
  const expected = Array.from({ length: 20_000 }, (_, n) => `${n + 1}\n`).join("");
  for (let run = 0; run < 100; run++) {
    await call("spawn", { command: "seq 20000", name: "seq" });
    const result = await call("read", { timeout_ms: 30_000, max_bytes: 200_000 });
    expect([result.stop, result.exit_code, result.text === expected]).toEqual(["exit", 0, true]);
  }
});

test("a program that has exited stays readable", async () => {
  const { call } = await spawned({ command: "sh -c 'echo nope >&2; exit 3'" });
  await expect.poll(async () => (await call("status")).connections[0].state).toBe("exited");
  expect(await call("read")).toMatchObject({ stop: "exit", text: "nope\n", exit_code: 3 });
});
