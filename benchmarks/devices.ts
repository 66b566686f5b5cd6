import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { closeSync, openSync, statSync, writeSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { libcFunction } from "../src/base/libc.ts";
import { tempDir } from "../test/support/scratch.ts";

const { native } = createRequire(import.meta.url)("node-pty");
const fcntl = libcFunction("int fcntl(int fd, int command, ...)");
const [F_SETFD, FD_CLOEXEC, F_SETFL] = [2, 1, 4];

export const LAST_LINE = "end of the log";

export interface Pty {
  path: string;
  /** The device's end. */
  master: number;
  close(): void;
}

export function openPty(): Pty {
  const { master, slave, pty } = native.open(80, 24);
  for (const fd of [master, slave]) fcntl(fd, F_SETFD, "int", FD_CLOEXEC);
  execFileSync("stty", ["-F", pty, "raw", "-echo"]);
  return { path: pty, master, close: () => [master, slave].forEach(closeSync) };
}

/** `cat` as the device: it prints the files, or with none echoes what it is sent. */
export function cat({ master }: Pty, ...files: string[]): ChildProcess {
  fcntl(master, F_SETFL, "int", 0);
  return spawn("cat", files, { stdio: [master, master, "ignore"] });
}

export interface TextFile {
  path: string;
  bytes: number;
  lines: number;
}

export function linesFile(lines: number, line: (index: number) => string): TextFile {
  const path = join(tempDir(), "output");
  const fd = openSync(path, "w");
  for (let from = 0; from < lines; from += 10_000) {
    const count = Math.min(10_000, lines - from);
    writeSync(fd, Array.from({ length: count }, (_, index) => `${line(from + index)}\r\n`).join(""));
  }
  writeSync(fd, `${LAST_LINE}\r\n`);
  closeSync(fd);
  return { path, bytes: statSync(path).size, lines };
}

/** A firmware's log of 64-byte lines, of which one in 10,000 is an error. */
export function firmwareLog(bytes: number): TextFile {
  return linesFile(Math.ceil(bytes / 64), (index) => {
    const message = index % 10_000 === 9999 ? `E (${index}) i2c: timeout 76` : `I (${index}) sensor: t=${index % 97}`;
    return `${message} state=running heap=${180_000 + (index % 4093)} `.padEnd(62, ".");
  });
}

const TAGS = ["wifi", "esp_netif_handlers", "mqtt_client", "sensor", "httpd_uri", "nvs", "app_main", "BT_GATT"];
const MESSAGES: ((value: number) => string)[] = [
  (value) => `state: run -> auth (${value % 256})`,
  (value) => `sta ip: 192.168.${value % 7}.${value % 251}, mask: 255.255.255.0`,
  (value) => `sent publish successful, msg_id=${value % 65_536}`,
  (value) => `temperature=${value % 40}.${value % 10} humidity=${value % 100}`,
  (value) => `Free heap: ${180_000 + (value % 40_000)} bytes`,
  (value) => `connected with lab, channel ${value % 13}, rssi -${value % 90}`,
  (value) => `request took ${value % 900} ms`,
];

/** ESP-IDF's coloured log, in lines of about 65 bytes. One in 10,000 is an error. */
export function colouredLog(bytes: number): TextFile {
  return linesFile(Math.ceil(bytes / 65), (index) => {
    const value = Math.imul(index, 0x9e3779b1) >>> 8;
    if (index % 10_000 === 9999) return `\x1b[0;31mE (${7 * index}) i2c: timeout ${value % 99}\x1b[0m`;
    const message = MESSAGES[(value >> 3) % MESSAGES.length](value);
    return `\x1b[0;32mI (${7 * index}) ${TAGS[value % TAGS.length]}: ${message}\x1b[0m`;
  });
}
