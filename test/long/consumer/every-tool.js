// Calls every tool of the installed package, and prints each one's name and result.
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { connect } from "benchwire";

const project = resolve("project");
mkdirSync(project);
cpSync("../uno-hello/uno-hello.hex", `${project}/firmware.hex`);
writeFileSync(
  `${project}/benchwire.toml`,
  `[firmware]
build = "true"
image = "firmware.hex"

[[guard]]
port = "sim://uno"
approval = "token"
permit = ["flash", "reset", "control"]
i2c_write = [0x76]
setpoints.SP = { min = 0, max = 9 }
`,
);

const bench = await connect({ project, captureDir: project });
const results = [];

async function call(tool, args) {
  const result = await bench[tool](args);
  results.push([tool, result]);
  return result.dry_run ? call(tool, { ...args, token: result.token }) : result;
}

const brief = { timeout_ms: 100 };
await call("checksum", { data: "123456789", algorithm: "CRC-16/DNP" });
await call("list_ports");
await call("build");
await call("open", { port: "sim://uno", reset: true });
await call("flash", { until: "uno> ", settle_ms: 0 });
await call("test", { flash: false, until: "uno> ", times: 2, settle_ms: 0 });
await call("reset", { until: "uno> " });
await call("control", { dtr: true, eol: "lf" });
await call("send", { data: "half a line" });
await call("send", { keys: "ctrl-c" });
await call("i2c_read", { address: 0x76, register: 0, ...brief });
await call("i2c_write", { address: 0x76, data: [0, 1], ...brief });
await call("gpio", { pin: 5, mode: "IN", ...brief });
await call("setpoint", { name: "SP", value: 1, ...brief });
await call("modbus", { unit: 1, function: 3, address: 0, ...brief });
await call("profile", { action: "save", name: "uno" });
await call("profile", { action: "set", name: "uno", settings: { baud: 9600 }, overwrite: true });
await call("profile", { action: "rollback", name: "uno", revision: 1 });
await call("profile", { action: "list" });
await call("status");
await call("close");
await bench.disconnect();

writeFileSync(`${project}/benchwire.toml`, "");
Object.assign(bench, await connect({ project, captureDir: project }));
await call("spawn", { command: "sh", env: { PS1: "my> " } });
await call("exec", { command: "for n in 1 2 3; do echo t=$n; done", exit_code: true });
await call("read", { from: "start", until: "t=.", match: "regex", format: "screen" });
await call("read", { from: "start", framing: { type: "line", parser: "shell_prompt" } });
await call("telemetry", { plot: true });
await call("log", { grep: "t=", crashes: true });
await call("export", { file: "all.jsonl" });
await call("export", { file: "steps.toml" });
await call("transfer", { direction: "receive", path: "copy.hex", command: "sb firmware.hex" });
const { job } = await bench.read({ from: "now", until: "never", wait_ms: 0 });
await call("job", { job, cancel: true });
await call("send", { data: "exit\n", until: "never" });
await call("status");
await bench.disconnect();
console.log(JSON.stringify(results));
