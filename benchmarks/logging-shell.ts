import { writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { ReadStream } from "node:tty";
import { ZephyrShell } from "../test/support/zephyr-shell.ts";
import { openPty } from "./devices.ts";
import { atMost, type Row } from "./measure.ts";
import { startBenchwire } from "./servers.ts";

const CALLS = 1000;
const LOG_EVERY_MS = 50;
const ECHO_AFTER_MS = 8;

/** `exec` on a scripted Zephyr shell that logs. A log line can come before the echo, inside it, or just before Enter. */
export async function loggingShell(): Promise<Row[]> {
  const port = openPty();
  const server = await startBenchwire();
  await server.call("open", { port: port.path });
  const shell = new ZephyrShell();
  let thread = Promise.resolve();
  // The shell has one thread, so it finishes one piece of work before the next.
  const run = (work: () => string[]): Promise<void> => {
    thread = thread.then(async () => {
      for (const piece of work()) {
        writeSync(port.master, piece);
        await sleep(1);
      }
    });
    return thread;
  };
  const input = new ReadStream(port.master).on("data", async (bytes: Buffer) => {
    const command = bytes.toString().trim();
    await sleep(ECHO_AFTER_MS);
    await run(() => shell.type(command.slice(0, 4)));
    await run(() => shell.type(command.slice(4)));
    await run(() => shell.enter(`Answer to ${command.split(" ")[1]}.`));
  });
  await run(() => shell.prompt());
  const logger = setInterval(() => run(() => shell.log()), LOG_EVERY_MS);
  let lost = 0;
  for (let call = 0; call < CALLS; call++) {
    const { text } = await server.call("exec", { command: `get ${call}` });
    if (!String(text).includes(`Answer to ${call}.`)) lost++;
    // The pauses spread the calls over the phases of the log.
    await sleep(call % 7);
  }
  clearInterval(logger);
  await thread;
  await server.close();
  input.destroy();
  return [
    { ...atMost("Answers lost by exec on a shell that logs", lost, 0, "answers"), measured: `${lost} of ${CALLS}` },
  ];
}
