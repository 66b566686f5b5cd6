// A limit is a constant whose doc comment has `@limit WHAT. @past WHAT HAPPENS.`
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { runInNewContext } from "node:vm";
import ts from "typescript";
import { findAll, tagOn } from "../source.mjs";
import { page, table } from "./markdown.mjs";

const INTRODUCTION = `Every limit, with its value and what happens past it.

A refused call does nothing, and its error names the limit and a next step. The [code](errors.md) is \`limit_exceeded\`
unless the table gives another. What a device prints is never refused: a limit on it bounds only what one view shows or
what memory holds.`;

/** The page's sections, and how the paths in `src` begin whose limits they list. The longest beginning wins. */
const SECTIONS = {
  "Calls and connections": ["base", "tools", "connection", "transport", "text", "guard"],
  "Protocols and transfers": ["protocol", "transfer"],
  "Builds and tests": ["firmware", "board", "testing"],
  "Crashes and debugging": ["crash", "bench/crash", "journal/crash", "symbols", "debug"],
  Telemetry: ["telemetry"],
  "Stored files": ["journal", "devices", "steps"],
  "Servers and the web page": ["mcp", "bench", "ipc", "web", "api", "cli"],
  Dialects: ["dialects"],
};

/** A constant's name says what it counts. Each scale is listed from its largest unit down. */
const SCALES = [
  [/bytes$/i, { GiB: 2 ** 30, MiB: 2 ** 20, KiB: 2 ** 10, bytes: 1 }],
  [/(_MS|Ms)$/, { h: 3_600_000, min: 60_000, s: 1000, ms: 1 }],
  [/(chars|characters|length)$/i, { characters: 1 }],
  [/./, { "": 1 }],
];

const parse = (path) => ts.createSourceFile(path, readFileSync(path, "utf8"), ts.ScriptTarget.Latest, true);
const hasValue = (node) => ts.isVariableDeclaration(node) || ts.isPropertyAssignment(node);

/** The declaration of a constant that `file` has or imports. */
function constantIn(file, name) {
  const [found] = findAll(
    file,
    (node) => (ts.isVariableDeclaration(node) || ts.isImportSpecifier(node)) && node.name.text === name,
  );
  if (!found) throw new Error(`A limit in ${file.fileName} depends on ${name}, which is no constant.`);
  if (ts.isVariableDeclaration(found)) return found;
  const { moduleSpecifier } = ts.findAncestor(found, ts.isImportDeclaration);
  return constantIn(parse(join(dirname(file.fileName), moduleSpecifier.text)), name);
}

/** Computes a constant without running its module, since most limits are not exported. */
function evaluate({ initializer }) {
  const expression = ts.isAsExpression(initializer) ? initializer.expression : initializer;
  const names = findAll(expression, (node) => ts.isIdentifier(node) && node.parent.name !== node);
  const scope = names.map(({ text }) => [text, evaluate(constantIn(initializer.getSourceFile(), text))]);
  return runInNewContext(`(${expression.getText()})`, Object.fromEntries(scope));
}

/** Every limit in `src`. The tests that try each refusal read this too. */
export function readLimits() {
  const paths = readdirSync("src", { recursive: true }).filter((path) => path.endsWith(".ts"));
  return paths
    .map((path) => path.replaceAll(sep, "/"))
    .sort()
    .filter((path) => readFileSync(`src/${path}`, "utf8").includes("@limit"))
    .flatMap((path) =>
      findAll(parse(`src/${path}`), (node) => hasValue(node) && tagOn(node, "limit")).map((node) => ({
        path,
        name: node.name.text,
        value: evaluate(node),
        what: tagOn(node, "limit").replace(/\.$/, ""),
        past: tagOn(node, "past"),
      })),
    );
}

function amount({ name, value }) {
  const [, units] = SCALES.find(([ending]) => ending.test(name));
  const [unit, size] = Object.entries(units).find(([, size]) => value % size === 0);
  return `${(value / size).toLocaleString("en-US")} ${unit}`.trim();
}

function placeOf(path) {
  const places = Object.values(SECTIONS).flatMap((starts) => starts.filter((start) => path.startsWith(start)));
  if (places.length === 0) throw new Error(`src/${path} has a limit, but no place in SECTIONS.`);
  return places.sort().at(-1);
}

export function limitsPage() {
  const limits = readLimits();
  const sections = Object.entries(SECTIONS).map(([title, places]) => {
    const listed = places.flatMap((place) => limits.filter(({ path }) => placeOf(path) === place));
    const rows = listed.map((limit) => [limit.what, amount(limit), limit.past]);
    return [`## ${title}`, table(["What", "Limit", "Past it"], rows)];
  });
  return page("Limits", INTRODUCTION, sections);
}
