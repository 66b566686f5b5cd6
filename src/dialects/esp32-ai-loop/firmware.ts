import { codeOf, messageOf, unsupported } from "../../base/errors.ts";
import { DryRun } from "../../guard/approvals.ts";
import { required, text } from "../../tools/arguments.ts";
import { crashReport } from "../../tools/results.ts";
import type { Fields, Reply } from "../../tools/tool.ts";
import { type DialectCall, dialectTool } from "../dialect.ts";
import { monitoredPort, portFor } from "./monitor.ts";
import { borrow, freeBorrowed } from "./ports.ts";

const port = text("Default: the monitor's, or the only ESP board");

/**
 * Runs `flash` or `reset`. A port that was opened only for this is closed again, unless a preview's token is bound to
 * it.
 */
async function runOnBoard(tool: string, given: string | undefined, args: Fields, call: DialectCall): Promise<Reply> {
  const { board, done } = await borrow(await portFor(given, call), call);
  let previewed = false;
  try {
    const { fields, sighting } = await call.native(tool, { connection: board.name, ...args });
    // Drop the journal offsets, which mean nothing to a caller who reads the log file.
    const { from: _from, next: _next, remaining: _remaining, ...shown } = fields as Fields;
    const crash = sighting && (await crashReport(call.workspace, board, sighting));
    return { fields: { ok: true, port: board.address.port, ...shown, crash } };
  } catch (error) {
    previewed =
      error instanceof DryRun || call.workspace.approvals.pending().some(({ connection }) => connection === board.name);
    throw error;
  } finally {
    done();
    if (!previewed) await freeBorrowed(call, monitoredPort(call), [board]);
  }
}

const BUILDS = { effect: "host", destructive: true, needs: ["build"] } as const;

export const build = dialectTool({
  name: "build",
  description: "Run idf.py build. Returns ok, diagnostics with file and line, and sizes.",
  ...BUILDS,
  input: {},
  run: (_, call) => call.native("build", {}),
});

export const clean = dialectTool({
  name: "clean",
  description: "Run idf.py clean.",
  ...BUILDS,
  input: {},
  run: (_, call) => call.native("build", { clean: "outputs", compile: false }),
});

export const setTarget = dialectTool({
  name: "set_target",
  description: "Run idf.py set-target. The old chip's sdkconfig is kept for when you change back.",
  ...BUILDS,
  input: { target: required(text("esp32, esp32s3, esp32c3, esp32c6...")) },
  run: ({ target }, call) => call.native("build", { target, compile: false }),
});

export const flash = dialectTool({
  name: "flash",
  description:
    "Build, flash and reset, and return the start of the boot. The monitor hands the port over and takes it back. If ok is false, stage says where it failed.",
  effect: "device",
  needs: ["open", "flash"],
  input: { port, target: text("Set this target first") },
  async run(args, call) {
    const project = await call.workspace.firmware();
    // Always pass a target. Otherwise the connection would reuse the last flash's target after a later set_target.
    const target = args.target ?? (await project.artifacts()).target;
    return runOnBoard("flash", args.port, { project: project.directory, target }, call);
  },
});

export const reset = dialectTool({
  name: "reset",
  description: "Restart the board with an RTS pulse, and return the start of the boot.",
  effect: "device",
  needs: ["open", "reset"],
  input: { port },
  run: (args, call) =>
    runOnBoard("reset", args.port, {}, call).catch((error: unknown) => {
      if (codeOf(error) !== "unsupported") throw error;
      throw unsupported(messageOf(error), "With the monitor running, ask the user to press the board's reset button.");
    }),
});
