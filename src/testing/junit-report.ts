import { closeSync, lstatSync, openSync, readSync } from "node:fs";
import { dirname, extname } from "node:path";
import { BenchError, invalidArgument, messageOf } from "../base/errors.ts";
import { type JunitCase, junitXml } from "../base/junit.ts";
import { makeFolder, resolveInside } from "../base/paths.ts";
import { replaceFile } from "../base/replace-file.ts";
import type { Tally } from "./tally.ts";

/** How a later call knows that it may replace the file. */
const MARK = "Written by benchwire test";
const HEAD_BYTES = 128;

function isOwnReport(path: string): boolean {
  const head = Buffer.alloc(HEAD_BYTES);
  const fd = openSync(path, "r");
  try {
    readSync(fd, head);
    return head.includes(`<!-- ${MARK} -->`);
  } finally {
    closeSync(fd);
  }
}

function casesOf(tally: Tally): JunitCase[] {
  let unnamed = 0;
  const tests = [...tally.cases.values()].map(({ name, suite, status, file, line, message = "", failures }) => {
    const often = tally.total > 1 ? `Failed in ${failures} of ${tally.total} runs.\n` : "";
    const problem = { kind: "failure" as const, type: "assertion", message, details: often + message };
    return {
      name: name ?? `unnamed test ${++unnamed}`,
      classname: suite,
      file,
      line,
      skipped: status === "skipped" ? message : undefined,
      problem: status === "failed" ? problem : undefined,
    };
  });
  const cutShort = [...tally.groups.values()]
    .filter(({ first }) => first.problem !== undefined)
    .map(({ first, reason, count, output }) => ({
      name: first.lastTest === undefined ? `run ${first.number}` : `run ${first.number}, at ${first.lastTest}`,
      problem: {
        kind: "error" as const,
        type: first.sighting ? "crash" : "incomplete",
        message: reason,
        details: `${count} of ${tally.total} runs: ${reason}`,
      },
      output,
    }));
  const boots =
    tests.length === 0 && tally.total > tally.failed ? [{ name: `${tally.total - tally.failed} good runs` }] : [];
  return [...tests, ...cutShort, ...boots];
}

/** A JUnit report in the project. Its path is checked before the tests, and again before it is written. */
export class JunitReport {
  private readonly projectDir: string;
  private readonly given: string;
  private readonly began = new Date();

  constructor(projectDir: string, given: string) {
    this.projectDir = projectDir;
    this.given = given;
    if (extname(given).toLowerCase() !== ".xml") throw invalidArgument(`junit is "${given}".`, "End its name in .xml.");
    this.checkedPath();
  }

  /** `error` is why not every run was made. A report must not look green then. */
  write(name: string, tally: Tally, error: string | undefined): string {
    const path = this.checkedPath();
    const cases = casesOf(tally);
    if (error) cases.push({ name, problem: { kind: "error", type: "not_run", message: error, details: error } });
    try {
      makeFolder(dirname(path));
      replaceFile(path, junitXml({ name, began: this.began, comment: MARK }, cases));
      return path;
    } catch (failure) {
      throw invalidArgument(`Cannot write ${path}: ${messageOf(failure)}`, "Give junit another path.");
    }
  }

  private checkedPath(): string {
    const path = resolveInside(this.projectDir, this.given);
    const existing = lstatSync(path, { throwIfNoEntry: false });
    if (!existing || (existing.isFile() && isOwnReport(path))) return path;
    throw new BenchError(
      "path_not_allowed",
      `${this.given} exists, and is not an earlier report of \`test\`.`,
      "Give junit a new name, or remove that file.",
    );
  }
}
