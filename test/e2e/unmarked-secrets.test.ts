import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "smol-toml";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { startServer } from "../support/client.ts";
import { startDesk } from "../support/command-line.ts";
import { startDevice } from "../support/device.ts";
import { startGuarded } from "../support/guarded.ts";
import { requireRig } from "../support/rigs.ts";
import { tempDir } from "../support/scratch.ts";

const SECRET = "Zq7Kx-Wv9J";
const MASKED = "*".repeat(SECRET.length);
const BASH = { command: "bash --norc", env: { PS1: "box$ ", HISTFILE: "/dev/null" } };

function expectNowhere({ home, project }, replies) {
  const stored = [home, project]
    .flatMap((folder) => readdirSync(folder, { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), "latin1"))
    .join("");
  expect(stored).toContain("***");
  for (const part of [SECRET.slice(0, 5), SECRET.slice(-5), '"Z","q"', Buffer.from(SECRET).toString("hex")])
    expect(stored + JSON.stringify(replies)).not.toContain(part);
}

/** An agent that keeps every reply. `replay` exports its steps and runs them with these variables. */
async function startAgent() {
  const desk = startDesk();
  const agent = await desk.client(["--capture-dir", desk.project]);
  const replies = [];
  const call = async (tool, args) => replies[replies.push(await agent.call(tool, args)) - 1];
  const replay = async (variables) => {
    await call("status");
    await call("export", { file: "all.jsonl" });
    const { path, needs_env } = await call("export", { file: "t.toml" });
    await agent.client.close();
    expect(needs_env).toEqual(Object.keys(variables));
    for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
    onTestFinished(() => vi.unstubAllEnvs());
    const { code, stdout, stderr } = await startDesk(desk).run("run", "t.toml");
    replies.push(stdout, stderr);
    expect(code, stdout + stderr).toBe(0);
    return parse(readFileSync(path, "utf8")).step;
  };
  return { ...desk, ...agent, call, replies, replay };
}

/** A console that echoes every key, also those of its password. */
function startLogin(password = SECRET) {
  const device = startDevice();
  device.onData((keys) => device.write(keys.toString("latin1").replaceAll("\r", "")));
  const answers = { su: "Password: ", [password]: "welcome, root\r\nroot> ", help: "Set a password: passwd\r\nroot> " };
  device.onLine((line) => device.write(`\r\n${answers[line] ?? "denied\r\n> "}`));
  return device;
}

const WELCOMED = { until: "root> " };

test.each([
  ["exec", [["exec", { command: SECRET, ...WELCOMED }]]],
  ["slow send", [["send", { data: `${SECRET}\r`, char_delay_ms: 1, ...WELCOMED }]]],
  ["keys", [["send", { keys: [...SECRET, "enter"], ...WELCOMED }]]],
  [
    "several calls",
    [
      ["send", { data: SECRET.slice(0, 5) }],
      ["send", { data: Buffer.from(SECRET.slice(5)).toString("hex"), encoding: "hex" }],
      ["send", { enter: true, ...WELCOMED }],
    ],
  ],
])("a password typed with %s is stored nowhere, and its steps replay", async (_, calls) => {
  const [agent, device] = [await startAgent(), startLogin()];
  await agent.call("open", { port: device.path });
  await agent.call("send", { data: "su\r", until: "Password: " });
  for (const [tool, args] of calls) expect((await agent.call(tool, args)).stop).not.toBe("timeout");
  await agent.call("send", { data: "help\r", ...WELCOMED });
  await agent.call("send", { data: "help\r", ...WELCOMED });
  const steps = await agent.replay({ BENCHWIRE_SECRET_1: SECRET });
  expect(steps.at(-1).data).toBe("help\r");
  expect(String(device.received())).toBe(`su\r${SECRET}\rhelp\rhelp\r`.repeat(2));
  expectNowhere(agent, agent.replies);
});

test("a password that is a common word is hidden where it is typed, and spoils no other output", async () => {
  const [agent, device] = [await startAgent(), startLogin("root")];
  await agent.call("open", { port: device.path });
  await agent.call("send", { data: "su\r", until: "Password: " });
  expect((await agent.call("send", { data: "root\r", ...WELCOMED })).text).toBe("****\nwelcome, root\nroot> ");
  await agent.replay({ BENCHWIRE_SECRET_1: "root" });
  expect(readFileSync(join(agent.project, "all.jsonl"), "utf8")).not.toContain('"root\\r"');
});

test("a guard's held lines and previews mask it", async () => {
  const bench = await startGuarded({ more: 'approval = "token"' });
  await bench.device.write("Password: ");
  await bench.call("read", { until: "Password: " });
  const held = await bench.call("send", { data: SECRET.slice(0, 5) });
  const status = await bench.call("status");
  const rest = { data: SECRET.slice(5), enter: true };
  const preview = await bench.call("send", rest);
  expect([held.held, preview.would_send]).toEqual(["*****", `${MASKED}\n`]);
  const sent = await bench.call("send", { ...rest, token: preview.token });
  expect(await bench.wire()).toBe(`${SECRET}\n`);
  await bench.call("close");
  expectNowhere(bench, [held, status, preview, sent]);
});

