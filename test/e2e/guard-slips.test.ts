import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { EXECUTABLE, isolatedEnvironment, startServer } from "../support/client.ts";
import { startDevice } from "../support/device.ts";
import { guardToml, projectWith, startGuarded } from "../support/guarded.ts";
import { SOON, statusOf, usbBench } from "../support/usb-bench.ts";

const UNO = { name: "ttyACM0", location: "1-1", vid: 0x2341, pid: 0x0043, serial: "85736323" };
const UNATTENDED = 'approval = "token"';

function doctor(project: string, env = {}): { status: number | null; stdout: string } {
  const options = { cwd: project, env: { ...isolatedEnvironment(), ...env }, encoding: "utf8" } as const;
  return spawnSync(process.execPath, [EXECUTABLE, "doctor"], options);
}

describe("a guard that matches nothing", () => {
  test("is named by open, by a dialect's open and by doctor", async () => {
    const device = startDevice();
    const project = projectWith(`[[guard]]\nport = "COM7"\n\n${guardToml(`${device.path}t`)}`);
    const miss = `port ${device.path}t, not ${device.path}`;
    const server = await startServer({ project });
    for (const again of [undefined, true]) {
      const { guarded, already_open, warnings } = await server.call("open", { port: device.path });
      expect([guarded, already_open, warnings]).toEqual([undefined, again, [expect.stringContaining(miss)]]);
    }
    await server.call("close");
    const dialect = await startServer({ project, args: ["--dialect", "serial-mcp"] });
    expect((await dialect.call("open", { port: device.path })).warnings).toEqual([expect.stringContaining(miss)]);

    const { status, stdout } = doctor(project);
    expect(status).toBe(1);
    expect(stdout).toMatch(new RegExp(`problem .* matches no port.*${miss}`));
    expect(stdout).toMatch(/note +Setpoint SP has max_step but no min_interval_ms/);
  });

  test("is told from one whose ids were copied from list_ports", async () => {
    const bench = usbBench();
    const { path } = bench.plug(UNO);
    const slip = await bench.startServer({ project: projectWith('[[guard]]\nvid = "2341"\npid = "0042"') });
    const [{ vid, pid, serial_number }] = (await slip.call("list_ports")).ports;
    expect((await slip.call("open")).warnings).toEqual([
      expect.stringMatching(/The nearest has pid 0042, not 0043\.$/),
    ]);
    await slip.call("close");

    const project = projectWith(`[[guard]]\nvid = ${vid}\npid = ${pid}\nserial_number = ${serial_number}`);
    const opened = await (await bench.startServer({ project })).call("open");
    expect([opened.guarded, opened.warnings]).toEqual([true, undefined]);
    expect(doctor(project, bench.sysfs.env)).toMatchObject({
      status: 0,
      stdout: expect.stringContaining(`matches ${path}`),
    });
  });
});

test("a relative path means the same in --allowlist, in a guard and in open", async () => {
  const project = projectWith(guardToml("./tty"));
  startDevice({ link: join(project, "tty") });
  const server = await startServer({ project, args: ["--allowlist", "./tty"] });
  expect(await server.call("open", { port: "./tty" })).toMatchObject({ guarded: true });
  expect((await server.refused("open", { port: "./tty2" })).code).toBe("port_not_allowed");
});

