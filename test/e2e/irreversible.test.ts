import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { irreversibleInLine } from "../../src/guard/irreversible/commands.ts";
import { startServer } from "../support/client.ts";
import { startDesk } from "../support/command-line.ts";
import { startDevice } from "../support/device.ts";
import { projectWith } from "../support/guarded.ts";
import { condaBin, requireRig } from "../support/rigs.ts";
import { tempDir } from "../support/scratch.ts";
import { folderWith, withFirmware } from "../support/stand-ins.ts";
import { USB_JTAG, usbBench } from "../support/usb-bench.ts";

const BURN = "fuse prog -y 0 6 2";
const PERMANENT = {
  dry_run: true,
  approval_id: expect.any(String),
  warnings: expect.arrayContaining([expect.stringContaining("never be undone")]),
};
const QUICK = { timeout_ms: 50, settle_ms: 0 };

/** A client whose user agrees to every question. `asked` has their texts. */
function agreeing(asked = []) {
  return {
    capabilities: { elicitation: {} },
    beforeConnect: (client) =>
      client.setRequestHandler("elicitation/create", ({ params }) => {
        asked.push(params.message);
        return { action: "accept", content: { approve: true } };
      }),
  };
}

/** Expects a dry run, and repeats the call with its token. */
async function approved({ call }, tool, args) {
  const preview = await call(tool, args);
  expect(preview).toMatchObject(PERMANENT);
  return call(tool, { ...args, token: preview.token });
}

/** What has reached the device. A marker is sent behind it, to know that nothing is on its way. */
async function wire({ call }, device) {
  await call("send", { data: "\x03END\n" });
  await device.sees("\x03END\n");
  return device.received().toString().replace("\x03END\n", "");
}

test("on a port with no guard, every way to type a fuse command is a dry run that a token alone does not pass", async () => {
  const [server, device] = [await startServer(), startDevice()];
  await server.call("open", { port: device.path });
  for (const [tool, args] of [
    ["exec", { command: `version\n${BURN}` }],
    ["exec", { command: "version", exit_code_command: BURN }],
    ["send", { data: BURN, enter: true }],
    ["send", { data: Buffer.from(`${BURN}\n`).toString("hex"), encoding: "hex" }],
    ["send", { keys: [...BURN, "enter"] }],
    ["send", { data: `version\n${BURN}\n`, char_delay_ms: 1 }],
    ["send", { data: BURN, framing: { type: "line" } }],
    ["send", { data: "version\n", repeat: `${BURN}\n` }],
    ["send", { repeat: "prog 0 6 2\nfuse " }],
    ["reset", { mode: "none", repeat: `${BURN}\n` }],
  ]) {
    const preview = await server.call(tool, args);
    expect(preview, JSON.stringify(args)).toMatchObject(PERMANENT);
    expect((await server.refused(tool, { ...args, token: preview.token })).code).toBe("approval_pending");
  }
  expect(await wire(server, device)).toBe("");
});

test("other bytes go out at once and unchanged, and only the ending of a split command waits, also after a reopen", async () => {
  const asked = [];
  const [server, device] = [await startServer(agreeing(asked)), startDevice()];
  await server.call("open", { port: device.path });
  const parts = ["fuse read 0 6\r", "fuse pr", "og 0 6 2"];
  for (const data of parts) {
    expect(await server.call("send", { data })).toMatchObject({ sent_bytes: data.length });
    await device.sees(data);
  }
  expect(await server.call("send", { enter: true })).toMatchObject(PERMANENT);
  await server.call("close");
  await server.call("open", { port: device.path });
  await approved(server, "send", { enter: true });
  expect(asked).toEqual([expect.stringMatching(/one-time fuses[\s\S]*"fuse prog 0 6 2"/)]);
  expect(await wire(server, device)).toBe(`${parts.join("")}\r`);
  expect(await server.call("send", { data: "fuse prog 0 6 2\r" })).toMatchObject(PERMANENT);
});

