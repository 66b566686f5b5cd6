import { argumentComment, commentOf, meaningOf, paragraphsOn, toolDeclarations } from "../source.mjs";
import { Fields, inSourceOrder } from "./fields.mjs";
import { code, link, page, prose, table } from "./markdown.mjs";

const INTRODUCTION = `Every tool, with its arguments and the fields of its result.

- An argument is optional unless it says Required. \`null\` means omitted, and one item may stand for a list.
- A result leaves out what is empty, also an empty list. A field marked ? may be absent, and so may a shared
  group of fields, such as the wait result of a \`flash\` whose build failed.
- A timeout, a crash or a failed build is a result. A call that cannot be made is an [error](errors.md).
- Over MCP a result is in \`structuredContent\`, and again as shorter text for the model.
- A tool that takes \`token\` may return a [dry run](#dry-run) in place of its result. One that outlasts \`wait_ms\` returns a
  [running job](#running-job).`;

const EFFECTS = {
  none: "Only looks",
  bench: "Changes only Benchwire's state",
  host: "Runs programs or stores settings",
  device: "May not be undoable",
};
const COMMON = ["connection", "token"];
const ARGUMENT_HEAD = ["Argument", "Type", "Meaning"];
const FIELD_HEAD = ["Field", "Type", "Meaning"];

const listing = (opening, names) => names.length > 0 && `${opening}: ${names.join("; ")}.`;

function overview({ GUARDED_TOOLS, selectTools }) {
  const among = (selection, name) => selectTools(selection).some((tool) => tool.name === name);
  const rows = GUARDED_TOOLS.map(({ name, effect }) => [
    link(name, code(name)),
    EFFECTS[effect],
    among({}, name) ? "Always" : "With a guard",
    among({ guarded: true, readOnly: true }, name) ? "Yes" : "No",
  ]);
  return table(["Tool", "Effect", "Listed", "Under `--read-only`"], rows);
}

export function toolsPage(source, values) {
  const { checker, exported } = source;
  const fields = new Fields(source);
  const declarations = toolDeclarations(source);
  const propertyType = (type, name) => checker.getTypeOfSymbol(type.getProperty(name));
  const perTool = (map, name) =>
    propertyType(checker.getDeclaredTypeOfSymbol(exported("src/api/tool-types.ts", map)), name);

  // An argument's type and comment come from the compiler. Its description and default come from the running tool.
  const tools = values.GUARDED_TOOLS.map((tool) => {
    const input = fields.of([propertyType(checker.getTypeAtLocation(declarations.get(tool.name)), "input")]);
    return { ...tool, args: input.map((field) => ({ ...field, ...tool.input[field.name] })) };
  });
  const allArguments = tools.flatMap(({ args }) => args);
  const asListed = ({ declarations: [node] }) => {
    const uses = allArguments.filter(({ declarations }) => declarations.includes(node));
    return uses.find(({ schema }) => schema.description) ?? uses[0];
  };

  function argumentRows({ name, symbol, types, schema, required }) {
    const { words, rows } = fields.describe([propertyType(types[0], "accepted")], name);
    const integer = (schema.items ?? schema).type === "integer";
    const fallback = "default" in schema ? `Default ${schema.default}` : undefined;
    const meaning = meaningOf(schema.description, argumentComment(checker, symbol), fallback);
    const isRequired = meaning && required && !fallback;
    return [
      [code(name), integer ? words.replace("number", "integer") : words, isRequired ? `Required. ${meaning}` : meaning],
      ...rows,
    ];
  }

  const commonRows = [
    ...argumentRows(tools.find(({ name }) => name === "read").args.find(({ name }) => name === "connection")),
    [code("token"), "string", commentOf(perTool("ToolArguments", "send").getProperty("token"))],
  ];
  const isCommon = (argument) => argumentRows(argument)[0].join() === commonRows[0].join();

  function toolSection({ name, description, input, args }) {
    const given = fields.split(args);
    const own = given.own.filter((argument) => !isCommon(argument));
    const common = COMMON.filter((name) => name in input && !own.some((argument) => argument.name === name));
    const result = fields.split(fields.of([perTool("ToolResults", name)]));
    const commonLinks = common.map((name) => link("Common arguments", code(name)));
    return [
      `## ${name}`,
      prose(description),
      paragraphsOn(declarations.get(name)).map(prose),
      table(ARGUMENT_HEAD, inSourceOrder(own).flatMap(argumentRows)),
      listing(own.length > 0 ? "Also takes" : "Takes", [...commonLinks, ...given.links]),
      table(FIELD_HEAD, fields.rows(result.own)),
      listing(result.own.length > 0 ? "Also returns" : "Returns", result.links),
    ];
  }

  function groupSection(group) {
    const { links, own } = fields.split(group.fields, group);
    return [
      `### ${group.title}`,
      group.paragraphs.map(prose),
      group.isArguments
        ? table(ARGUMENT_HEAD, inSourceOrder(own).map(asListed).flatMap(argumentRows))
        : table(FIELD_HEAD, fields.rows(own)),
      listing("Also has", links),
    ];
  }

  return page(
    "Tools",
    INTRODUCTION,
    overview(values),
    tools.map(toolSection),
    "## Shared arguments",
    "### Common arguments",
    table(ARGUMENT_HEAD, commonRows),
    fields.groups.filter(({ isArguments }) => isArguments).map(groupSection),
    "## Shared types",
    fields.groups.filter(({ isArguments }) => !isArguments).map(groupSection),
  );
}
