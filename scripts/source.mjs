// Reads Benchwire's own source, for the declarations and the reference: its types, its comments and its values.
import { rmSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import ts from "typescript";

/** Compiles `files`, or else all of `src`. */
export function compile(files, moreOptions) {
  const { config } = ts.readConfigFile("tsconfig.json", ts.sys.readFile);
  const { options, fileNames } = ts.parseJsonConfigFileContent(config, ts.sys, ".");
  const program = ts.createProgram(files ?? fileNames, { ...options, ...moreOptions });
  const checker = program.getTypeChecker();
  const exportsOf = (file) => checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)));
  const exported = (file, name) => exportsOf(file).find((symbol) => symbol.name === name);
  return { program, checker, exportsOf, exported };
}

/** Runs `files` as one bundle, and returns all that they export. */
export async function load(...files) {
  // The bundle must lie where its imports of packages resolve.
  const outfile = resolve("node_modules", `.benchwire-source-${process.pid}.mjs`);
  await build({
    stdin: { contents: files.map((file) => `export * from "./${file}";`).join("\n"), resolveDir: "." },
    outfile,
    bundle: true,
    packages: "external",
    format: "esm",
    platform: "node",
  });
  try {
    return await import(pathToFileURL(outfile));
  } finally {
    rmSync(outfile);
  }
}

/** The nodes under `root` that pass `test`, in source order. */
export function findAll(root, test, found = []) {
  if (test(root)) found.push(root);
  ts.forEachChild(root, (child) => void findAll(child, test, found));
  return found;
}

const oneLine = (comment) => (ts.getTextOfJSDocComment(comment) ?? "").replace(/\s+/g, " ").trim();

/** The paragraphs of a declaration's doc comment, without its tags. */
export function paragraphsOn(node) {
  const comment = ts.getJSDocCommentsAndTags(node).findLast(ts.isJSDoc)?.comment;
  return (ts.getTextOfJSDocComment(comment) ?? "").split(/\n\s*\n/).map(oneLine);
}

/** The same on one line. */
export const commentOn = (node) => paragraphsOn(node).join(" ");

/** The text after `@name` in a declaration's doc comment. */
export const tagOn = (node, name) => oneLine(ts.getJSDocTags(node).find((tag) => tag.tagName.text === name)?.comment);

/** The paragraphs of a symbol's comment. A property of an intersection has several declarations: the first comment counts. */
export const paragraphsOf = (symbol) => symbol?.declarations?.map(paragraphsOn).find(([first]) => first) ?? [];

/** The same on one line. */
export const commentOf = (symbol) => paragraphsOf(symbol).join(" ");

/** Joins texts as sentences. Those that give a default are returned apart, since they are no meaning. */
export function splitDefault(...texts) {
  const sentences = texts
    .filter(Boolean)
    .flatMap((text) => text.replace(/(?<![.?…])$/, ".").split(/(?<=\.) (?=Default\b)/));
  const parts = sentences.map((text) => /^(Default\b.*?[.?](?= |$))? ?(.*)$/.exec(text));
  const joined = (group) => [...new Set(parts.map((part) => part[group]).filter(Boolean))].join(" ");
  return { meaning: joined(2), fallback: joined(1) };
}

/** Joins texts as sentences, with any default last. Empty if they give nothing but a default. */
export function meaningOf(...texts) {
  const { meaning, fallback } = splitDefault(...texts);
  return meaning && `${meaning} ${fallback}`.trim();
}

/** The comment on an argument's key in a tool's `input`, or else on the constant that the key is set to. */
export function argumentComment(checker, symbol) {
  const [node] = symbol.declarations;
  if (commentOf(symbol) || ts.isPropertySignature(node)) return commentOf(symbol);
  const constant = ts.isShorthandPropertyAssignment(node)
    ? checker.getShorthandAssignmentValueSymbol(node)
    : checker.getSymbolAtLocation(node.initializer);
  return commentOf(constant?.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(constant) : constant);
}

/** The variable that each tool is defined as, by the tool's name. */
export function toolDeclarations({ program, checker }) {
  const definesTool = (node) => ts.isVariableDeclaration(node) && node.initializer?.expression?.text === "defineTool";
  const files = program.getSourceFiles().filter(({ fileName }) => fileName.includes("src/tools/"));
  const nameOf = (node) => checker.getTypeOfSymbol(checker.getTypeAtLocation(node).getProperty("name")).value;
  return new Map(files.flatMap((file) => findAll(file, definesTool)).map((node) => [nameOf(node), node]));
}

/** A tool's name as it begins the names of its types. */
export const pascalCase = (name) => name.replace(/(?:^|_)(.)/g, (_, letter) => letter.toUpperCase());