test("allow, a token-only guard and keep_alive do not stand in for the person", async () => {
  const device = startDevice();
  const guard = `port = "${device.path}"\napproval = "token"\nallow = ['.*']`;
  const server = await startServer({ project: projectWith(`[[guard]]\n${guard}`) });
  await server.call("open", { port: device.path });
  await server.call("send", { data: "fuse pr" });
  const preview = await server.call("send", { data: "og 0 6 2\n" });
  expect(preview).toMatchObject({ ...PERMANENT, would_send: "fuse prog 0 6 2\n" });
  expect((await server.refused("send", { data: "og 0 6 2\n", token: preview.token })).code).toBe("approval_pending");
  expect(await wire(server, device)).toBe("");
  writeFileSync(join(server.project, "benchwire.toml"), `[[guard]]\n${guard}\nkeep_alive = { line = "${BURN}" }`);
  expect((await server.refused("send", { data: "version\n" })).message).toMatch(/keep_alive.*one-time fuses/);
});

test("an approved line ending does not end another command", async () => {
  const [server, device] = [await startServer(agreeing()), startDevice()];
  await server.call("open", { port: device.path });
  await server.call("send", { data: BURN });
  const { token } = await server.call("send", { enter: true });
  await server.call("send", { data: "0000" });
  expect((await server.refused("send", { enter: true, token })).code).toBe("invalid_token");
  expect(await wire(server, device)).toBe(`${BURN}0000`);
});

test("a step waits for a person too", async () => {
  const [desk, device] = [startDesk(), startDevice()];
  const steps = `[[step]]\ncall = "open"\nport = "${device.path}"\n[[step]]\ncall = "exec"\ncommand = "${BURN}"\nuntil = ["done"]\n`;
  writeFileSync(join(desk.project, "burn.toml"), `version = 2\n${steps}`);
  expect(await desk.run("run", "burn.toml")).toMatchObject({ code: 4, stdout: expect.stringContaining("approv") });
  expect(device.received()).toHaveLength(0);
});

test("a dialect accepts the token that its schema does not list", async () => {
  const [server, device] = [await startServer({ args: ["--dialect", "minimal"], ...agreeing() }), startDevice()];
  expect(JSON.stringify(await server.client.listTools())).not.toContain('"token"');
  await server.raw("connect", { port: device.path });
  await approved(server, "send", { payload: `${BURN}\n` });
  await device.sees(`${BURN}\n`);
});

test("a person who types one confirms it in place", async () => {
  const [desk, device] = [startDesk(), startDevice()];
  await (await desk.client()).call("open", { port: device.path });
  const terminal = desk.terminal("attach");
  await terminal.sees("serial");
  terminal.type(BURN);
  await device.sees(BURN);
  terminal.type("\r");
  await terminal.sees("never be undone");
  expect(device.received().toString()).toBe(BURN);
  terminal.type("y");
  await device.sees(`${BURN}\r`);
});

describe.skipIf(!requireRig("esptool"))("real espefuse", () => {
  test("of its own lists, every burn command is recognised in both spellings, and no read command", () => {
    const script =
      "import espefuse, json; print(json.dumps([espefuse.SUPPORTED_BURN_COMMANDS, espefuse.SUPPORTED_READ_COMMANDS]))";
    const [burns, reads] = JSON.parse(execFileSync(condaBin("python"), ["-c", script], { encoding: "utf8" }));
    const recognised = (name) =>
      [name, name.replaceAll("-", "_")].every((each) => irreversibleInLine(`espefuse ${each}`).length > 0);
    expect(burns).toContain("burn-efuse");
    expect([...burns, ...reads].filter(recognised)).toEqual(burns);
  });

  test("a burn waits for a person in spawn and in a shell, and its virtual mode does not", async () => {
    const server = await startServer(agreeing());
    const espefuse = `${condaBin("espefuse")} --chip esp32c3`;
    const burn = "--do-not-confirm burn-efuse DIS_USB_JTAG 1";
    const command = `${espefuse} --port ${join(tempDir(), "absent")} ${burn}`;
    expect((await server.call("spawn", { command: `API_TOKEN=hunter22 ${command}` })).would_send).not.toContain(
      "hunter22",
    );
    expect((await server.call("status")).connections).toBeUndefined();
    const { connection } = await approved(server, "spawn", { command });
    expect((await server.call("read", { connection, until: "absent", timeout_ms: 60_000 })).stop).toBe("match");

    await server.call("spawn", { command: "sh", name: "shell" });
    expect(await server.call("exec", { connection: "shell", command })).toMatchObject(PERMANENT);
    const virtual = await server.call("exec", {
      connection: "shell",
      command: `${espefuse} --virt ${burn}`,
      until: "Successful",
      timeout_ms: 60_000,
    });
    expect(virtual.text).toContain("Successful");
  });
});

