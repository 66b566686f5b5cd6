import { BenchError, invalidArgument, limitExceeded, reportOf } from "../../base/errors.ts";
import { isTable, type Table } from "../../base/table.ts";
import { lineOf, parseTomlFile } from "../../base/toml-file.ts";
import { isCheck, MAX_FILE_BYTES, MAX_STEPS, STEPS_VERSION } from "../record/format.ts";
import type { Environment } from "./environment.ts";
import { KeyMistake, type PlannedStep, planStep } from "./planned-step.ts";

function stepTables(path: string, text: string, table: Table): unknown[] {
  const { version, step = [], ...unknown } = table;
  if (typeof version === "number" && version > STEPS_VERSION) {
    throw new BenchError(
      "steps_too_new",
      `${path} is a steps file of version ${version}, and this Benchwire reads up to version ${STEPS_VERSION}.`,
      "Update Benchwire.",
    );
  }
  if (version !== 1 && version !== STEPS_VERSION) {
    throw invalidArgument(
      `${path} does not begin with version = ${STEPS_VERSION}.`,
      'Put that line before the first [[step]]. export with format "steps" writes such a file.',
    );
  }
  const [key] = Object.keys(unknown);
  if (key !== undefined || !Array.isArray(step))
    throw invalidArgument(
      `${path}, line ${lineOf(text, [key ?? "step"])}: ${key ? `unknown key ${key}` : "step is no list of steps"}.`,
      "Begin each step with [[step]].",
    );
  if (step.length > MAX_STEPS) throw limitExceeded(`${path} has more than ${MAX_STEPS} steps.`, "Split it.");
  return step;
}

/** Reads and checks a whole file, so that every mistake that needs no device is found before anything is sent. */
export async function readSteps(path: string, environment: Environment): Promise<PlannedStep[]> {
  const file = parseTomlFile(path, MAX_FILE_BYTES);
  if (!file) throw invalidArgument(`${path} does not exist.`, "Give the path of a steps file.");
  const tables = stepTables(path, file.text, file.table);
  const rows = file.text.split("\n");
  const headers = rows.flatMap((row, index) => (/^\s*\[\[\s*step\s*\]\]/.test(row) ? index + 1 : []));
  const steps: PlannedStep[] = [];
  for (const [index, table] of tables.entries()) {
    const line = headers.length === tables.length ? headers[index] : undefined;
    try {
      steps.push({ ...(await planStep(table, environment)), line, version: Number(file.table.version) });
    } catch (error) {
      const { code, message, hint } = reportOf(error);
      const own = rows.slice((line ?? 1) - 1, (headers[index + 1] ?? rows.length + 1) - 1).join("\n");
      const key = error instanceof KeyMistake && isTable(table) && (error.key[0] ?? "") in table ? error.key : [];
      const place = `${path}${line ? `, line ${line - 1 + lineOf(own, ["step", 0, ...key])}` : ""}, step ${index + 1}`;
      throw new BenchError(code, `${place}: ${environment.hide(message)}`, hint);
    }
  }
  if (steps.some(isCheck)) return steps;
  throw invalidArgument(
    `No step of ${path} checks anything, so it would pass whatever the device says.`,
    "Add until, fail_on or expect.lines to a step. Waiting for a prompt is not enough.",
  );
}
