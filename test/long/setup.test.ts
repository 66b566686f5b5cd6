import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { lstatSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { parse } from "smol-toml";
import { describe, expect, it, onTestFinished } from "vitest";
import { EXECUTABLE, isolatedEnvironment, startServer } from "../support/client.ts";
import { requireRig, startPtyPort } from "../support/rigs.ts";
import { tempDir } from "../support/scratch.ts";
import { FakeSysfs } from "../support/sysfs.ts";

/** A user with an empty home, project and temporary folder. */
function newUser(overrides = {}) {
  const [home, project, tmp] = [tempDir(), tempDir(), tempDir()];
  const env = { ...isolatedEnvironment(home), HOME: home, TMPDIR: tmp, XDG_RUNTIME_DIR: tmp, ...overrides };
  const path = (file) => join(project, file);
  return {
    home,
    project,
    env,
    path,
    run(...args) {
      const options = { cwd: project, env, encoding: "utf8" };
      const { status, stdout, stderr } = spawnSync(process.execPath, [EXECUTABLE, ...args], options);
      return { status, stdout, output: stdout + stderr };
    },
    read: (file) => readFileSync(path(file), "utf8"),
    write(file, content, options = {}) {
      mkdirSync(dirname(path(file)), { recursive: true });
      writeFileSync(path(file), content, options);
    },
    files: () => [home, project, tmp].flatMap((folder) => readdirSync(folder, { recursive: true })),
  };
}

describe("demo", () => {
  const equipped = requireRig("avr-gcc") && requireRig("panics");

  it.skipIf(!equipped)("rebuilds the example, finds the silent fault and leaves nothing", () => {
    const user = newUser();
    const { status, output } = user.run("demo");
    expect(status, output).toBe(0);
    expect(output).toMatch(/\| Hello from the new build[\s\S]*\| led is on[\s\S]*\| tick=2/);
    expect(output).toContain("with firmware rebuilt by avr-gcc");
    expect(output).toMatch(/the fault is in read_sensor at main\.c:\d+:\n.*REG\(0x6000f000\)/);
    expect(user.files()).toEqual([]);
  });

  it("flashes the shipped image without a compiler, and says so", () => {
    const { status, output } = newUser({ PATH: tempDir() }).run("demo");
    expect(status, output).toBe(0);
    expect(output).toMatch(/avr-gcc is not installed[\s\S]*\| tick=2[\s\S]*with the shipped image/);
    expect(output).toContain("It needs qemu-system-arm, arm-none-eabi-gcc, make.");
  });

  it.each([
    ["interrupted", (child) => child.kill("SIGINT")],
    ["its reader goes away", (child) => child.stdout.destroy()],
  ])("leaves nothing when %s", async (_, disturb) => {
    const user = newUser();
    const child = spawn(process.execPath, [EXECUTABLE, "demo"], { cwd: user.project, env: user.env });
    child.stdout.on("data", (text) => String(text).includes("> read") && disturb(child));
    expect(await once(child, "close")).toEqual([130, null]);
    expect(user.files()).toEqual([]);
  });

  it("removes what a compiler leaves in the temporary folder", () => {
    const bin = tempDir();
    for (const name of ["make", "avr-gcc"]) {
      writeFileSync(join(bin, name), '#!/bin/sh\n: > "$TMPDIR/cc1.s"\nexit 1\n', { mode: 0o755 });
    }
    const user = newUser({ PATH: bin });
    expect(user.run("demo").output).toContain("The build failed");
    expect(user.files()).toEqual([]);
  });
});

describe("init", () => {
  const desktop = process.platform === "darwin" ? "Library/Application Support" : "config";

  it.each([
    ["claude-code", ".mcp.json", "mcpServers"],
    ["claude-desktop", `~/${desktop}/Claude/claude_desktop_config.json`, "mcpServers"],
    ["cursor", ".cursor/mcp.json", "mcpServers"],
    ["vscode", ".vscode/mcp.json", "servers"],
    ["codex", ".codex/config.toml", "mcp_servers"],
    ["gemini", ".gemini/settings.json", "mcpServers"],
  ])("gives %s an entry that starts the server, with its flags, from any folder", async (name, file, servers) => {
    const user = newUser();
    expect(user.run("init", name, "--tools", "status,send", "--read-only", "--state-dir", "kept").status).toBe(0);
    const text = readFileSync(file.startsWith("~") ? file.replace("~", user.home) : user.path(file), "utf8");
    const { command, args } = (name === "codex" ? parse : JSON.parse)(text)[servers].benchwire;
    expect(args).toContain(user.path("kept"));
    const expanded = args.map((word) => word.replace(/\$\{workspaceFolder}/, user.project));
    const client = new Client({ name, version: "1" });
    await client.connect(
      new StdioClientTransport({ command, args: expanded, cwd: "/", env: { ...user.env, PATH: "" } }),
    );
    onTestFinished(() => client.close());
    expect((await client.listTools()).tools.map((tool) => tool.name)).toEqual(["status"]);
    expect(JSON.stringify(await client.callTool({ name: "status" }))).toContain(user.project);
  });

  it("keeps a file's BOM, comments, line ends, mode and link, and changes nothing the second time", () => {
    const user = newUser();
    const [head, tail] = [
      '\uFEFF// mine\r\n{\r\n\t"servers": {\r\n\t\t"other": {"url": "x"}, // keep',
      "\r\n\t},\r\n}",
    ];
    user.write("dotfiles/mcp.json", head + tail, { mode: 0o600 });
    mkdirSync(user.path(".vscode"));
    symlinkSync("../dotfiles/mcp.json", user.path(".vscode/mcp.json"));
    expect(user.run("init", "VS Code").status).toBe(0);
    const text = user.read("dotfiles/mcp.json");
    expect([text.slice(0, head.length), text.slice(-tail.length)]).toEqual([head, tail]);
    expect(text).toContain('\r\n\t\t"benchwire": {\r\n\t\t\t"type": "stdio",');
    expect(text).not.toMatch(/[^\r]\n/);
    expect(lstatSync(user.path(".vscode/mcp.json")).isSymbolicLink()).toBe(true);
    expect(statSync(user.path("dotfiles/mcp.json")).mode & 0o777).toBe(0o600);
    expect(user.run("init", "vscode").output).toContain("has Benchwire already");
    expect(user.read("dotfiles/mcp.json")).toBe(text);
  });

  it("records the shell's PATH and toolchains for Claude Desktop, and changes a recorded value only with --force", () => {
    const user = newUser({
      PATH: "/opt/homebrew/bin:.:/usr/bin:/opt/homebrew/bin",
      IDF_PATH: "/opt/idf",
      ESPPORT: "x",
    });
    const recorded = (...flags) => {
      expect(user.run("init", "claude-desktop", ...flags).status).toBe(0);
      const file = join(user.home, desktop, "Claude/claude_desktop_config.json");
      return JSON.parse(readFileSync(file, "utf8")).mcpServers.benchwire.env;
    };
    const first = recorded();
    expect(first).toMatchObject({ PATH: "/opt/homebrew/bin:/usr/bin", IDF_PATH: "/opt/idf" });
    expect(first).not.toHaveProperty("ESPPORT");
    Object.assign(user.env, { PATH: "/bin", IDF_PATH: undefined, PICO_SDK_PATH: "/opt/pico" });
    expect(recorded()).toEqual({ ...first, PICO_SDK_PATH: "/opt/pico" });
    expect(recorded("--force")).toEqual({ ...first, PICO_SDK_PATH: "/opt/pico", PATH: "/bin" });
  });

  it("adds the variables that an older Codex entry lacks, after the user's own", () => {
    const user = newUser();
    const entry = user.run("init", "codex", "--print").stdout;
    user.write(".codex/config.toml", entry.replace(/env_vars = .*/, 'env_vars = ["SSH_AUTH_SOCK", "IDF_PATH"]'));
    expect(user.run("init", "codex").status).toBe(0);
    const { env_vars } = parse(user.read(".codex/config.toml")).mcp_servers.benchwire;
    expect(env_vars.slice(0, 3)).toEqual(["SSH_AUTH_SOCK", "IDF_PATH", "IDF_TOOLS_PATH"]);
    expect(env_vars).toContain("ESP_IDF_VERSION");
    expect(user.run("init", "codex").output).toContain("has Benchwire already");
  });

  it("replaces an entry that differs only with --force, and keeps its other keys", () => {
    const user = newUser();
    const before =
      '[mcp_servers.benchwire]\ncommand = "/gone/node"\nargs = ["--read-only"]\nenv = { A = "1" } # mine\n';
    user.write(".codex/config.toml", before);
    expect(user.run("doctor")).toMatchObject({ status: 1, output: expect.stringContaining("names /gone/node") });
    expect(user.run("init", "codex")).toMatchObject({ status: 5, output: expect.stringContaining("--read-only") });
    expect(user.read(".codex/config.toml")).toBe(before);
    expect(user.run("init", "codex", "--force").status).toBe(0);
    const after = user.read(".codex/config.toml");
    expect(parse(after).mcp_servers.benchwire.args).toEqual([EXECUTABLE, "-C", user.project]);
    expect(after).toContain('\nenv = { A = "1" } # mine\n');
    expect(user.run("doctor")).toMatchObject({ status: 0, output: expect.stringContaining("Codex: set up") });
  });

  it.each([
    ['{\n"mcpServers": {\n', /\.mcp\.json: line 3/],
    [Buffer.from("\uFEFF{}", "utf16le"), /\.mcp\.json: .*utf-8/],
  ])("leaves a file that it cannot read as it is", (content, cause) => {
    const user = newUser();
    user.write(".mcp.json", content);
    expect(user.run("init", "claude-code")).toMatchObject({ status: 5, output: expect.stringMatching(cause) });
    expect(readFileSync(user.path(".mcp.json"))).toEqual(Buffer.from(content));
  });

  it("writes nothing for a mistake or for --print", () => {
    const user = newUser();
    expect(user.run("init", "emacs")).toMatchObject({ status: 2, output: expect.stringContaining("claude-code") });
    expect(user.run("init", "cursor", "--tools", "sned").output).toContain('Did you mean "send"');
    expect(JSON.parse(user.run("init", "cursor", "--print").stdout).mcpServers.benchwire.command).toBe(
      process.execPath,
    );
    expect(user.files()).toEqual([]);
  });

  it("adds permission rules only when asked, and leaves the user's own where they are", () => {
    const user = newUser();
    const before = '{ "permissions": { "allow": ["mcp__benchwire__exec"] }, "model": "m" }';
    user.write(".claude/settings.json", before);
    expect(user.run("init", "claude-code").output).toContain("--permissions");
    expect(user.read(".claude/settings.json")).toBe(before);
    expect(user.run("init", "claude-code", "--permissions").status).toBe(0);
    const { permissions, model } = JSON.parse(user.read(".claude/settings.json"));
    expect(model).toBe("m");
    expect(permissions.deny).toEqual(expect.arrayContaining(["Bash(*benchwire* approve*)", "Edit(/benchwire.toml)"]));
    const listOf = (tool) =>
      Object.keys(permissions).filter((list) => permissions[list].includes(`mcp__benchwire__${tool}`));
    expect(["exec", "read", "send", "i2c_write", "spawn"].flatMap(listOf)).toEqual([
      "allow",
      "allow",
      "ask",
      "ask",
      "ask",
    ]);
    expect(user.run("init", "claude-code", "--permissions").output).toContain("has the permission rules already");
  });

  it("offers the rules in a terminal", async () => {
    const server = await startServer();
    for (const answer of ["n", "y"]) {
      const { connection } = await server.call("spawn", {
        command: `'${process.execPath}' '${EXECUTABLE}' init claude-code`,
      });
      const { text } = await server.call("read", { connection, from: "start", until: ["[y/N]"], timeout_ms: 60_000 });
      expect(text).toContain("mcp__benchwire__flash");
      await server.call("send", { connection, data: answer, enter: true, until: ["approve the server"] });
      expect(readdirSync(server.project).includes(".claude")).toBe(answer === "y");
    }
  });
});

describe("doctor", () => {
  it("passes on a bare machine, and writes nothing", () => {
    const user = newUser({ PATH: tempDir() });
    const { status, output } = user.run("doctor");
    expect(status, output).toBe(0);
    expect(output).toMatch(/modules .* load[\s\S]*No serial port[\s\S]*not needed here[\s\S]*No problems found/);
    expect(user.files()).toEqual([]);
  });

  it("reports every problem in one run, each with its remedy", () => {
    const user = newUser({ PATH: tempDir() });
    user.write("benchwire.toml", "[firmware]\nbuidl = []\n");
    user.write("profiles.toml", "=");
    user.write(".cursor/mcp.json", "{");
    user.write(".mcp.json", '{ "mcpServers": { "benchwire": { "command": "benchwire" }, } }');
    const { status, output } = user.run("doctor", "--profiles-path", "profiles.toml");
    expect(status).toBe(1);
    expect(output).toMatch(
      /line 2: unknown key firmware.buidl[\s\S]*profiles.toml, line 1[\s\S]*Cursor: .* cannot be read/,
    );
    expect(output).toMatch(/Claude Code: [\s\S]* trailing commas[\s\S]*4 problems found/);
  });

  it("misses a toolchain only when the project needs it", () => {
    const user = newUser({ PATH: tempDir() });
    user.write("platformio.ini", "[env:uno]\n");
    expect(user.run("doctor").output).toMatch(/problem +platformio, which this project uses: not found\n +\S/);
    user.write("benchwire.toml", '[firmware]\nbuild = ["make"]\n');
    const { output } = user.run("doctor", "--state-dir", "platformio.ini/state");
    expect(output).toMatch(/problem +Journals cannot be kept[\s\S]*problem +make, .* not found[\s\S]*2 problems/);
  });

  it.skipIf(!requireRig("pty"))("names a board and its holder without opening the port", async () => {
    const port = await startPtyPort(["cat"]);
    onTestFinished(port.stop);
    const sysfs = new FakeSysfs();
    onTestFinished(() => sysfs.remove());
    const path = sysfs.plug({ name: "ttyACM0", target: port.path, vid: 0x2341, pid: 0x43, location: "1-1" });
    const user = newUser(sysfs.env);
    expect(user.run("doctor").output).toMatch(/ok +\S*ttyACM0: Arduino Uno/);
    await port.sync();
    expect(port.transitions.filter(({ dtr }) => dtr)).toEqual([]);
    const holder = await startServer();
    await holder.call("open", { port: path });
    await port.waitFor(({ dtr }) => dtr);
    expect(user.run("doctor").output).toMatch(new RegExp(`ttyACM0: .* in use by .*pid ${holder.pid}`));
  });
});
