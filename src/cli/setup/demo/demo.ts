import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { EXECUTABLE } from "../../../base/package-root.ts";
import { type DemoClient, withClient } from "../../../mcp/demo-client.ts";
import { EXIT } from "../../exit-codes.ts";
import { printLines } from "../../output.ts";
import { copyCortexExample, findSilentFault, programsMissingForFault } from "./silent-fault.ts";
import { copyUnoExample, runLoop } from "./uno.ts";

async function runDemos(scratch: string, signal: AbortSignal): Promise<void> {
  const places = ["--state-dir", join(scratch, "state"), "--profiles-path", join(scratch, "profiles.toml")];
  // An interrupted compiler can leave its temporary files, so they go in the scratch folder too.
  const env = { TMPDIR: scratch, TMP: scratch };
  const serve = (project: string, use: (client: DemoClient) => Promise<void>): Promise<void> =>
    withClient({ args: [EXECUTABLE, "-C", project, ...places], env }, signal, use);

  const uno = join(scratch, "uno-hello");
  copyUnoExample(uno);
  await serve(uno, (client) => runLoop(client, uno));

  const missing = programsMissingForFault();
  if (missing.length > 0) {
    printLines("", `A second demo finds a fault that prints nothing. It needs ${missing.join(", ")}.`);
  } else {
    const cortex = join(scratch, "cortex-m");
    copyCortexExample(cortex);
    await serve(cortex, findSilentFault);
  }
  printLines("", "Next: `benchwire doctor` checks this machine, and `benchwire init` sets up your agent.");
}

/** `benchwire demo`: runs the demos that this machine has the programs for, in a scratch folder that it removes. */
export async function demo(): Promise<void> {
  const interrupt = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => interrupt.abort());
  // Other commands exit at once when stdout closes, as under `| head`. The demo must clean up first.
  process.stdout.removeAllListeners("error").on("error", () => interrupt.abort());
  const scratch = mkdtempSync(join(tmpdir(), "benchwire-demo-"));
  try {
    await runDemos(scratch, interrupt.signal);
  } catch (error) {
    if (!interrupt.signal.aborted) throw error;
    process.exitCode = EXIT.interrupted;
  } finally {
    rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
  }
}
