import { execFileSync } from "node:child_process";
import { closeSync, rmSync, symlinkSync, writeSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ReadStream } from "node:tty";
import { onTestFinished } from "vitest";
import { libcFunction } from "../../src/base/libc.ts";
import { DARWIN, ioctl, LINUX } from "../../src/transport/serial/terminal-abi.ts";
import { skipOnWindows } from "./platform.ts";
import { tempDir } from "./scratch.ts";

const { native } = createRequire(import.meta.url)("node-pty");
const fcntl = libcFunction("int fcntl(int fd, int command, ...)");
const [F_SETFD, FD_CLOEXEC] = [2, 1];

/** The pause that a device makes in the middle of its output. It is part of the input, not a wait for a result. */
export const pause = (ms = 100) => sleep(ms);

/** The far end of a plain pty, played by the test. `path` is a link to it. Give that as `link` to plug it back in. */
export function startDevice({ link = join(tempDir(), "port") } = {}) {
  skipOnWindows("a pty");
  const { master, slave, pty } = native.open(80, 24);
  // A server that inherited these would keep the pty alive after an unplug.
  for (const fd of [master, slave]) fcntl(fd, F_SETFD, "int", FD_CLOEXEC);
  execFileSync("stty", [process.platform === "darwin" ? "-f" : "-F", pty, "raw", "-echo"]);
  symlinkSync(pty, link);
  const stream = new ReadStream(master).on("error", () => {});
  let received = Buffer.alloc(0);
  let plugged = true;
  stream.on("data", (bytes) => {
    received = Buffer.concat([received, bytes]);
  });

  const device = {
    path: link,
    pty,
    /** All that has come over the wire. */
    received: () => received,
    baud() {
      const abi = process.platform === "darwin" ? DARWIN : LINUX;
      const termios = new Uint8Array(abi.size);
      ioctl(slave, abi.request.getTermios, termios);
      return new Uint32Array(termios.buffer, abi.offset.ospeed, 1)[0];
    },
    onData: (listener) => stream.on("data", listener),
    stopReading: () => stream.pause(),
    resumeReading: () => stream.resume(),

    /** A string is sent as Latin-1, so that "\xc2" is that byte. */
    async write(data) {
      const bytes = typeof data === "string" ? Buffer.from(data, "latin1") : data;
      for (let at = 0; at < bytes.length && plugged; ) {
        try {
          at += writeSync(master, bytes, at);
        } catch (error) {
          if (error.code !== "EAGAIN") throw error;
          await sleep(1);
        }
      }
    },

    /** Calls `answer` with each line that ends in CR or LF. */
    onLine(answer) {
      let unfinished = "";
      stream.on("data", (bytes) => {
        const lines = (unfinished + bytes.toString("latin1")).split(/\r\n|\r|\n/);
        unfinished = lines.pop();
        for (const line of lines) answer(line);
      });
    },

    /** Resolves once `text` has come over the wire. */
    async sees(text) {
      while (!received.includes(text, 0, "latin1")) await new Promise((resolve) => stream.once("data", resolve));
    },

    unplug() {
      if (!plugged) return;
      plugged = false;
      rmSync(link, { force: true });
      stream.destroy();
      closeSync(slave);
    },
  };
  onTestFinished(device.unplug);
  return device;
}
