import { mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, extname } from "node:path";
import { BenchError, codeOf, invalidArgument, messageOf } from "../base/errors.ts";
import { type JunitCase, junitXml } from "../base/junit.ts";
import { isCheck } from "../steps/record/format.ts";
import { Environment } from "../steps/replay/environment.ts";
import type { PlannedStep } from "../steps/replay/planned-step.ts";
import { Replay } from "../steps/replay/replay.ts";
import { readSteps } from "../steps/replay/steps-file.ts";
import { EXIT, exitCodeOfError } from "./exit-codes.ts";
import type { CommandFlags } from "./flags.ts";
import { untilSignal } from "./lifetime.ts";
import { printable } from "./output.ts";
import { caseName, caseOf, caseText, errorProblem } from "./replay-report.ts";
import { replayTarget } from "./replay-target.ts";

export interface ReplayFlags extends CommandFlags {
  port?: string;
  connection?: string;
  junit?: string;
}

/** Throws if --port or --connection would have no effect, since the steps would then reach the recorded port. */
function checkDestination(file: string, steps: PlannedStep[], { port, connection }: ReplayFlags): void {
  if (port === undefined && connection === undefined) return;
  const flag = port === undefined ? "--connection" : "--port";
  if (port !== undefined && connection !== undefined)
    throw invalidArgument("Both --port and --connection were given.", "Give one of them.");
  if (port === "") throw invalidArgument("--port is empty.", "Name a port, or leave the flag out.");
  const opens = steps.filter(({ call }) => call === "open" || (call === "spawn" && port === undefined));
  const places = new Set(opens.map(({ args }) => args.port ?? args.command));
  if (places.size > 1 || (places.size === 0 && port !== undefined)) {
    throw invalidArgument(
      `${flag} replaces what a file opens, and ${file} opens ${places.size > 1 ? "several" : "no port"}.`,
      'Edit the file. A port can also come from the environment: port = { env = "NAME" }.',
    );
  }
  if (connection !== undefined && steps.some(({ args }) => (args.connection ?? connection) !== connection))
    throw invalidArgument(`${file} names other connections than ${connection}.`, "Leave out --connection.");
}

async function replay(file: string, flags: ReplayFlags, cases: JunitCase[]): Promise<number> {
  const environment = new Environment(process.env);
  const steps = await readSteps(file, environment).catch((error: unknown) => {
    throw codeOf(error) === "invalid_config" ? invalidArgument(messageOf(error), "Correct the file.") : error;
  });
  checkDestination(file, steps, flags);
  for (const step of steps)
    if (flags.port && step.call === "open") step.title = step.title.replace(/^open ["$].*/, () => `open ${flags.port}`);
  const target = await replayTarget(flags, flags.connection);
  const interruption = new AbortController();
  void untilSignal().then(() =>
    interruption.abort(new BenchError("cancelled", "It was interrupted.", "Run it again.")),
  );
  let exitCode: number = EXIT.ok;
  try {
    for await (const outcome of new Replay(target, { ...flags, signal: interruption.signal }).run(steps)) {
      const testCase = caseOf(outcome, cases.length, (text) => environment.hide(text));
      cases.push(testCase);
      process.stdout.write(printable(caseText(testCase, file)));
      if (testCase.problem) exitCode = outcome.miss ? EXIT.failed : exitCodeOfError(outcome.error);
    }
  } finally {
    await target.close();
  }
  const ran = cases.length;
  for (const [index, step] of steps.entries())
    if (index >= ran)
      cases.push({ name: caseName(step, index), line: step.line, ms: 0, skipped: "An earlier step did not pass." });
  process.stdout.write(
    exitCode === EXIT.ok
      ? `Passed. Steps: ${steps.length}, with a check: ${steps.filter(isCheck).length}.\n`
      : `Failed at step ${ran} of ${cases.length}.\n`,
  );
  return exitCode;
}

function junitWriter(file: string, path: string): (cases: JunitCase[]) => void {
  // Require .xml, so that swapping the two paths cannot overwrite the steps.
  if (extname(path).toLowerCase() !== ".xml") throw invalidArgument(`--junit is "${path}".`, "End its name in .xml.");
  const suite = { name: basename(file).replace(/(\.steps)?(\.toml)?$/, ""), file, began: new Date() };
  return (cases) => {
    try {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, junitXml(suite, cases));
    } catch (error) {
      throw invalidArgument(`Cannot write ${path}: ${messageOf(error)}`, "Give --junit another path.");
    }
  };
}

/** `benchwire run`. Returns the exit code. */
export async function runSteps(file: string, flags: ReplayFlags): Promise<number> {
  const report = flags.junit === undefined ? undefined : junitWriter(file, flags.junit);
  const unrun = (error: unknown): JunitCase => ({ name: basename(file), ms: 0, problem: errorProblem(error) });
  // Write a failing report first, so that a killed run does not leave an earlier run's report behind.
  report?.([unrun(new BenchError("unfinished", "The run did not finish.", "It was killed, or is still going."))]);
  const cases: JunitCase[] = [];
  try {
    return await replay(file, flags, cases);
  } catch (error) {
    cases.push(unrun(error));
    throw error;
  } finally {
    report?.(cases);
  }
}
