import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { findProgram } from "../../../base/find-program.ts";
import { packagePath } from "../../../base/package-root.ts";
import { CONFIG_FILE } from "../../../bench/config.ts";
import type { DemoClient } from "../../../mcp/demo-client.ts";
import { printLines } from "../../output.ts";
import { type CallAndShow, expectText, showingCalls } from "./show.ts";

const SHIPPED_GREETING = "Hello from the Uno";
const EDITED_GREETING = "Hello from the new build";
const IMAGE = "uno-hello.hex";
/** A nested project that has a prebuilt image and nothing to build. */
const SHIPPED = "shipped";
const PROMPT = "uno> ";

export function copyUnoExample(project: string): void {
  const example = packagePath("examples", "uno-hello");
  mkdirSync(join(project, SHIPPED), { recursive: true });
  for (const file of ["Makefile", "main.c", CONFIG_FILE]) copyFileSync(join(example, file), join(project, file));
  copyFileSync(join(example, IMAGE), join(project, SHIPPED, IMAGE));
  writeFileSync(join(project, SHIPPED, CONFIG_FILE), `[firmware]\nimage = "${IMAGE}"\n`);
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

/** The first demo: edits, flashes and observes the virtual Uno. It needs nothing but Node. */
export async function runLoop(client: DemoClient, project: string): Promise<void> {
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
  printLines("", `The loop works, with ${notBuilt ? "the shipped image" : "firmware rebuilt by avr-gcc"}.`);
}
