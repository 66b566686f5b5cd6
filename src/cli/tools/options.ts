import { type Command, Option } from "commander";
import type { JsonSchema } from "../../tools/arguments.ts";
import type { Fields, Tool } from "../../tools/tool.ts";

/** The first of these arguments that a tool has is its positional argument. */
const POSITIONAL = ["action", "job", "data", "file", "path", "command", "port", "connection"];
/** The list arguments that are split at commas. Others, such as patterns, may contain commas. */
const COMMA_LISTS = ["values", "connections", "fields"];
const TRUTH = /^(true|false)$/i;

export const kebabCase = (name: string): string => name.replaceAll("_", "-");

/** A flag for a tool's argument. It is stored apart from the command's own flags, since `build --project` is not -C. */
class ArgumentOption extends Option {
  override attributeName(): string {
    return `argument ${this.name()}`;
  }
}

function placeholder({ type, enum: choices }: JsonSchema): string {
  if (type === "boolean") return "[true|false]";
  return `<${choices?.join("|") ?? { string: "text", integer: "n", number: "n", array: "item", object: "json" }[type]}>`;
}

function helpOf({ type, description, default: fallback }: JsonSchema, required: boolean): string {
  const notes = [
    description?.replace(/\.+$/, ""),
    type === "array" && "May be repeated",
    fallback === undefined ? required && "Required" : `Default ${fallback}`,
  ];
  return notes.filter(Boolean).join(". ");
}

/**
 * Adds one occurrence of a flag to its earlier value. Values stay text, which the tool parses. Returns undefined if the
 * flag cannot be repeated.
 */
function accumulate(name: string, { type }: JsonSchema, earlier: unknown, text: string): unknown {
  if (type === "array") {
    const more = COMMA_LISTS.includes(name) && !text.startsWith("[") ? text.split(",") : [text];
    return earlier === undefined && more.length === 1 ? text : [earlier ?? [], more].flat();
  }
  const [, key, value] = (type === "object" && /^([^{=]+)=(.*)$/s.exec(text)) || [];
  if (key !== undefined && typeof earlier !== "string") return { ...(earlier as Fields), [key]: value };
  return earlier === undefined ? text : undefined;
}

/** Adds a flag for each of the tool's arguments. Returns a function that gives the parsed arguments. */
export function withToolOptions(command: Command, { input }: Tool): () => Fields {
  const args: Fields = {};
  const positionals: string[] = [];
  for (const [name, { schema, required }] of Object.entries(input)) {
    const take = (text: string | null): void => {
      if (schema.type !== "boolean")
        args[name] =
          accumulate(name, schema, args[name], text ?? "") ??
          command.error(`error: --${kebabCase(name)} is given twice`);
      else if (text !== null && TRUTH.test(text)) args[name] = text.toLowerCase() === "true";
      else {
        args[name] = true;
        // The word after a boolean flag is the positional argument, as in `send --enter hello`.
        if (text !== null) positionals.push(text);
      }
    };
    for (const spelling of new Set([kebabCase(name), name])) {
      const flags = `${name === "connection" ? "-c, " : ""}--${spelling} ${placeholder(schema)}`;
      const option = new ArgumentOption(flags, helpOf(schema, required)).hideHelp(spelling !== kebabCase(name));
      command.addOption(option).on(`option:${spelling}`, take);
    }
    if (schema.type !== "boolean") continue;
    command.addOption(new ArgumentOption(`--no-${kebabCase(name)}`).hideHelp());
    command.on(`option:no-${kebabCase(name)}`, () => take("false"));
  }
  const positionalName = POSITIONAL.find((name) => name in input);
  if (positionalName) command.argument(`[${positionalName}]`, `short for --${positionalName}`);
  command.allowExcessArguments();
  return () => {
    const [first, ...others] = [...command.args, ...positionals];
    if (first === undefined) return args;
    if (positionalName === undefined || others.length > 0 || positionalName in args)
      command.error(`error: '${others[0] ?? first}' belongs to no flag. Quote a value that has spaces.`);
    return { ...args, [positionalName]: first };
  };
}
