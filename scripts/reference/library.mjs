import ts from "typescript";
import { commentOf, pascalCase } from "../source.mjs";
import { code, page, table } from "./markdown.mjs";

const INTRODUCTION = `Everything that the package \`benchwire\` exports to scripts and tests.

It is an ES module with its own type declarations. [The guide](../guides/library.md) has examples.`;

const METHODS = `\`bench.TOOL(args, options)\` takes its tool's arguments and resolves to its result. \`options\` is a
[\`CallOptions\`](#calloptions), or only its signal. A call waits however long it takes: only with \`wait_ms\` can it resolve
to a \`RunningJob\`. One that needs approval sends nothing and resolves to a \`DryRunResult\`, so a field such as \`ok\` may be
undefined until you have checked \`dry_run\`.`;

export function libraryPage({ checker, exportsOf, exported }, { GUARDED_TOOLS }) {
  const toolsIn = (alias) =>
    checker.getDeclaredTypeOfSymbol(exported("src/api/tool-types.ts", alias)).types.map(({ value }) => value);
  const [dryRunTools, jobTools] = [toolsIn("DryRunTool"), toolsIn("JobTool")];
  const methodRow = ({ name }) => {
    const results = [
      `${pascalCase(name)}Result`,
      dryRunTools.includes(name) && "DryRunResult",
      jobTools.includes(name) && "RunningJob",
    ];
    return [
      `[${code(name)}](tools.md#${name})`,
      code(`${pascalCase(name)}Arguments`),
      results.filter(Boolean).map(code).join(", "),
    ];
  };

  const memberRow = (member) => {
    const name = code(member.name.getText()) + (member.questionToken ? "?" : "");
    const type = ts.isMethodSignature(member)
      ? `(${member.parameters.map((parameter) => parameter.getText()).join(", ")}) => ${member.type.getText()}`
      : member.type.getText();
    return [name, code(type), commentOf(member.symbol)];
  };

  function section(symbol) {
    const [node] = symbol.declarations;
    const signature =
      ts.isFunctionDeclaration(node) && checker.signatureToString(checker.getSignatureFromDeclaration(node));
    return [
      `## ${symbol.name}`,
      signature && code(symbol.name + signature),
      commentOf(symbol),
      table(
        ["Member", "Type", "Meaning"],
        (node.members ?? []).filter(({ name, initializer }) => name && !initializer).map(memberRow),
      ),
    ];
  }

  // The types of tool-types.ts are the tools' own, which their page lists.
  const own = exportsOf("src/api/index.ts").filter(
    ({ declarations: [node] }) => !node.getSourceFile().fileName.endsWith("tool-types.ts"),
  );
  const isAlias = ({ flags }) => flags & ts.SymbolFlags.TypeAlias;
  return page(
    "Library",
    INTRODUCTION,
    own.filter((symbol) => !isAlias(symbol)).map(section),
    "## Methods",
    METHODS,
    table(["Method", "Arguments", "Resolves to"], GUARDED_TOOLS.map(methodRow)),
    "## Other types",
    "The types that are nested in results are exported too, such as `ResolvedCrash` and `Diagnostic`.",
    table(
      ["Type", "Meaning"],
      own.filter(isAlias).map((symbol) => [code(symbol.name), commentOf(symbol)]),
    ),
  );
}
