import ts from "typescript";
import { commentOf, findAll, meaningOf } from "../source.mjs";
import { code, codes, link, page, table } from "./markdown.mjs";

const INTRODUCTION = `Every command, flag, exit code and environment variable of \`benchwire\`.

With no command it serves MCP on stdio. \`--help\` works on every command. A mistake in a flag stops the start.`;

const TOOL_COMMANDS = `Every [tool](tools.md) is a command, and each of its arguments is a flag. Paths are relative to the project.

| Argument | Typed as |
| --- | --- |
| Any | \`--timeout-ms 500\` or \`--timeout_ms=500\`. \`-c\` is \`--connection\` |
| The main one | Also without its flag, as shown below |
| True or false | \`--enter\`, \`--dtr false\`, \`--no-dtr\` |
| A list | The flag repeated, or JSON. \`--values\`, \`--fields\` and \`--connections\` take \`a,b\` |
| An object | JSON, or \`NAME=VALUE\` repeated |

A device's text goes to standard output, and notes such as \`stop: timeout\` to standard error.`;

const ENVIRONMENT = `Benchwire reads these. Toolchains and spawned programs inherit the server's environment, and a
steps file can name variables of its own.`;

/** Help texts start in lower case. A name such as serial-mcp keeps its spelling. */
const capitalised = (text) => text.replace(/^[a-z](?=[a-z]*[ ,])/, (letter) => letter.toUpperCase());

/** The names that the code reads from `process.env`. */
function variablesRead({ program }) {
  const isEnvironment = (node) => node?.getText() === "process.env";
  const namesIn = (node) => {
    if (ts.isPropertyAccessExpression(node)) return isEnvironment(node.expression) ? [node.name.text] : [];
    if (!ts.isVariableDeclaration(node) || !isEnvironment(node.initializer)) return [];
    return (node.name.elements ?? []).map(({ propertyName, name }) => (propertyName ?? name).text);
  };
  const files = program.getRootFileNames().map((name) => program.getSourceFile(name));
  return files.flatMap((file) => findAll(file, (node) => namesIn(node).length > 0).flatMap(namesIn));
}

/** A variable that is read but not declared gets an empty row, which fails the check. */
function environmentRows(source) {
  const declared = findAll(source.program.getSourceFile("src/base/environment.d.ts"), ts.isPropertySignature);
  const comments = new Map(declared.map(({ name, symbol }) => [name.text, commentOf(symbol)]));
  return [...new Set([...comments.keys(), ...variablesRead(source)])].map((name) => [
    code(name),
    comments.get(name) ?? "",
  ]);
}

export function commandsPage(source, { EXIT, GUARDED_TOOLS, newProgram, withCommands }) {
  const { checker, exported } = source;
  const program = withCommands(newProgram());
  const flagsType = checker.getDeclaredTypeOfSymbol(exported("src/cli/flags.ts", "CommandFlags"));
  const exitType = checker.getTypeOfSymbol(exported("src/cli/exit-codes.ts", "EXIT"));

  const flagRow = (option) => {
    const { flags, description, argChoices, defaultValue } = option;
    const choices = argChoices && `One of ${codes(argChoices)}`;
    const fallback = typeof defaultValue === "string" && `Default: ${code(defaultValue)}`;
    const comment = commentOf(flagsType.getProperty(option.attributeName()));
    return [code(flags), meaningOf(capitalised(description), choices, comment, fallback)];
  };
  const usage = (command) =>
    [
      command.name(),
      ...command.registeredArguments.map((argument) =>
        argument.required ? `<${argument.name()}>` : `[${argument.name()}]`,
      ),
    ].join(" ");
  const toolOf = (command) => GUARDED_TOOLS.find(({ name }) => name === command.name().replaceAll("-", "_"));
  const isServerFlag = ({ flags }) => program.options.some((option) => option.flags === flags);

  const toolCommands = program.commands.filter(toolOf);
  const visible = (command) => command.options.filter(({ hidden }) => !hidden);
  const everyToolHas = ({ flags }) =>
    toolCommands.every(({ options }) => options.some((option) => option.flags === flags));
  const clientFlags = toolCommands[0].options.filter(({ hidden }) => hidden).map(({ long, short }) => long ?? short);

  function commandSection(command) {
    const own = visible(command).filter((option) => !isServerFlag(option) && option.long !== "--pid");
    const rows = command.registeredArguments.map((argument) => [
      code(argument.name()),
      meaningOf(capitalised(argument.description)),
    ]);
    const takes = visible(command).some(isServerFlag)
      ? "Server flags"
      : command.options.length > own.length && "Client flags";
    return [
      `### ${command.name()}`,
      `${code(`benchwire ${usage(command)}`)}: ${command.description()}.${takes ? ` Takes the ${link(takes, takes.toLowerCase())}.` : ""}`,
      table(["Argument", "Meaning"], [...rows, ...own.map(flagRow)]),
    ];
  }

  const isArgument = (command, option) => option.name().replaceAll("-", "_") in toolOf(command).input;
  const toolRow = (command) => {
    const flags = visible(command).filter((option) => isArgument(command, option));
    return [
      `[${code(usage(command))}](tools.md#${toolOf(command).name})`,
      flags.length > 0 ? code(flags.map(({ long }) => long).join(" ")) : "-",
    ];
  };
  const extraRows = toolCommands.flatMap((command) =>
    visible(command)
      .filter((option) => !isArgument(command, option) && !everyToolHas(option))
      .map(flagRow)
      .map(([flags, meaning]) => [`${flags}, on ${code(command.name())}`, meaning]),
  );
  const [pidRow, jsonRow] = ["--pid", "--json"].map((name) =>
    flagRow(toolCommands[0].options.find(({ long }) => long === name)),
  );

  return page(
    "Commands",
    INTRODUCTION,
    "## Server flags",
    table(["Flag", "Meaning"], program.options.map(flagRow)),
    "## Client flags",
    `A command that goes to a running server takes ${codes(clientFlags)}, as above. Give it the server's \`--state-dir\`.`,
    table(["Flag", "Meaning"], [pidRow]),
    "## Commands",
    program.commands.filter((command) => !toolOf(command)).map(commandSection),
    "## Tools as commands",
    TOOL_COMMANDS,
    `Each takes the ${link("Client flags", "client flags")}, and these:`,
    table(["Flag", "Meaning"], [jsonRow, ...extraRows]),
    table(["Command", "Flags"], toolCommands.map(toolRow)),
    "## Exit codes",
    table(
      ["Code", "Meaning"],
      Object.entries(EXIT).map(([name, value]) => [value, commentOf(exitType.getProperty(name))]),
    ),
    "## Environment variables",
    ENVIRONMENT,
    table(["Variable", "Meaning"], environmentRows(source)),
  );
}
