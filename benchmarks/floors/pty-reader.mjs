// Counts the bytes of a pty and does nothing else. Prints a line when it is ready, and one when all have come.
import { constants, openSync } from "node:fs";
import { ReadStream } from "node:tty";

const [path, bytes] = process.argv.slice(2);
let left = Number(bytes);
new ReadStream(openSync(path, constants.O_RDWR | constants.O_NOCTTY)).on("data", ({ length }) => {
  left -= length;
  if (left <= 0) process.stdout.write("done\n", () => process.exit());
});
process.stdout.write("ready\n");
