// Runs a command in a new network namespace, where one port of 127.0.0.1 leads to a Unix socket and nothing else exists.
// unshare --map-root-user --net node offline.mjs PORT SOCKET PROGRAM [ARGUMENT...]
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { pipeline } from "node:stream";

const [port, socket, program, ...args] = process.argv.slice(2);

execFileSync("/bin/ip", ["link", "set", "lo", "up"]);
const relay = createServer((client) => pipeline(client, connect(socket), client, () => {}));
await once(relay.listen(Number(port), "127.0.0.1"), "listening");

const child = spawn(program, args, { stdio: ["ignore", "inherit", "inherit"] });
process.on("SIGTERM", () => child.kill());
child.on("exit", (code) => process.exit(code ?? 1));