test("the project's build, flash, reset and power commands wait too, and one token covers a call that runs several", async () => {
  const project = folderWith({ espefuse: 'echo "$2" >> ran' });
  const burns = (name) => `"sh espefuse burn_efuse ${name}"`;
  const firmware = ["build", "flash", "reset"].map((key) => `${key} = ${burns(key)}`).join("\n");
  writeFileSync(join(project, "benchwire.toml"), `[firmware]\n${firmware}\n[power]\nserial = ${burns("power")}\n`);
  const ran = () =>
    existsSync(join(project, "ran")) ? readFileSync(join(project, "ran"), "utf8").trim().split("\n") : [];
  const server = await startServer({ project, ...agreeing() });
  await server.call("open", { port: startDevice().path });
  for (const tool of ["build", "flash", "reset"]) expect(await server.call(tool)).toMatchObject(PERMANENT);
  expect(ran()).toEqual([]);
  await approved(server, "reset", { mode: "power", timeout_ms: 50 });
  await approved(server, "reset", { timeout_ms: 50 });
  const afterBuild = await approved(server, "flash", QUICK);
  expect(afterBuild).toMatchObject(PERMANENT);
  expect(ran()).toEqual(["power", "reset", "build"]);
  expect(await server.call("flash", { ...QUICK, token: afterBuild.token })).toMatchObject({ stage: "boot" });
  expect(ran().slice(3, 5)).toEqual(["build", "flash"]);
});

test("the first flash of a build that burns eFuses waits for a person, once for each board and each new burn", async () => {
  const project = withFirmware({ flash: "sh -c 'echo {port} >> flashed'" });
  const configure = (...options) =>
    writeFileSync(join(project, "sdkconfig"), options.map((option) => `CONFIG_${option}=y\r\n`).join(""));
  const usb = usbBench();
  const known = usb.plug({ ...USB_JTAG, name: "ttyACM0", location: "1-1" });
  const first = await usb.startServer({ project, ...agreeing() });
  const onKnown = { port: known.path, ...QUICK };

  configure("SECURE_BOOT", "EFUSE_VIRTUAL");
  expect(await first.call("flash", onKnown)).toMatchObject({ stage: "boot" });
  configure("SECURE_BOOT");
  expect((await first.call("flash", onKnown)).warnings).toEqual([expect.stringContaining("secure boot")]);
  expect(readFileSync(join(project, "flashed"), "utf8").trim().split("\n")).toHaveLength(1);
  expect(await approved(first, "flash", onKnown)).toMatchObject({ stage: "boot" });
  await first.client.close();

  const server = await usb.startServer({ project, home: first.home, ...agreeing() });
  expect(await server.call("flash", onKnown)).toMatchObject({ stage: "boot" });
  configure("SECURE_BOOT", "SECURE_FLASH_ENC_ENABLED");
  expect((await server.call("flash", onKnown)).warnings).toEqual([expect.stringContaining("flash encryption")]);

  const onAnonymous = { port: startDevice().path, ...QUICK };
  const { connection } = await approved(server, "flash", onAnonymous);
  expect(await server.call("flash", onAnonymous)).toMatchObject({ stage: "boot" });
  await server.call("close", { connection });
  expect(await server.call("flash", onAnonymous)).toMatchObject(PERMANENT);
});
