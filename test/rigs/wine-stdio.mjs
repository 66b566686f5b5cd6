// Usage, under Wine: node.exe wine-stdio.mjs PORT ARGUMENTS...
// Starts Node on Windows pipes, as an MCP client does, and joins them to a test on a loopback port.
import { spawn } from "node:child_process";
import { connect } from "node:net";

const [port, ...args] = process.argv.slice(2);
const socket = connect({ host: "127.0.0.1", port: Number(port), allowHalfOpen: true, noDelay: true });
const child = spawn(process.execPath, args, { stdio: ["pipe", "pipe", "inherit"] });
socket.pipe(child.stdin);
child.stdout.pipe(socket);
child.on("close", (code) => process.exit(code));
