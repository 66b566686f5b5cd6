// Runs shell commands in the USB guest for test/support/usb-guest.ts. Both sides write one JSON object a line: `data`
// is a command's input or output in base64, and a message with only an `id` ends that stream.
import { spawn } from "node:child_process";
import { createReadStream, openSync, readdirSync, writeSync } from "node:fs";
import { createInterface } from "node:readline";

const host = openSync(`/dev/${readdirSync("/dev").find((name) => name.startsWith("vport"))}`, "r+");
const children = [];

function tell(message) {
  const bytes = Buffer.from(`${JSON.stringify(message)}\n`);
  for (let at = 0; at < bytes.length; ) at += writeSync(host, bytes, at);
}

function start(id, command) {
  const child = spawn("/bin/sh", ["-c", command], { cwd: "/tmp", stdio: ["pipe", "pipe", "inherit"] });
  child.stdin.on("error", () => {});
  child.stdout.on("data", (bytes) => tell({ id, data: bytes.toString("base64") }));
  child.on("close", () => tell({ id }));
  children[id] = child;
}

createInterface({ input: createReadStream("", { fd: host }) }).on("line", (line) => {
  const { id, command, data } = JSON.parse(line);
  if (command !== undefined) start(id, command);
  else if (data !== undefined) children[id].stdin.write(Buffer.from(data, "base64"));
  else children[id].stdin.end();
});
tell({});
