import { type BenchError, invalidArgument } from "../base/errors.ts";
import { closeName } from "../base/nearest.ts";

/** As much of an argument's schema as says how to write it. */
interface Form {
  type: string;
  description?: string;
  enum?: readonly string[];
  items?: Form;
}

/** For an argument, the names that callers often use and that spelling would not lead to. */
const USUAL_MISNAMES: Record<string, string[]> = {
  file: ["path", "name"],
  job: ["id"],
  command: ["cmd", "input", "text", "data", "line", "program", "args"],
  data: ["text", "input", "command", "message", "payload", "bytes", "hex"],
  grep: ["pattern", "regex", "search", "query", "filter"],
  until: ["pattern", "expect", "wait_for", "stop_on"],
  lines: ["tail", "n", "count", "limit"],
  since: ["from", "after", "start"],
  from: ["since", "offset"],
  project: ["path", "dir", "folder", "cwd"],
  target: ["board", "chip", "env", "fqbn"],
  port: ["device", "path", "url"],
  connection: ["port", "device", "name", "id", "session"],
  baud: ["speed"],
  enter: ["newline"],
  unit: ["slave", "slave_id", "device_id"],
  address: ["register", "start"],
  count: ["quantity", "length"],
  times: ["runs", "count"],
  print: ["expression", "expressions", "variables"],
  token: ["dry_run"],
};

const TYPE_NAMES: Record<string, string> = {
  string: "a string",
  integer: "a whole number",
  number: "a number",
  boolean: "true or false",
  object: 'an object, {"KEY": VALUE}',
};

function formOf(name: string, { type, enum: choices, items }: Form): string {
  if (choices) return `one of ${choices.join(", ")}`;
  if (items) return `a list, each item ${formOf(name, items)}`;
  return name.endsWith("_ms") ? "a whole number of milliseconds, such as 5000" : (TYPE_NAMES[type] ?? type);
}

/** How to give an argument: its form, then its description. */
export function usageOf(name: string, schema: Form): string {
  const meaning = schema.description ? ` ${schema.description.replace(/\.?$/, ".")}` : "";
  return `Give ${name} as ${formOf(name, schema)}.${meaning}`;
}

/** Suggests a name only if it is likely, since a model takes any suggestion. */
export function unknownArgument(owner: string, name: string, known: readonly string[]): BenchError {
  const meant = Object.keys(USUAL_MISNAMES).find(
    (each) => known.includes(each) && USUAL_MISNAMES[each]?.includes(name),
  );
  const likely = meant ?? closeName(name, known);
  return invalidArgument(
    `${owner} has no argument "${name.slice(0, 64)}".${likely ? ` Did you mean "${likely}"?` : ""}`,
    known.length > 0 ? `It takes: ${known.join(", ")}.` : "It takes none.",
  );
}
