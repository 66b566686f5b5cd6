import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempDir } from "../support/scratch.ts";
import { withFirmware } from "../support/stand-ins.ts";
import { CH340, FTDI, SOON, statusOf, USB_JTAG, usbBench } from "../support/usb-bench.ts";

async function expectToHear({ call }, connection, device) {
  const line = `from ${device.path}\n`;
  await device.write(line);
  expect(await call("read", { connection, until: "\n" })).toMatchObject({ text: line });
}

test("list_ports shows identity and holder, and port may be left out while there is one likely board", async () => {
  const usb = usbBench();
  const { call, refused, pid } = await usb.startServer();
  expect(await call("list_ports")).toEqual({ count: 0, hint: expect.stringContaining("sim://uno") });
  const modem = usb.plug({ vid: 0x1199, pid: 0x9071, name: "ttyUSB0", location: "1-1" });
  expect(await refused("open")).toMatchObject({ code: "port_not_found", message: expect.stringContaining(modem.path) });

  const esp = usb.plug({ ...USB_JTAG, name: "ttyACM0", location: "1-2.3", udev: true });
  expect(await call("open")).toMatchObject({ port: esp.path, board: "ESP32 (USB-Serial/JTAG)" });
  const { ports } = await call("list_ports");
  expect(ports).toMatchObject([
    {
      port: esp.path,
      vid: "303a",
      pid: "1001",
      serial_number: USB_JTAG.serial,
      location: "1-2.3",
      is_known_esp: true,
      stable_path: expect.stringContaining("by-id"),
      connection: "serial",
      holder: expect.stringContaining(`pid ${pid}, this server`),
    },
    { port: modem.path, likely_board: false },
  ]);
  expect(await call("open", { port: ports[0].stable_path })).toMatchObject({ already_open: true });

  const other = usb.plug({ ...CH340, name: "ttyUSB1", location: "1-3" });
  const { code, message } = await refused("open");
  expect([code, message.includes(esp.path), message.includes(other.path)]).toEqual(["ambiguous_port", true, true]);
});

test("two like adapters without serial numbers stay with their connections when their paths swap", async () => {
  const usb = usbBench();
  const server = await usb.startServer();
  const plug = (name, location) => usb.plug({ ...CH340, name, location });
  const first = { left: plug("ttyUSB0", "1-1"), right: plug("ttyUSB1", "1-2") };
  for (const [name, { path }] of Object.entries(first)) await server.call("open", { port: path, name });
  for (const device of Object.values(first)) device.unplug();
  await expect.poll(statusOf(server, "state"), SOON).toEqual(["reconnecting", "reconnecting"]);

  const right = plug("ttyUSB0", "1-2");
  await expect.poll(statusOf(server, "state"), SOON).toEqual(["reconnecting", "open"]);
  const left = plug("ttyUSB1", "1-1");
  await expect.poll(statusOf(server, "state"), SOON).toEqual(["open", "open"]);
  await expectToHear(server, "left", left);
  await expectToHear(server, "right", right);
});

test("a board is followed by its serial number, and another on its old path is not taken for it", async () => {
  const usb = usbBench();
  const server = await usb.startServer();
  const mine = usb.plug({ ...FTDI, serial: "MINE", name: "ttyUSB0", location: "1-1" });
  await server.call("open", { name: "mine" });
  mine.unplug();
  const stranger = usb.plug({ ...FTDI, serial: "THEIRS", name: "ttyUSB0", location: "1-1" });
  await expect.poll(statusOf(server, "last_error"), SOON).toEqual([expect.stringContaining("not attached")]);
  expect(await server.call("open", { port: stranger.path })).toMatchObject({ connection: "serial" });

  const moved = usb.plug({ ...FTDI, serial: "MINE", name: "ttyUSB4", location: "2-1" });
  await expect.poll(statusOf(server, "port"), SOON).toEqual([moved.path, stranger.path]);
  await expectToHear(server, "mine", moved);
  await expectToHear(server, "serial", stranger);
});

test("boards keep their own projects, also after a restart, and one logs while the other is flashed", async () => {
  const usb = usbBench();
  const project = tempDir();
  const [sensor, hub] = ["sensor", "hub"].map((name, index) => {
    const script = `echo "${name} for $1" > "$0"; while [ -e ../hold ]; do sleep 0.02; done`;
    withFirmware({ flash: ["sh", "-c", script, "{port}", "{target}"] }, join(project, name));
    return usb.plug({ ...FTDI, serial: name, name: `ttyUSB${index}`, location: `1-${index + 1}` });
  });
  const server = await usb.startServer({ project, ownProcess: true });
  const { call, refused } = server;
  await call("open", { port: sensor.path, name: "sensor" });
  await call("flash", { project: "sensor", target: "v1", timeout_ms: 0 });
  // The one open connection is the other project's.
  expect((await refused("flash", { project: "hub", target: "v2" })).code).toBe("ambiguous_port");
  await call("flash", { port: hub.path, project: "hub", target: "v2", timeout_ms: 0 });
  expect((await refused("flash")).code).toBe("ambiguous_connection");

  writeFileSync(join(project, "hold"), "");
  const flashing = call("flash", { project: "hub", timeout_ms: 0 });
  await expect.poll(statusOf(server, "state"), SOON).toEqual(["open", "lent"]);
  await expectToHear(server, "sensor", sensor);
  rmSync(join(project, "hold"));
  expect(await flashing).toMatchObject({ connection: "serial", ok: true, target: "v2" });

  await server.kill("SIGTERM");
  const restarted = await usb.startServer(server);
  expect(await restarted.call("flash", { port: sensor.path, timeout_ms: 0 })).toMatchObject({
    connection: "sensor",
    project: join(project, "sensor"),
  });
  await expect.poll(() => sensor.received().toString().replaceAll("\r", "")).toBe("sensor for v1\n".repeat(2));
  expect(hub.received().toString().replaceAll("\r", "")).toBe("hub for v2\n".repeat(2));
});
