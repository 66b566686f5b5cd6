// Debian's kernel in QEMU, for its USB serial drivers. It has no network, and sees this machine's files read-only.
import { once } from "node:events";
import { readFileSync, realpathSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { PassThrough, Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { Client } from "@modelcontextprotocol/client";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { onTestFinished } from "vitest";
import { SYSTEM_PYTHON, TOOLS_ENV, USB_GUEST } from "../rigs/table.mjs";
import { callsOf, EXECUTABLE } from "./client.ts";
import { rigFile } from "./rigs.ts";
import { startProcess, tempDir } from "./scratch.ts";

const quoted = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`;

function startQemu(folder: string, shares: string[]) {
  const kernelArguments = `shares=${shares.join(":")} node=${process.execPath} agent=${rigFile("usb-guest-agent.mjs")}`;
  return startProcess([
    ..."qemu-system-x86_64 -accel tcg -M q35 -cpu Nehalem -m 1024".split(" "),
    ..."-nodefaults -nic none -display none -no-reboot".split(" "),
    ...["-kernel", join(USB_GUEST, "vmlinuz"), "-initrd", join(USB_GUEST, "initrd")],
    ...["-append", `console=ttyS0 loglevel=3 8250.nr_uarts=1 panic=-1 mitigations=off ${kernelArguments}`],
    ...["-serial", `file:${join(folder, "console")}`, "-chardev", `socket,id=agent,path=${join(folder, "agent")}`],
    ...["-device", "virtio-serial", "-device", "virtserialport,chardev=agent"],
    ...shares.flatMap((path, index) => [
      "-virtfs",
      `local,path=${path},mount_tag=share${index},security_model=none,readonly=on`,
    ]),
  ]);
}

/**
 * The guest has /usr, this checkout and `folders` at their own paths, which must hold no spaces. It caches those files,
 * so boot it again after a build. It is slow: assert on order, never on time.
 */
export async function bootGuest(folders: string[] = []) {
  const folder = tempDir();
  const wanted = [dirname(dirname(EXECUTABLE)), dirname(process.execPath), realpathSync(TOOLS_ENV), ...folders];
  const listener = createServer().listen(join(folder, "agent"));
  const qemu = startQemu(folder, ["/usr", ...wanted.filter((path) => !path.startsWith("/usr/"))]);
  /** What the kernel and the guest's programs have printed as errors. */
  const consoleText = (): string => readFileSync(join(folder, "console"), { encoding: "utf8", flag: "a+" });
  const ended = qemu.until(() => false).catch((error) => Promise.reject(new Error(error.message + consoleText())));
  const [agent] = await Promise.race([once(listener, "connection"), ended]);
  listener.close();

  const outputs: PassThrough[] = [];
  const messages = createInterface({ input: agent }).on("error", () => {});
  await Promise.race([once(messages, "line"), ended]);
  messages.on("line", (line) => {
    const { id, data } = JSON.parse(line);
    if (data === undefined) outputs[id].end();
    else outputs[id].write(Buffer.from(data, "base64"));
  });

  function start(command: string) {
    const stdout = new PassThrough();
    const id = outputs.push(stdout) - 1;
    const tell = (fields: object, done?: () => void) =>
      void agent.write(`${JSON.stringify({ id, ...fields })}\n`, done);
    tell({ command });
    const stdin = new Writable({
      write: (bytes, _encoding, done) => tell({ data: bytes.toString("base64") }, done),
      final: (done) => tell({}, done),
    });
    return { stdin, stdout };
  }

  const sh = async (command: string) => (await text(start(`exec 2>&1 </dev/null; ${command}`).stdout)).trim();

  return {
    start,
    sh,
    consoleText,
    stop: qemu.stop,

    /** A server under the official client, as `maker`, who is in the group `dialout` unless that is false. */
    async startServer({ args = "", dialout = true } = {}) {
      const user = `setpriv --reuid 1000 --regid 1000 ${dialout ? "--groups 20" : "--clear-groups"}`;
      const server = `export HOME=$(mktemp -d); cd; exec ${process.execPath} ${EXECUTABLE} ${args}`;
      const { stdin, stdout } = start(`exec ${user} sh -c ${quoted(server)}`);
      const client = new Client({ name: "tests", version: "1" });
      // Only the SDK's server transport takes streams, and both sides frame their messages alike.
      await client.connect(new StdioServerTransport(stdout, stdin), { timeout: 110_000 });
      return { ...callsOf(client), stop: () => stdin.end() };
    },

    /** Plugs a chip into a USB socket until the test ends. `board` is a shell command, by default a loopback. */
    async plug({ chip, ids, serial = "", socket = 1, board = "exec cat", hung = false }) {
      const options = `${hung ? "--hung" : ""} --serial ${quoted(serial)} ${socket} ${chip} ${ids} ${quoted(board)}`;
      const { stdin, stdout } = start(`exec ${SYSTEM_PYTHON} -IS ${rigFile("usb-chip.py")} ${options}`);
      /** Each state of the chip's lines and format so far. */
      const states = [];
      let received = "";
      const reports = createInterface({ input: stdout });
      const gone = once(reports, "close");
      const unplug = async () => {
        if (!stdin.writableEnded) stdin.end();
        await gone;
      };
      onTestFinished(unplug);
      const path = await new Promise<string>((resolve, reject) => {
        void gone.then(() => reject(new Error(`The chip ended:\n${consoleText()}`)));
        reports.on("line", (line) => {
          const report = JSON.parse(line);
          if (report.path) resolve(report.path);
          else if (report.received) received += report.received;
          else states.push(report);
        });
      });
      return { path, states, received: () => received, unplug };
    },
  };
}
