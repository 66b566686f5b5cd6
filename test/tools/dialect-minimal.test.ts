import { describe, expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { startDesk } from "../support/command-line.ts";
import { startDevice } from "../support/device.ts";
import { guardToml, projectWith } from "../support/guarded.ts";
import { FTDI, usbBench } from "../support/usb-bench.ts";

const DIALECT = ["--dialect", "minimal"];
const WRITE = { address: 0x76, data: [0xf4, 0x27] };
const LINE = "I2C_WRITE,76,f4,27\n";

const saying = (server) => ({ ...server, say: async (name, args) => (await server.raw(name, args)).content[0].text });

async function connected({ device = startDevice(), guard = undefined, args = [], ...options } = {}) {
  const project = guard === undefined ? undefined : projectWith(guardToml(device.path, guard));
  const server = saying(await startServer({ project, args: [...DIALECT, ...args], ...options }));
  await server.call("connect", { port: device.path });
  /** All that was sent, known to be complete by an allowed line behind it. */
  const wire = async () => {
    await server.call("send", { payload: "\x03MARK 1\n" });
    await device.sees("MARK 1\n");
    return device.received().toString().replace("\x03MARK 1\n", "");
  };
  return { ...server, device, wire };
}

describe("minimal", () => {
  test("lists devices, and holds one connection at a time", async () => {
    const usb = usbBench();
    const { say, call, refused, client } = saying(await usb.startServer({ args: DIALECT }));
    const names = (await client.listTools()).tools.map(({ name }) => name);
    expect(names).toEqual(["list_devices", "connect", "send", "recv", "disconnect", "i2c_write"]);
    expect(await call("list_devices")).toEqual({ result: [] });
    expect(await say("disconnect")).toBe("disconnected");
    expect(await say("send", { payload: "x" })).toMatch(/^error: not connected/);
    expect(await say("recv")).toMatch(/^error: not connected/);

    const first = usb.plug({ ...FTDI, name: "ttyUSB0", location: "1-1", serial: "A50285BI" });
    expect(JSON.parse(await say("list_devices"))).toEqual([
      { port: first.path, description: "FT232R USB UART", hwid: "USB VID:PID=0403:6001 SER=A50285BI LOCATION=1-1" },
    ]);
    await call("connect", { port: first.path });
    expect(first.baud()).toBe(115200);
    expect((await refused("connect", { port: `${first.path}-absent` })).code).toBe("port_not_found");
    expect(await say("send", { payload: "a\\n b" })).toBe("sent 5 bytes");
    expect((await refused("send", { payload: "24 °C" })).code).toBe("invalid_argument");
    expect((await refused("send", { payload: "x".repeat(2 ** 20 + 1) })).code).toBe("limit_exceeded");
    await first.write("all");
    expect(await say("recv", { max_bytes: 2 ** 21 })).toBe("all");

    const second = startDevice();
    await call("connect", { port: second.path, baudrate: 9600 });
    expect(second.baud()).toBe(9600);
    await call("send", { payload: "two" });
    await Promise.all([second.sees("two"), first.sees("b")]);
    expect(first.received().toString()).toBe("a\\n b");
    await call("disconnect");
    const other = await usb.startServer();
    for (const { path } of [first, second]) expect((await other.call("open", { port: path })).state).toBe("open");
  });

  test("recv takes bytes once, replaces junk, and keeps a character whole", async () => {
    const { say, device } = await connected();
    await device.write(`\xff\xfeok\r\n\x1b[0m${"x".repeat(245)}\xc2\xb0C\xc3`);
    expect(await say("recv")).toBe(`\ufffd\ufffdok\r\n\x1b[0m${"x".repeat(245)}`);
    expect(await say("recv", { max_bytes: 3 })).toBe("°C");
    const began = performance.now();
    expect(await say("recv")).toBe("\ufffd");
    expect(performance.now() - began).toBeGreaterThan(990);
    const both = [say("recv", { max_bytes: 2 }), say("recv", { max_bytes: 2 })];
    await device.write("abcd");
    expect(await Promise.all(both)).toEqual(["ab", "cd"]);
  });

  test("an I2C write is refused, previewed, and then sent once", async () => {
    const { call, refused, wire } = await connected({ guard: 'approval = "token"' });
    for (const dry_run of [true, false]) {
      expect(await call("i2c_write", { address: 0x50, data: [1], dry_run })).toEqual({
        ok: false,
        error_kind: "address_not_whitelisted",
        message: expect.stringContaining("0x76"),
      });
    }
    expect((await refused("send", { payload: "I2C_WRITE,50,01\n" })).code).toBe("address_not_whitelisted");
    expect((await refused("send", { payload: "GPIO,19,OUT,1\n" })).code).toBe("pin_forbidden");
    expect(await call("send", { payload: LINE })).toMatchObject({ dry_run: true });
    expect((await refused("i2c_write", { address: 0x76, data: [256] })).code).toBe("limit_exceeded");

    expect(await call("i2c_write", WRITE)).toEqual({ ok: true, dry_run: true, would_send: LINE });
    expect(await call("i2c_write", { ...WRITE, dry_run: false })).toEqual({ ok: true, sent: LINE });
    const unseen = { ok: false, error_kind: "preview_required" };
    expect(await call("i2c_write", { ...WRITE, dry_run: false })).toMatchObject(unseen);
    expect(await call("i2c_write", { address: 0x76, data: [0xe0], dry_run: false })).toMatchObject(unseen);
    expect(await call("send", { payload: "SP 2" })).toMatchObject({ result: "sent 0 bytes", held: "SP 2" });
    expect(await call("send", { payload: "4.5\n" })).toEqual({ result: "sent 8 bytes" });
    expect(await wire()).toBe(`${LINE}SP 24.5\n`);

    await call("disconnect");
    expect(await call("i2c_write", WRITE)).toEqual({ ok: true, dry_run: true, would_send: LINE });
    expect(await call("i2c_write", { ...WRITE, dry_run: false })).toMatchObject({ error_kind: "not_connected" });
    await call("connect", { port: startDevice().path });
    expect(await call("i2c_write", WRITE)).toMatchObject({ error_kind: "address_not_whitelisted" });
  });

  test("without a guard the whitelist is empty, and the allowlist holds", async () => {
    const device = startDevice();
    const { call, refused, wire } = await connected({ device, args: ["--allowlist", `${device.path},${device.pty}`] });
    expect(await call("i2c_write", { ...WRITE, dry_run: false })).toMatchObject({
      error_kind: "address_not_whitelisted",
    });
    expect((await refused("connect", { port: startDevice().path })).code).toBe("port_not_allowed");
    expect(await wire()).toBe("");
  });

  test("on a shared bench each client receives everything, and a read-only one disturbs nobody", async () => {
    const [desk, device] = [startDesk(), startDevice()];
    const [owner, listener] = (
      await Promise.all([[], ["--read-only"]].map((more) => desk.client(["--shared", ...DIALECT, ...more])))
    ).map(saying);
    const names = (await listener.client.listTools()).tools.map(({ name }) => name);
    expect(names).toEqual(["list_devices", "connect", "recv", "disconnect"]);
    await owner.call("connect", { port: device.path });
    expect((await listener.refused("connect", { port: device.path, baudrate: 9600 })).code).toBe("read_only");
    await listener.call("connect", { port: device.path });
    await device.write("both");
    for (const { say } of [owner, listener]) expect(await say("recv", { max_bytes: 4 })).toBe("both");
    await listener.call("disconnect");
    expect(await owner.say("send", { payload: "still" })).toBe("sent 5 bytes");
    await device.sees("still");
  });
});