test("a build's log and result mask the credentials of its command", async () => {
  const project = tempDir();
  const build = ["sh", "-c", 'echo "error: $1 refused"; exit 1', "--password", SECRET];
  writeFileSync(join(project, "benchwire.toml"), `[firmware]\nbuild = ${JSON.stringify(build)}\n`);
  const server = await startServer({ project });
  const result = await server.call("build");
  expect(JSON.stringify(result)).toContain(`${MASKED} refused`);
  expectNowhere({ home: server.home, project: join(project, ".benchwire") }, result);
});

describe.skipIf(!requireRig("passwords"))("with real programs", () => {
  test("ssh-keygen, openssl and gpg get their passphrases", async () => {
    const [agent, cwd] = [await startAgent(), tempDir()];
    await agent.call("spawn", { ...BASH, cwd, env: { ...BASH.env, GNUPGHOME: cwd } });
    onTestFinished(() => execFileSync("gpgconf", ["--homedir", cwd, "--kill", "gpg-agent"]));
    const exec = (command, more) => agent.call("exec", { command, timeout_ms: 60_000, ...more });
    // Each has a passphrase of its own, so that one found earlier cannot mask the next.
    for (const [index, command] of [
      "ssh-keygen -q -t ed25519 -f key",
      "openssl enc -aes-256-cbc -pbkdf2 -in key.pub -out key.enc",
    ].entries()) {
      const passphrase = `${SECRET}${index}`;
      expect(await exec(`${command}\n${passphrase}`)).toMatchObject({ stop: "input", unsent_lines: 1 });
      expect((await exec(passphrase)).stop).toBe("input");
      expect(await exec(passphrase, { exit_code: true })).toMatchObject({ exit_code: 0 });
    }
    await exec("gpg --pinentry-mode loopback --no-symkey-cache -c key.pub", { until: "passphrase: " });
    await exec(`${SECRET}2`);
    await exec("GPG_TTY=$(tty) gpg -d key.pub.gpg", { until: "<Cancel>", format: "screen" });
    await agent.call("send", { data: `${SECRET}2`.slice(0, 5) });
    await agent.call("send", { data: `${SECRET}2`.slice(5), enter: true, until: "ssh-ed25519" });
    await agent.call("export", { file: "t.toml" });
    await agent.client.close();
    expect(execFileSync("ssh-keygen", ["-y", "-P", `${SECRET}0`, "-f", join(cwd, "key")]).toString()).toMatch(/^ssh-/);
    expectNowhere(agent, agent.replies);
  });

  test("credentials in spawn's command and in typed commands come from the environment on replay", async () => {
    const agent = await startAgent();
    const asks = `read -sp 'password: ' key </dev/tty 2>/dev/tty; echo got \\$key \\\${#key}`;
    const command = `TOKEN=${SECRET}a sh -c 'echo $TOKEN; exec bash --norc' --password ${SECRET}b -p 22`;
    await agent.call("spawn", { ...BASH, command, cols: 40 });
    const typed = await agent.call("exec", { command: `true 12345678901234; sshpass -p ${SECRET} bash -c "${asks}"` });
    expect(typed.text).toContain(`got ${MASKED} 10`);
    const [status] = (await agent.call("status")).connections;
    expect(status.command).toMatch(/^TOKEN=\*+ sh .* --password \*+ -p 22$/);
    agent.replies.push(await agent.refused("spawn", { command: `sshpass -p ${SECRET} ssh box | cat` }));
    const [BENCHWIRE_SECRET_1, BENCHWIRE_SECRET_2] = [`${SECRET}a`, `${SECRET}b`];
    const steps = await agent.replay({ BENCHWIRE_SECRET_1, BENCHWIRE_SECRET_2, BENCHWIRE_SECRET_3: SECRET });
    expect(steps[0].command.parts.slice(0, 2)).toEqual(["TOKEN=", { env: "BENCHWIRE_SECRET_1" }]);
    expect(steps[1].expect.lines).toEqual(["got * 10"]);
    expectNowhere(agent, agent.replies);
  });

  test("a dialect shows no credential of spawn's command", async () => {
    const server = await startServer({ args: ["--dialect", "expty"] });
    const spawned = await server.raw("spawn", { command: `sshpass -p ${SECRET} cat` });
    const replies = [spawned, await server.raw("list_sessions"), await server.raw("status")];
    expect(JSON.stringify(replies)).toContain(`sshpass -p ${MASKED} cat`);
    await server.client.close();
    expectNowhere(server, replies);
  });
});

test.skipIf(!requireRig("git")).each([undefined, "*.tmp"])(
  "logs stay out of git, and a user's files and .gitignore (%s) stay in",
  async (ignored) => {
    const project = tempDir();
    const git = (...args) => execFileSync("git", args, { cwd: project, encoding: "utf8" });
    git("init", "--quiet");
    mkdirSync(join(project, "logs"));
    writeFileSync(join(project, "logs/mine.log"), "");
    if (ignored) writeFileSync(join(project, "logs/.gitignore"), ignored);
    const { call } = await startServer({ project });
    for (const name of ["a", "b"]) await call("open", { port: startDevice().path, name });
    expect(readdirSync(join(project, "logs"))).toEqual([".gitignore", "a.log", "b.log", "mine.log"]);
    expect(git("status", "--porcelain", "-uall")).toBe(`${ignored ? "?? logs/.gitignore\n" : ""}?? logs/mine.log\n`);
    if (ignored) expect(readFileSync(join(project, "logs/.gitignore"), "utf8")).toBe(ignored);
  },
);
