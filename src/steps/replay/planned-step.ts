import { BenchError, invalidArgument, reportOf } from "../../base/errors.ts";
import { nearestName } from "../../base/nearest.ts";
import { isTable, type Table } from "../../base/table.ts";
import { checkPrompt } from "../../connection/settings.ts";
import { Patterns } from "../../connection/wait/patterns.ts";
import { decodePayload, type PayloadEncoding } from "../../protocol/payload.ts";
import { readArguments, type Shape, text } from "../../tools/arguments.ts";
import { milliseconds } from "../../tools/shared-arguments.ts";
import { GUARDED_TOOLS } from "../../tools/table.ts";
import type { Step } from "../record/format.ts";
import { type Environment, isFromEnvironment, partsOf } from "./environment.ts";
import { readExpectation } from "./expectation.ts";

export interface PlannedStep extends Step {
  /** The step's name in reports. It holds no value from the environment. */
  title: string;
  line: number | undefined;
}

const CALLS = GUARDED_TOOLS.filter(({ step }) => step).map(({ name }) => name);
const OWN = { title: text(), pause_ms: milliseconds() };
/** These arguments apply to one approval or client, so a file cannot have them. */
const NOT_IN_A_FILE = ["token", "wait_ms", "cursor"];
const READ_STARTS = ["now", "start", "boot", "previous"];
const SHOWN_FIRST = ["command", "data", "keys", "port", "path", "until", "name"];
const TITLE_CHARACTERS = 60;

function titleOf(call: string, args: Table): string {
  const value = args[SHOWN_FIRST.find((name) => name in args) ?? ""];
  if (value === undefined) return call;
  if (isFromEnvironment(value)) return `${call} $${value.env}`;
  const joined = partsOf(value)
    ?.map((part) => (typeof part === "string" ? part : `$${part.env}`))
    .join("");
  const shown = JSON.stringify(joined ?? (Array.isArray(value) && value.length === 1 ? value[0] : value));
  const hidden = args.secret ? "(secret)" : shown;
  return `${call} ${hidden.length > TITLE_CHARACTERS ? `${hidden.slice(0, TITLE_CHARACTERS)}...` : hidden}`;
}

/** A mistake in one key of a step. */
export class KeyMistake extends BenchError {
  readonly key: string[];

  constructor(key: string[], cause: unknown) {
    const { code, message, hint } = reportOf(cause);
    super(code, message, hint);
    this.key = key;
  }
}

async function atKey<Value>(key: string[], read: () => Value | Promise<Value>): Promise<Value> {
  try {
    return await read();
  } catch (error) {
    throw new KeyMistake(key, error);
  }
}

function shapeOf(call: string): Shape {
  const tool = GUARDED_TOOLS.find(({ name }) => name === call && CALLS.includes(name));
  if (tool) return Object.fromEntries(Object.entries(tool.input).filter(([name]) => !NOT_IN_A_FILE.includes(name)));
  const problem = call ? `call cannot be "${call}". Did you mean "${nearestName(call, CALLS)}"?` : "It has no call.";
  throw invalidArgument(problem, `call is one of: ${CALLS.join(", ")}.`);
}

function readStart(from: unknown): string {
  const start = String(from).toLowerCase();
  if (READ_STARTS.includes(start)) return start;
  throw invalidArgument(`from = "${from}" would differ in each run.`, `Use one of: ${READ_STARTS.join(", ")}.`);
}

/** Checks patterns and payloads now. The tool itself would refuse them only in the middle of the run. */
async function checkContent(call: string, args: Table): Promise<void> {
  const { until, fail_on, match, prompt, data, encoding = "utf8" } = args;
  await atKey(["until"], () => Patterns.compile({ until, match } as Table));
  await atKey(["fail_on"], () => Patterns.compile({ fail_on, match } as Table));
  await atKey(["prompt"], () => checkPrompt(prompt as string | undefined));
  if (call === "send")
    await atKey(["data"], () => decodePayload(String(data ?? ""), encoding as PayloadEncoding, "data"));
}

export async function planStep(table: unknown, environment: Environment): Promise<Omit<PlannedStep, "line">> {
  if (!isTable(table)) throw invalidArgument("It is not a table.", "Begin each step with [[step]].");
  const { call: named = "", expect = {}, title, pause_ms, ...given } = table;
  const call = String(named).toLowerCase();
  const shape = await atKey(["call"], () => shapeOf(call));
  // Check each key alone first, so that an error can name its line.
  const anyKey = Object.entries({ ...shape, ...OWN, expect: text() }).map(([name, each]) => [
    name,
    { ...each, required: false },
  ]);
  for (const [name, value] of Object.entries({ ...given, title, pause_ms }))
    await atKey([name], () =>
      readArguments(Object.fromEntries(anyKey), environment.fill(call, { [name]: value }), call),
    );
  for (const [name, value] of Object.entries(isTable(expect) ? expect : {}))
    await atKey(["expect", name], () => readExpectation({ [name]: value }));

  const args: Table = readArguments(shape, environment.fill(call, given), call);
  if (args.from !== undefined) args.from = await atKey(["from"], () => readStart(args.from));
  await checkContent(call, args);
  const own = readArguments(OWN, { title, pause_ms }, "step");
  const expected = await atKey(["expect"], () => readExpectation(expect));
  return { call, args, expect: expected, ...own, title: own.title ?? titleOf(call, given) };
}
