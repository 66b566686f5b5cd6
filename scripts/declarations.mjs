// Writes the library's declarations into dist/types. Those of the tools are spelled out from their definitions, so
// that a user's compiler needs neither Benchwire's inner classes nor its bundled dependencies.
import { mkdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import ts from "typescript";
import { argumentComment, commentOn, compile, load, meaningOf, pascalCase, toolDeclarations } from "./source.mjs";

const outdir = join(process.env.BENCHWIRE_DIST ?? "dist", "types");

const source = compile(["src/api/index.ts"], { noEmit: false, declaration: true, emitDeclarationOnly: true });
const { program, checker } = source;
const { GUARDED_TOOLS } = await load("src/tools/table.ts");

const comment = (text, indent) =>
  text ? `${indent}/** ${text.replaceAll("*/", "*\\/").replaceAll("\n", " ")} */\n` : "";

const definitions = toolDeclarations(source);

/** Each argument's description, by its declaration. Of the tools that share an argument, only one describes it. */
const descriptions = new Map(
  GUARDED_TOOLS.flatMap(({ name, input }) =>
    checker
      .getTypeOfSymbol(checker.getTypeAtLocation(definitions.get(name)).getProperty("input"))
      .getProperties()
      .map((argument) => [argument.declarations[0], input[argument.name].schema.description])
      .filter(([, description]) => description),
  ),
);

const describe = (property) =>
  meaningOf(descriptions.get(property.declarations[0]), argumentComment(checker, property));

/** The interfaces that results refer to by name: each one's type, and its text once that is known. */
const named = new Map();

function interfaceName(type) {
  const { symbol } = type;
  if (symbol?.flags & ts.SymbolFlags.Class || type.getCallSignatures().length > 0)
    throw new Error(`A tool's arguments or result has ${checker.typeToString(type)}, which is not plain data.`);
  return symbol?.flags & ts.SymbolFlags.Interface && !type.typeArguments?.length ? symbol.name : undefined;
}

function printUnion(types, indent) {
  const members = new Set(types.map((member) => print(member, indent)));
  if (members.has("true") && members.delete("false") && members.delete("true")) members.add("boolean");
  return [...members].join(" | ");
}

function printMembers(type, indent) {
  const inner = `${indent}  `;
  const properties = checker.getPropertiesOfType(type).map((property) => {
    const optional = property.flags & ts.SymbolFlags.Optional;
    const value = checker.getTypeOfSymbol(property);
    const types = value.isUnion() ? value.types : [value];
    const given = optional && types.length > 1 ? types.filter(({ flags }) => !(flags & ts.TypeFlags.Undefined)) : types;
    return `${comment(describe(property), inner)}${inner}${property.name}${optional ? "?" : ""}: ${printUnion(given, inner)};\n`;
  });
  const index = checker.getIndexInfosOfType(type).map((info) => `${inner}[key: string]: ${print(info.type, inner)};\n`);
  return `{\n${[...properties, ...index].join("")}${indent}}`;
}

function print(type, indent) {
  if (type.isUnion()) return printUnion(type.types, indent);
  if (!(type.flags & ts.TypeFlags.Object) && !type.isIntersection()) return checker.typeToString(type);
  if (checker.isTupleType(type))
    return `[${checker
      .getTypeArguments(type)
      .map((item) => print(item, indent))
      .join(", ")}]`;
  if (checker.isArrayType(type)) return `${type.symbol.name}<${print(checker.getTypeArguments(type)[0], indent)}>`;
  const name = interfaceName(type);
  if (!name) return printMembers(type, indent);
  if (!named.has(name)) named.set(name, { type }).get(name).text = printMembers(type, "");
  if (named.get(name).type !== type) throw new Error(`Two interfaces in the tools' results are named ${name}.`);
  return name;
}

/** Declares one type for each tool, and an interface that maps the tools' names to them. */
function declarePerTool(mapName, map, suffix) {
  const types = [];
  const entries = GUARDED_TOOLS.map(({ name, description }) => {
    const type = checker.getTypeOfSymbol(map.getProperty(name));
    const members = (type.isUnion() ? type.types : [type]).map((member) => printMembers(member, ""));
    // TypeScript lets anything pass for `{}`.
    const text = members.join(" | ").replace(/^\{\n\}$/, "Record<string, never>");
    types.push(`export type ${pascalCase(name)}${suffix} = ${text};`);
    return `${comment(meaningOf(description, commentOn(definitions.get(name))), "  ")}  ${name}: ${pascalCase(name)}${suffix};\n`;
  });
  return [...types, `export interface ${mapName} {\n${entries.join("")}}`];
}

function toolTypes() {
  const declarations = source.exportsOf("src/api/tool-types.ts").flatMap((symbol) => {
    const type = checker.getDeclaredTypeOfSymbol(symbol);
    if (symbol.name === "ToolArguments") return declarePerTool(symbol.name, type, "Arguments");
    if (symbol.name === "ToolResults") return declarePerTool(symbol.name, type, "Result");
    const text = print(type, "");
    return text === symbol.name ? [] : [`export type ${symbol.name} = ${text};`];
  });
  const interfaces = [...named].map(([name, { text }]) => `export interface ${name} ${text}`);
  return `${[...declarations, ...interfaces].join("\n\n")}\n`;
}

mkdirSync(outdir, { recursive: true });
writeFileSync(join(outdir, "tool-types.d.ts"), toolTypes());
for (const file of ["src/api/index.ts", "src/api/types.ts"]) {
  const write = (path, text) => writeFileSync(join(outdir, basename(path)), text.replaceAll('.ts"', '.js"'));
  const { emitSkipped } = program.emit(program.getSourceFile(file), write);
  if (emitSkipped) throw new Error(`${file} has errors. \`npm run check\` shows them.`);
}
