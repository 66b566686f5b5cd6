import { onTestFinished } from "vitest";
import { startDevice } from "../device.ts";
import { startUBoot, startUno } from "../rigs.ts";
import type { Reader } from "./reader.ts";

/** Opens a port off the page, on which a device has then printed `lines`. */
export async function openDevice(reader: Reader, lines: string[] = []): Promise<ReturnType<typeof startDevice>> {
  const device = startDevice();
  const { call } = await reader.server();
  await call("open", { port: device.path });
  if (lines.length === 0) return device;
  await device.write(`${lines.join("\r\n")}\r\n`);
  // A cursor of its own leaves the output unread for the page.
  await call("read", { cursor: "fixture", until: `${lines.at(-1)}\n`, timeout_ms: 60_000 });
  return device;
}

/** Opens U-Boot's console off the page, and stops at its prompt. */
export async function openUBoot(reader: Reader): Promise<void> {
  const [board, { call }] = await Promise.all([startUBoot(), reader.server()]);
  onTestFinished(board.stop);
  await call("open", { port: board.path });
  await call("send", { repeat: " ", until: "=> ", timeout_ms: 60_000, wait_ms: 60_000 });
  // This takes the repeated spaces off the line, and leaves nothing unread.
  await call("exec", { command: "true", timeout_ms: 30_000 });
}

/** An emulated Uno that runs examples/uno-hello. Returns its port. */
export async function plugInUno(): Promise<string> {
  const uno = await startUno({ app: "examples/uno-hello/uno-hello.hex" });
  onTestFinished(uno.stop);
  return uno.path;
}
