export interface JunitCase {
  name: string;
  /** These two default to the suite's. */
  classname?: string;
  file?: string;
  line?: number;
  ms?: number;
  output?: string;
  problem?: { kind: "failure" | "error"; type: string; message: string; details: string };
  /** The reason, which may be empty. */
  skipped?: string;
}

const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };

/** XML 1.0 has no way to hold most control characters, half a surrogate pair or U+FFFE, so they are spelt out. */
function xmlText(text: string): string {
  return text
    .replace(/[^\P{Cc}\n\t]|[\p{Cs}\ufffe\uffff]/gu, (character) => {
      const code = character.charCodeAt(0).toString(16);
      return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
    })
    .replace(/[&<>"]/g, (character) => ENTITIES[character] ?? "");
}

function attributes(values: Record<string, string | number | undefined>): string {
  return Object.entries(values)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => ` ${name}="${xmlText(String(value)).replaceAll("\n", "&#10;")}"`)
    .join("");
}

function seconds(ms: number): string {
  return (ms / 1000).toFixed(3);
}

/** A report with one suite. `comment` must be the program's own text. */
export function junitXml(
  suite: { name: string; file?: string; began: Date; comment?: string },
  cases: JunitCase[],
): string {
  const { name, file, began, comment } = suite;
  const count = (kind: string): number => cases.filter(({ problem }) => problem?.kind === kind).length;
  const time = seconds(cases.reduce((sum, { ms = 0 }) => sum + ms, 0));
  const totals = { name, tests: cases.length, failures: count("failure"), errors: count("error"), time };
  const skipped = cases.filter((each) => each.skipped !== undefined).length;
  const rows = cases.flatMap(({ problem, output, ...each }) => [
    `    <testcase${attributes({ name: each.name, classname: each.classname ?? name, file: each.file ?? file, line: each.line, time: seconds(each.ms ?? 0) })}>`,
    ...(each.skipped === undefined ? [] : [`      <skipped${attributes({ message: each.skipped })}/>`]),
    ...(problem
      ? [
          `      <${problem.kind}${attributes({ type: problem.type, message: problem.message })}>${xmlText(problem.details)}</${problem.kind}>`,
        ]
      : []),
    ...(output ? [`      <system-out>${xmlText(output)}</system-out>`] : []),
    "    </testcase>",
  ]);
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    ...(comment ? [`<!-- ${comment} -->`] : []),
    `<testsuites${attributes(totals)}>`,
    `  <testsuite${attributes({ ...totals, skipped, timestamp: began.toISOString().slice(0, 19) })}>`,
    ...rows,
    "  </testsuite>",
    "</testsuites>\n",
  ].join("\n");
}
