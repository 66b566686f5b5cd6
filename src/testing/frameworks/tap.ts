// The Test Anything Protocol, versions 12 to 14, and the Linux kernel's KTAP.
import { addToMessage, type Framework, type TestCase } from "../suite.ts";

const HEADER = /^K?TAP version \d+$/;
const PLAN = /^1\.\.(\d+)(?: *#.*)?$/;
const POINT = /^(not )?ok(?: (\d+))?(?: |$)(?:- ?)?(.*)/;
const DIRECTIVE = /(?:^| )# *(?:SKIP|TODO)\S* *(.*)/i;
const SUBTEST = /^# Subtest: (.+)/;
/** A place in a diagnostic: Test::More's "at FILE line N.", or FILE:LINE. */
const PLACE = /^(?:at (\S+) line (\d+)\.$|(?:location: |at )?['"]?(?:file:\/\/)?(\S+\.\w+):(\d+)\b)/;
/** The keys of a YAML block that say nothing about the failure. */
const UNHELPFUL_KEYS = ["duration_ms", "type", "failureType", "code", "name", "stack", "location", "operator", "at"];

/** The test points at one depth of subtests. */
interface Level {
  indent: number;
  planned?: number;
  count: number;
  numbers: Set<number>;
  /** A number that came twice, so that a test which the count covers never reported. */
  duplicate?: number;
  failed: boolean;
}

const newLevel = (indent: number): Level => ({ indent, count: 0, numbers: new Set(), failed: false });

function planProblem({ planned, count, numbers, duplicate }: Level): string | undefined {
  if (planned === undefined) return undefined;
  const plan = `The plan says ${planned} tests, but the output has`;
  if (planned !== count) return `${plan} ${count}.`;
  if (duplicate !== undefined) return `${plan} test ${duplicate} twice.`;
  const outside = [...numbers].find((number) => number > planned);
  return outside === undefined ? undefined : `${plan} a test ${outside}.`;
}

export const tap: Framework = (suite) => {
  let top = newLevel(0);
  let subtests: Level[] = [];
  /** The failure that the diagnostics which follow are about. */
  let failing: TestCase | undefined;
  let yaml: { indent: number; key: string } | undefined;
  let finishedPlan: number | undefined;

  const levelAt = (indent: number): Level => {
    if (indent > (subtests.at(-1) ?? top).indent) subtests.push(newLevel(indent));
    return subtests.at(-1) ?? top;
  };

  const endIfComplete = (planCameLast: boolean): void => {
    if (top.planned === undefined || (top.count < top.planned && !planCameLast)) return;
    suite.endRound(planProblem(top));
    finishedPlan = top.planned;
    top = newLevel(0);
  };

  const diagnose = (text: string, shown: string): void => {
    if (!failing) return;
    const [, perlFile, perlLine, file = perlFile, line = perlLine] = PLACE.exec(text) ?? [];
    const isFirstPlace = file && !failing.file;
    if (isFirstPlace) Object.assign(failing, { file, line: Number(line) });
    if (!perlFile) addToMessage(failing, isFirstPlace ? shown.replace(`${file}:${line}: `, "") : shown);
  };

  const readYaml = (block: NonNullable<typeof yaml>, indent: number, text: string): void => {
    const [, key, value = ""] = /^(\w+): *(?:[|>][+-]?$)?(.*)/.exec(text) ?? [];
    const opensKey = key !== undefined && indent === block.indent;
    if (opensKey) block.key = key;
    if (failing && key === "file") failing.file ??= value;
    else if (failing && key === "line") failing.line ??= Number(value) || undefined;
    else if (block.key === "location" || block.key === "at") diagnose(text, "");
    else if (!UNHELPFUL_KEYS.includes(block.key))
      diagnose("", opensKey && (key === "message" || key === "error") ? value : text);
  };

  const readPoint = (indent: number, [, not, number, rest = ""]: RegExpExecArray): void => {
    const children = subtests.filter((level) => level.indent > indent);
    subtests = subtests.filter((level) => level.indent <= indent);
    const level = levelAt(indent);
    if (level === top && top.count === 0 && finishedPlan && Number(number) === finishedPlan + 1)
      suite.abort(`The plan says ${finishedPlan} tests, but the output has more.`);
    if (level === top && top.count > 1 && number === "1") suite.begin();
    level.count++;
    if (level.numbers.has(Number(number))) level.duplicate ??= Number(number);
    if (number !== undefined) level.numbers.add(Number(number));
    for (const child of children) suite.problem ??= planProblem(child);

    const directive = DIRECTIVE.exec(rest);
    const name = rest.slice(0, directive?.index).replace(/\\([#\\])/g, "$1") || `test ${number ?? level.count}`;
    const test: TestCase = { name, status: directive ? "skipped" : not ? "failed" : "passed" };
    addToMessage(test, directive?.[1] ?? "");
    const failed = test.status === "failed";
    const childFailed = children.some((child) => child.failed);
    level.failed ||= failed || childFailed;
    // A group's own line is a test only if it fails for a reason that none of its subtests gave.
    const counts = !children.some(({ count }) => count > 0) || (failed && !childFailed);
    failing = counts && failed ? test : undefined;
    if (counts) suite.add(test);
    if (level === top) endIfComplete(false);
  };

  return {
    line(whole) {
      const text = whole.trimStart();
      const indent = whole.length - text.length;
      if (yaml && (text === "" || indent >= yaml.indent)) {
        if (text === "..." && indent === yaml.indent) yaml = undefined;
        else readYaml(yaml, indent, text);
        return;
      }
      yaml = text === "---" && indent > 0 ? { indent, key: "" } : undefined;
      const point = POINT.exec(text);
      const [, planned] = PLAN.exec(text) ?? [];
      const [, subtest] = SUBTEST.exec(text) ?? [];
      // Many devices answer a command with a bare "ok".
      const isAnswer = suite.state !== "running" || (whole === "ok" && top.numbers.size > 0);
      if (point && (point[2] !== undefined || !isAnswer)) {
        readPoint(indent, point);
      } else if (planned) {
        const level = levelAt(indent);
        failing = undefined;
        if (level === top && top.planned !== undefined) return suite.begin();
        level.planned = Number(planned);
        suite.advance();
        if (level === top) endIfComplete(top.count > 0);
      } else if (indent === 0 && HEADER.test(text)) {
        suite.begin();
      } else if (text.startsWith("Bail out!")) {
        suite.abort(text);
      } else if (subtest) {
        failing = undefined;
        suite.start(subtest);
      } else if (text.startsWith("#")) {
        diagnose(text.slice(1).trim(), text.slice(1));
      }
    },
  };
};
