import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { startAgent } from "../support/agents.ts";
import { startDesk } from "../support/command-line.ts";
import { startDevice } from "../support/device.ts";
import { guardToml, projectWith } from "../support/guarded.ts";
import { requireRig } from "../support/rigs.ts";
import { folderWith, heartbeatProject, idfStandIn } from "../support/stand-ins.ts";

const WRITE = { address: 0x76, data: [0xf4, 0x27], timeout_ms: 0 };
const LINE = "I2C_WRITE,76,f4,27\n";
const PNG_SIGNATURE = "89504e470d0a1a0a";

/** The line of JSON in a result's text. Codex puts a heading before it. */
const fieldsOf = ({ text }) => JSON.parse(/^\{.*/m.exec(text)[0]);

async function initialized(client, flags = [], options = {}) {
  const desk = startDesk(options);
  expect(await desk.run("init", client, ...flags)).toMatchObject({ code: 0 });
  return desk;
}

/** An agent that has asked for a guarded write, and holds its token. */
async function previewWrite(client, files = {}) {
  const device = startDevice();
  const desk = await initialized(client, [], { project: folderWith(files, projectWith(guardToml(device.path))) });
  const agent = await startAgent(client, desk);
  await agent.call("open", { port: device.path });
  const preview = fieldsOf(await agent.call("i2c_write", WRITE));
  expect(preview).toMatchObject({ dry_run: true, would_send: LINE });
  return { device, desk, agent, confirm: () => agent.call("i2c_write", { ...WRITE, token: preview.token }) };
}

for (const client of ["codex", "claude-code"]) {
  describe.skipIf(!requireRig(client))(client, () => {
    test("starts from init's entry, and shows the model plain text, a job, an error's hint and a chart", async () => {
      const device = startDevice();
      const agent = await startAgent(client, await initialized(client));
      expect(agent.tools()).toEqual(expect.arrayContaining(["open", "flash", "debug", "telemetry"]));
      await agent.call("open", { port: device.path });

      const { job } = fieldsOf(await agent.call("read", { until: "end\n", timeout_ms: 100_000, wait_ms: 0 }));
      const printed = '{"rpm":1200}\n{"rpm":1300}\n{"rpm":1250}\nend\n';
      await device.write(printed);
      const read = await agent.call("job", { job });
      expect(read.text).toContain(`}\n${printed.trimEnd()}`);
      expect(fieldsOf(read)).toMatchObject({ stop: "match", next: printed.length });

      const chart = await agent.call("telemetry", { plot: true });
      expect(chart.text).toContain("1300");
      expect(chart.images.map((png) => png.toString("hex", 0, 8))).toEqual([PNG_SIGNATURE]);

      const refusal = await agent.call("read", { connection: "other" });
      expect(refusal.text).toMatch(/^unknown_connection: .*"other"\.\nThere are: /m);
      await agent.finish();
    });

    test("shows the model a dialect's bare string, through the shared bench", async () => {
      const device = startDevice();
      device.onLine(() => device.write('say "pong"\n'));
      const agent = await startAgent(client, await initialized(client, ["--dialect", "minimal", "--shared"]));
      await agent.call("connect", { port: device.path });
      await agent.call("send", { payload: "ping\n" });
      // `recv` waits only a second.
      let received = "";
      while (!received.includes("pong")) received += (await agent.call("recv", { max_bytes: 11 })).text;
      expect(received).toContain('say "pong"');
      await agent.finish();
    });

    test("approves nothing by itself, and goes on after `benchwire approve`", async () => {
      const { device, desk, agent, confirm } = await previewWrite(client);
      expect((await confirm()).text).toMatch(/^approval_pending: .*\n.*`benchwire approve`/m);
      expect(device.received().toString()).toBe("");
      const terminal = desk.terminal("approve");
      await terminal.sees("[y/N]");
      terminal.type("y\r");
      expect(await terminal.exited).toBe(0);
      expect(fieldsOf(await confirm())).toMatchObject({ sent: LINE });
      await device.sees(LINE);
      await agent.finish();
    });
  });
}

describe.skipIf(!requireRig("codex"))("codex", () => {
  test("exec runs only the tools that change nothing, unless the entry approves the others", async () => {
    const agent = await startAgent("codex", await initialized("codex"), { allowed: false });
    expect((await agent.call("open", { port: startDevice().path })).text).toContain("cancelled");
    expect(fieldsOf(await agent.call("status"))).toHaveProperty("project");
    await agent.finish();
  });

  test.skipIf(!requireRig("esptool") || !requireRig("cross-compilers"))("passes on an activated ESP-IDF", async () => {
    const idf = idfStandIn("activated");
    const project = heartbeatProject();
    const desk = await initialized("codex", [], { project, home: idf.env.HOME });
    const standIn = Object.keys(idf.env).filter((name) => /^(PYTHON|STAND_IN)/.test(name));
    const config = join(project, ".codex/config.toml");
    writeFileSync(config, readFileSync(config, "utf8").replace("env_vars = [", `$& "${standIn.join('", "')}",`));
    const agent = await startAgent("codex", desk, { env: { ...idf.env, ESP_IDF_VERSION: "5.5" } });
    expect(fieldsOf(await agent.call("build", { target: "esp32c3", compile: false, wait_ms: 100_000 })).ok).toBe(true);
    expect(idf.calls().map(([program]) => program)).toEqual(["idf.py"]);
    await agent.finish();
  });
});

describe.skipIf(!requireRig("claude-code"))("claude-code", () => {
  test("takes an approval from its form", async () => {
    const hookSpecificOutput = { hookEventName: "Elicitation", action: "accept", content: { approve: true } };
    const command = `echo '${JSON.stringify({ hookSpecificOutput })}'`;
    const settings = JSON.stringify({ hooks: { Elicitation: [{ hooks: [{ type: "command", command }] }] } });
    const { device, agent, confirm } = await previewWrite("claude-code", { ".claude/settings.json": settings });
    expect(fieldsOf(await confirm())).toMatchObject({ sent: LINE });
    await device.sees(LINE);
    await agent.finish();
  });

  test("follows init's permission rules: it looks unasked, and does not write", async () => {
    const desk = await initialized("claude-code", ["--permissions"]);
    const agent = await startAgent("claude-code", desk, { allowed: false });
    expect(fieldsOf(await agent.call("status"))).toHaveProperty("project");
    expect((await agent.call("send", { data: "x" })).text).toMatch(/permission.*mcp__benchwire__send/);
    await agent.finish();
  });
});