describe("a rate that starts bootloaders", () => {
  test("is refused for opening a guarded port, however it is asked for", async () => {
    const device = startDevice();
    const before = device.baud();
    const project = projectWith(guardToml(device.path, 'permit = ["control"]'));
    const profiles = join(project, "profiles.toml");
    writeFileSync(
      profiles,
      'schema_version = 2\n[[profile]]\nname = "slow"\n[profile.selector]\n[profile.defaults]\nbaud_rate = 1200\n',
    );
    const server = await startServer({ project, args: ["--profiles-path", profiles] });
    const dialect = await startServer({ project, args: ["--dialect", "serial-mcp"] });
    for (const args of [{ baud: 1200 }, { baud: 134 }, { profile: "slow" }])
      expect((await server.refused("open", { port: device.path, ...args })).message).toContain("starts the bootloader");
    expect(JSON.stringify(await dialect.raw("open", { port: device.path, baud_rate: 1200 }))).toContain("bootloader");
    expect(device.baud()).toBe(before);

    await server.call("open", { port: device.path });
    await server.call("control", { baud: 9600 });
    expect(await server.call("control", { baud: 1200 })).toMatchObject({ dry_run: true });
    expect(await server.call("open", { port: device.path, baud: 1200 })).toMatchObject({ dry_run: true });
    expect(device.baud()).toBe(9600);
  });

  test("is set once when approved, and not again by a reconnect", async () => {
    const bench = await startGuarded({ more: UNATTENDED });
    await bench.insist("control", { baud: 1200 });
    expect(bench.device.baud()).toBe(1200);
    bench.device.unplug();
    const back = startDevice({ link: bench.device.path });
    await expect.poll(statusOf(bench, "last_error"), SOON).toEqual([expect.stringContaining("starts the bootloader")]);
    expect(back.baud()).not.toBe(1200);
  });

  test("is left out of detect_baud", async () => {
    const bench = await startGuarded({ more: UNATTENDED });
    const noise = setInterval(() => bench.device.write(Buffer.alloc(64, 0x80)), 5);
    onTestFinished(() => clearInterval(noise));
    expect(await bench.insist("control", { detect_baud: true })).toMatchObject({ baud_detected: false });
    expect((await bench.events()).match(/"baud":(?:2400|1200)\b/g)).toEqual(['"baud":2400']);
  });

  test("is refused under --read-only on a board that is known to take it so", async () => {
    const bench = usbBench();
    bench.plug({ ...UNO, pid: 0x8036 });
    const server = await bench.startServer({ args: ["--read-only"] });
    expect((await server.refused("open", { baud: 1200 })).code).toBe("read_only");
  });

  test("is free where resets are permitted", async () => {
    const device = startDevice();
    const server = await startServer({ project: projectWith(guardToml(device.path, 'permit = ["reset"]')) });
    await server.call("open", { port: device.path, baud: 1200 });
    expect(device.baud()).toBe(1200);
  });
});

test("reads that could change something are dry runs or refused", async () => {
  const bench = await startGuarded({ more: "i2c_read = [0x38]" });
  const read = (address: number) => bench.call("i2c_read", { address, register: 0, timeout_ms: 0 });
  for (const address of [0x20, 0x3c, 0x70])
    expect(await read(address)).toMatchObject({ dry_run: true, warnings: [expect.stringContaining("i2c_read")] });
  expect(await bench.call("send", { data: "I2C_READ,27,ff,01\n" })).toMatchObject({ dry_run: true });
  expect(await bench.call("gpio", { pin: 4, mode: "IN" })).toMatchObject({ dry_run: true });
  for (const pin of [19, 27, 200])
    expect((await bench.refused("gpio", { pin, mode: "IN" })).code).toBe("pin_forbidden");
  for (const data of ["gpio 27 input\n", "GPIO,0x1b,IN\n"])
    expect((await bench.refused("send", { data })).code).toBe("pin_forbidden");
  await read(0x38);
  await read(0x76);
  expect(await bench.wire()).toBe("I2C_READ,38,00,01\nI2C_READ,76,00,01\n");
});

test("a first setpoint that max_step cannot check is a dry run, and no answer is not ok", async () => {
  const device = startDevice();
  const toml = guardToml(device.path, UNATTENDED).replace("initial = 22", "").replace("allow = [", "allow = ['^SP', ");
  const { call, refused } = await startServer({ project: projectWith(toml) });
  await call("open", { port: device.path });
  expect(await call("send", { data: "SP 19\n" })).toMatchObject({ dry_run: true });
  const first = { name: "SP", value: 30, timeout_ms: 0 };
  const { token, warnings } = await call("setpoint", first);
  expect(warnings).toEqual([expect.stringContaining("max_step")]);
  expect(await call("setpoint", { ...first, token })).toMatchObject({ ok: false, sent: "SP 30\n", stop: "timeout" });
  expect((await refused("send", { data: "SP 18\n" })).code).toBe("setpoint_out_of_range");
  await call("send", { data: "SP 28\n" });
  await device.sees("SP 28\n");
  expect(device.received().toString()).toBe("SP 30\nSP 28\n");
});
