import { execFileSync } from "node:child_process";
import { closeSync, openSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { tryLockFile } from "../../../src/base/file-lock.ts";
import { holdersOf } from "../../../src/transport/holders.ts";
import { permissionHint } from "../../../src/transport/serial/open-errors.ts";
import { openSerial } from "../../../src/transport/serial/open-serial.ts";
import { driverType, lockersOf } from "../../../src/transport/serial/posix-device.ts";
import { settingsMismatch } from "../../../src/transport/serial/settings.ts";
import { decodeState, ESCAPE, encodeState, lineSteps } from "../../../src/transport/serial/windows-comm.ts";
import { tempDir } from "../../support/scratch.ts";
import { recorder, SETTINGS } from "./tcp-support.ts";

describe.skipIf(process.platform === "win32")("paths", () => {
  const open = (path: string) => openSerial(path, SETTINGS, recorder());

  test("only terminals open", async () => {
    const folder = tempDir();
    writeFileSync(join(folder, "file"), "");
    execFileSync("mkfifo", [join(folder, "fifo")]);
    for (const [path, what] of [
      [join(folder, "file"), "a regular file"],
      [join(folder, "fifo"), "a FIFO"],
      [folder, "a folder"],
      ["/dev/null", "another kind of device"],
    ]) {
      await expect(open(path)).rejects.toMatchObject({
        code: "invalid_argument",
        message: expect.stringContaining(what),
      });
    }
  });

  test("a missing port and a dangling link are not found", async () => {
    const folder = tempDir();
    symlinkSync(join(folder, "gone"), join(folder, "link"));
    for (const name of ["gone", "link"])
      await expect(open(join(folder, name))).rejects.toMatchObject({ code: "port_not_found" });
  });

  test("holders are found through links, once each, under every given path", async () => {
    const folder = tempDir();
    const [file, link, missing] = ["file", "link", "missing"].map((name) => join(folder, name));
    const fds = [openSync(file, "w"), openSync(file, "r")];
    symlinkSync(file, link);
    const me = [{ pid: process.pid, command: expect.any(String) }];
    expect(Object.fromEntries(await holdersOf([file, link, missing]))).toEqual({
      [file]: me,
      [link]: me,
      [missing]: [],
    });
    for (const fd of fds) closeSync(fd);
    expect((await holdersOf([link])).get(link)).toEqual([]);
  });
});

test.skipIf(process.platform !== "linux")("a lock is seen without opening the file", async () => {
  const file = join(tempDir(), "file");
  const lock = tryLockFile(file);
  const stats = statSync(file, { bigint: true });
  expect(await lockersOf(stats)).toEqual([process.pid]);
  lock.release();
  expect(await lockersOf(stats)).toEqual([]);
});

test("drivers are told apart by major and minor number", () => {
  const drivers = `/dev/tty             /dev/tty        5       0 system:/dev/tty
usbserial            /dev/ttyUSB   188 0-511 serial
serial               /dev/ttyS       4 64-95 serial
unknown              /dev/tty        4 1-63 console
`;
  const devices = [0x500n, 0x440n, 0x401n, 0x10bc2cn, 0x103n];
  expect(devices.map((device) => driverType(drivers, device))).toEqual([
    "system:/dev/tty",
    "serial",
    "console",
    "serial",
    undefined,
  ]);
});

test.each([0, -1, 1.5, 2 ** 32])("%d is not a rate", async (baud) => {
  await expect(openSerial("no-such-port", { ...SETTINGS, baud }, recorder())).rejects.toThrow("not a baud rate");
});

test("a rate rounded by the divisor is accepted, and a fallback is not", () => {
  expect(settingsMismatch("p", SETTINGS, { ...SETTINGS, baud: 115384 })).toBeUndefined();
  expect(settingsMismatch("p", SETTINGS, { ...SETTINGS, baud: 9600 }).message).toBe(
    "p refused baud 115200 (it chose 9600).",
  );
});

test.each([
  [{}, "usermod -aG uucp"],
  [{ member: true }, "Log out and in again; nothing else"],
  [{ member: true, active: true }, "sandbox"],
  [{ groupMayUse: false }, "udev rule"],
  [{ group: "root" }, "udev rule"],
])("the permission hint for %j", (access, text) => {
  expect(permissionHint("p", { group: "uucp", groupMayUse: true, member: false, active: false, ...access })).toContain(
    text,
  );
});

describe("Windows", () => {
  test("settings carry the present line levels", () => {
    const settings = { baud: 250000, data_bits: 7, parity: "even", stop_bits: 2, flow_control: "software" } as const;
    const dcb = encodeState(Buffer.alloc(28), settings, { dtr: true, rts: true });
    expect(dcb.toString("hex")).toBe("0000000090d00300111300000000000000000702021113" + "0000000000");
    expect(decodeState(dcb)).toEqual(settings);
  });

  test("going between the idle states never leaves RTS on alone, and ends by writing DTR", () => {
    const { SETDTR, SETRTS, CLRDTR, CLRRTS } = ESCAPE;
    expect(lineSteps({ dtr: false, rts: false }, { dtr: true, rts: true })).toEqual([SETDTR, SETRTS, SETDTR]);
    expect(lineSteps({ dtr: true, rts: true }, { dtr: false, rts: false })).toEqual([CLRRTS, CLRDTR]);
    expect(lineSteps({ dtr: false, rts: false }, { rts: true })).toEqual([SETRTS, CLRDTR]);
  });
});
