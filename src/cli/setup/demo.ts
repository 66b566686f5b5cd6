import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BenchError } from "../../base/errors.ts";
import { findProgram } from "../../base/find-program.ts";
import { EXECUTABLE, packagePath } from "../../base/package-root.ts";
import { CONFIG_FILE } from "../../bench/config.ts";
import { type DemoClient, withClient } from "../../mcp/demo-client.ts";
import type { Fields } from "../../tools/tool.ts";
import { indented, printLines } from "../output.ts";

const SHIPPED_GREETING = "Hello from the Uno";
const EDITED_GREETING = "Hello from the new build";
const IMAGE = "uno-hello.hex";
/** A nested project that has a prebuilt image and nothing to build. */
const SHIPPED = "shipped";
const PROMPT = "uno> ";
const SHOWN_FIELDS = ["ok", "stage", "state", "stop", "groups", "matches", "diagnostics"];

type CallAndShow = (tool: string, args: Fields, expected?: string) => Promise<Fields>;

function copyExample(project: string): void {
  const example = packagePath("examples", "uno-hello");
  mkdirSync(join(project, SHIPPED), { recursive: true });
  for (const file of ["Makefile", "main.c", CONFIG_FILE]) copyFileSync(join(example, file), join(project, file));
  copyFileSync(join(example, IMAGE), join(project, SHIPPED, IMAGE));
  writeFileSync(join(project, SHIPPED, CONFIG_FILE), `[firmware]\nimage = "${IMAGE}"\n`);
}

function expectText(tool: string, reply: Fields, expected: string): void {
  if (String(reply.text).includes(expected)) return;
  throw new BenchError(
    "demo_failed",
    `${tool} did not return "${expected}": ${JSON.stringify(reply)}`,
    "`benchwire doctor` checks the installation.",
  );
}

/** Returns a function that prints a call and its reply, and throws unless the board printed the expected text. */
function showingCalls(client: DemoClient): CallAndShow {
  return async (tool, args, expected) => {
    printLines("", `> ${tool} ${JSON.stringify(args)}`);
    const reply = await client.call(tool, args);
    const facts = SHOWN_FIELDS.filter((name) => name in reply).map((name) => `${name}: ${JSON.stringify(reply[name])}`);
    if (facts.length > 0) printLines(indented(facts.join(", ")));
    const text = String(reply.text ?? "");
    if (text) printLines(indented(text.trim().replace(/^/gm, "| ")));
    if (expected !== undefined) expectText(tool, reply, expected);
    return reply;
  };
}

/** Edits and flashes the example. Returns the reason if it cannot be built here. */
async function editAndFlash(call: CallAndShow, project: string): Promise<string | undefined> {
  const missing = ["avr-gcc", "make"].find((program) => !findProgram(program, { cwd: project }));
  if (missing) return `${missing} is not installed`;
  const source = join(project, "main.c");
  writeFileSync(source, readFileSync(source, "utf8").replace(SHIPPED_GREETING, EDITED_GREETING));
  printLines("", `Changed the greeting in main.c to "${EDITED_GREETING}". Rebuilding with avr-gcc.`);
  const reply = await call("flash", { until: [PROMPT] });
  if (reply.stage === "build") return "The build failed (is avr-libc installed?)";
  expectText("flash", reply, EDITED_GREETING);
  return undefined;
}

async function runLoop(client: DemoClient, project: string): Promise<void> {
  const call = showingCalls(client);
  printLines(
    `An MCP client started Benchwire, which offers ${client.toolCount} tools. The board is a virtual Arduino Uno.`,
  );
  await call("open", { port: "sim://uno" });
  await call("read", { from: "start", until: [PROMPT] }, SHIPPED_GREETING);
  const notBuilt = await editAndFlash(call, project);
  if (notBuilt) {
    printLines("", `${notBuilt}, so this flashes the shipped image.`);
    await call("flash", { project: SHIPPED, until: [PROMPT] }, SHIPPED_GREETING);
  }
  await call("exec", { command: "led on" }, "led is on");
  await call("exec", { command: "tick on" }, "tick is on");
  await call("read", { until: ["tick=2"] }, "tick=2");
  await call("close", {});
  await call("log", { connection: "serial", grep: "Hello" }, SHIPPED_GREETING);
  printLines(
    "",
    `The loop works, with ${notBuilt ? "the shipped image" : "firmware rebuilt by avr-gcc"}.`,
    "Next: `benchwire doctor` checks this machine, and `benchwire init` sets up your agent.",
  );
}

/**
 * `benchwire demo`: runs the edit, flash and observe loop on the virtual board, in a scratch folder that it removes.
 */
export async function demo(): Promise<void> {
  const interrupt = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => interrupt.abort());
  // Other commands exit at once when stdout closes, as under `| head`. The demo must clean up first.
  process.stdout.removeAllListeners("error").on("error", () => interrupt.abort());
  const scratch = mkdtempSync(join(tmpdir(), "benchwire-demo-"));
  try {
    const project = join(scratch, "uno-hello");
    copyExample(project);
    const places = ["--state-dir", join(scratch, "state"), "--profiles-path", join(scratch, "profiles.toml")];
    // An interrupted compiler can leave its temporary files, so they go in the scratch folder too.
    const server = { args: [EXECUTABLE, "-C", project, ...places], env: { TMPDIR: scratch, TMP: scratch } };
    await withClient(server, interrupt.signal, (client) => runLoop(client, project));
  } catch (error) {
    if (!interrupt.signal.aborted) throw error;
    process.exitCode = 130;
  } finally {
    rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
  }
}
