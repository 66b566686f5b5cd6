import type * as z from "zod";
import { BenchError, invalidArgument, limitExceeded } from "../base/errors.ts";
import { isTable } from "../base/table.ts";
import { unquoted } from "../base/unquoted.ts";
import { unknownArgument, usageOf } from "./argument-errors.ts";

/** @limit A path or other short text. @past Refused. */
const MAX_TEXT_CHARACTERS = 4096;

/** The part of JSON Schema that every client accepts: no unions, references or `additionalProperties`. */
export interface JsonSchema {
  type: "string" | "integer" | "number" | "boolean" | "array" | "object";
  description?: string;
  enum?: readonly string[];
  items?: JsonSchema;
  properties?: Record<string, JsonSchema>;
  required?: string[];
  default?: unknown;
}

/** One argument: the schema that clients are shown, and a reader that also accepts their usual deviations from it. */
export interface Argument<Value, Required extends boolean = boolean, Accepted = Value> {
  schema: JsonSchema;
  /** True if the tool always gets a value: the caller's, or the schema's default. */
  required: Required;
  takesEmpty?: true;
  /** The argument is accepted, but left out of the tool's schema. */
  unlisted?: true;
  /** Never set. Its type is what a typed caller may pass, which can be wider than what the tool gets. */
  accepted?: Accepted;
  read(value: unknown, name: string): Value;
}

type Optional<Value, Accepted = Value> = Argument<Value, false, Accepted>;
export type Shape = Record<string, Argument<unknown>>;
type ValueOf<A> = A extends Argument<infer Value, boolean, unknown> ? Value : never;
type AcceptedBy<A> = A extends Argument<unknown, boolean, infer Accepted> ? Accepted : never;
type MustBeGiven<A> = A extends { schema: { default: unknown } } ? false : A extends { required: true } ? true : false;

/** The arguments as a tool gets them, with defaults filled in. */
export type Values<S extends Shape> = {
  [Name in keyof S as S[Name]["required"] extends true ? Name : never]: ValueOf<S[Name]>;
} & {
  [Name in keyof S as S[Name]["required"] extends true ? never : Name]?: ValueOf<S[Name]>;
};

/** The arguments as a typed caller passes them. */
export type Given<S extends Shape> = {
  [Name in keyof S as MustBeGiven<S[Name]> extends true ? Name : never]: AcceptedBy<S[Name]>;
} & {
  [Name in keyof S as MustBeGiven<S[Name]> extends true ? never : Name]?: AcceptedBy<S[Name]>;
};

class WrongType extends BenchError {}

function wrongType(name: string, wanted: string, value: unknown): BenchError {
  const message = `${name} must be ${wanted}, not ${JSON.stringify(value).slice(0, 80)}.`;
  return new WrongType("invalid_argument", message, `Give ${name} as ${wanted}.`);
}

/** Reads one argument. A value of the wrong type gets the argument's whole usage as its hint. */
function readArgument({ read, schema }: Argument<unknown>, value: unknown, name: string): unknown {
  try {
    return read(value, name);
  } catch (error) {
    throw error instanceof WrongType ? invalidArgument(error.message, usageOf(name, schema)) : error;
  }
}

function optional<Value, Accepted = Value>(
  schema: JsonSchema,
  read: Argument<Value>["read"],
): Optional<Value, Accepted> {
  return { schema, required: false, read };
}

export function required<Value, Accepted>(argument: Optional<Value, Accepted>): Argument<Value, true, Accepted> {
  return { ...argument, required: true };
}

export function withDefault<Value>(
  fallback: NoInfer<Value>,
  argument: Optional<Value>,
): Argument<Value, true> & { schema: { default: Value } } {
  return { ...argument, required: true, schema: { ...argument.schema, default: fallback } };
}

export function described<A extends Argument<unknown>>(description: string | undefined, argument: A): A {
  return { ...argument, schema: { ...argument.schema, description } };
}

/** A string of any length, for which "" is a value and does not mean omitted. */
export function verbatim(description?: string): Optional<string> {
  return { ...optional({ type: "string", description }, textOf), takesEmpty: true };
}

function textOf(value: unknown, name: string): string {
  if (typeof value === "string" || typeof value === "number" || typeof value === "boolean") return String(value);
  throw wrongType(name, "a string", value);
}

export function text(description?: string, maxLength = MAX_TEXT_CHARACTERS): Optional<string> {
  return optional({ type: "string", description }, (value, name) => {
    const given = textOf(value, name);
    if (given.length > maxLength) throw limitExceeded(`${name} is longer than ${maxLength} characters.`, "Shorten it.");
    if (given === "") throw wrongType(name, "some text", value);
    return given;
  });
}

export function integer(min: number, max: number, description?: string): Optional<number> {
  return optional({ type: "integer", description }, (value, name) => {
    const number = typeof value === "string" && value.trim() ? Number(value) : value;
    if (typeof number !== "number" || !Number.isInteger(number)) throw wrongType(name, "a whole number", value);
    if (number < min) throw wrongType(name, `at least ${min}`, value);
    if (number > max)
      throw limitExceeded(
        `${name} is ${number}, and the most it can be is ${max}.`,
        `Give ${name} from ${min} to ${max}.`,
      );
    return number;
  });
}

export function decimal(description?: string): Optional<number> {
  return optional({ type: "number", description }, (value, name) => {
    const number = typeof value === "string" && value.trim() ? Number(value) : value;
    if (typeof number === "number" && Number.isFinite(number)) return number;
    throw wrongType(name, "a number", value);
  });
}

export function flag(description?: string): Optional<boolean> {
  return optional({ type: "boolean", description }, (value, name) => {
    const read = unquoted(typeof value === "string" ? value.toLowerCase() : value);
    if (typeof read === "boolean" || read === 0 || read === 1) return Boolean(read);
    throw wrongType(name, "true or false", value);
  });
}

export function choice<const Choice extends string | number>(
  choices: readonly Choice[],
  description?: string,
): Optional<Choice> {
  const schema: JsonSchema =
    typeof choices[0] === "number"
      ? { type: "integer", description }
      : { type: "string", enum: choices.map(String), description };
  const plain = (given: unknown): string => String(given).toLowerCase().replace(/[-_ ]/g, "");
  return optional(schema, (value, name) => {
    const chosen =
      typeof value === "object" ? undefined : choices.find((candidate) => plain(candidate) === plain(value));
    if (chosen === undefined) throw wrongType(name, `one of ${choices.join(", ")}`, value);
    return chosen;
  });
}

export function list<Item>(
  item: Optional<Item>,
  maxItems: number,
  description?: string,
): Optional<Item[], Item | readonly Item[]> {
  return optional({ type: "array", items: item.schema, description }, (value, name) => {
    const parsed = unquoted(value);
    // A list may come encoded as JSON text. For a list of strings, "[1]" stays one string, since a device might print
    // it.
    const encoded =
      Array.isArray(parsed) && (item.schema.type !== "string" || parsed.every((entry) => typeof entry === "string"));
    const items: unknown[] = Array.isArray(value) ? value : encoded ? parsed : [value];
    if (items.length > maxItems)
      throw limitExceeded(`${name} has ${items.length} items, and the most is ${maxItems}.`, "Give fewer.");
    return items.map((entry) => item.read(entry ?? null, name));
  });
}

export function dictionary<Value>(entry: Optional<Value>, description?: string): Optional<Record<string, Value>> {
  return optional({ type: "object", description }, (value, name) => {
    const parsed = unquoted(value);
    if (!isTable(parsed)) throw wrongType(name, "an object", value);
    return Object.fromEntries(Object.entries(parsed).map(([key, field]) => [key, entry.read(field, `${name}.${key}`)]));
  });
}

/** An object whose fields are not listed to clients, to keep the tool list short. */
export function nested<S extends Shape>(shape: S, description?: string): Optional<Values<S>, Given<S>> {
  return optional({ type: "object", description }, (value, name) =>
    readArguments(shape, unquoted(value), name, `${name}.`),
  );
}

/** An object that is checked by a lower layer's zod schema. */
export function checkedBy<Value, Accepted = Value>(
  schema: z.ZodType<Value>,
  description?: string,
): Optional<Value, Accepted> {
  return optional({ type: "object", description }, (value, name) => {
    const result = schema.safeParse(unquoted(value));
    if (result.success) return result.data;
    const [issue] = result.error.issues;
    const where = [name, ...(issue?.path ?? [])].join(".");
    const hint = issue?.code === "too_big" ? `Give a shorter or smaller ${where}.` : description;
    throw invalidArgument(`${where}: ${issue?.message}`, hint ?? `Correct ${name}.`);
  });
}

/** A symbol, so that the mark survives a spread of its shape and is never listed as an argument. */
const IGNORES_UNKNOWN = Symbol("ignores unknown arguments");

/** Marks a shape whose unknown arguments are dropped, where they would be refused. */
export function ignoringUnknown<S extends Shape>(shape: S): S {
  return { ...shape, [IGNORES_UNKNOWN]: true };
}

export function schemaOf(shape: Shape): JsonSchema & { type: "object" } {
  const entries = Object.entries(shape).filter(([, { unlisted }]) => !unlisted);
  const needed = entries
    .filter(([, { required, schema }]) => required && schema.default === undefined)
    .map(([name]) => name);
  const properties = Object.fromEntries(entries.map(([name, { schema }]) => [name, schema]));
  return { type: "object", properties, ...(needed.length > 0 && { required: needed }) };
}

/**
 * Checks and converts a call's arguments. `null` means omitted, and so does `""` unless the argument takes it. An
 * omitted argument has no key in the result.
 */
export function readArguments<S extends Shape>(shape: S, given: unknown, owner: string, prefix = ""): Values<S> {
  if (!isTable(given)) throw wrongType(owner, "an object", given);
  const values: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(given)) {
    const argument = Object.hasOwn(shape, name) ? shape[name] : undefined;
    if (!argument && IGNORES_UNKNOWN in shape) continue;
    if (!argument) throw unknownArgument(owner, name, Object.keys(shape));
    if (value === null || value === undefined || (value === "" && !argument.takesEmpty)) continue;
    values[name] = readArgument(argument, value, prefix + name);
  }
  for (const name in shape) {
    const { required, schema } = shape[name] as Argument<unknown>;
    if (!required || name in values) continue;
    if (schema.default === undefined) throw invalidArgument(`${owner} needs ${name}.`, usageOf(prefix + name, schema));
    values[name] = schema.default;
  }
  return values as Values<S>;
}
