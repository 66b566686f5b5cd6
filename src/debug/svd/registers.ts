import { invalidArgument } from "../../base/errors.ts";
import { nearestName } from "../../base/nearest.ts";
import {
  bytesIn,
  type Field,
  fieldsOf,
  findPlace,
  isRegister,
  maskOf,
  named,
  namedValuesOf,
  type Place,
  placesIn,
  plainName,
} from "./device.ts";
import { readHasSideEffect } from "./side-effects.ts";

/** Each call is one access of that many bytes, in the chip's byte order. */
export interface RegisterBus {
  /** Undefined if it cannot be read. */
  read(address: bigint, bytes: number): Promise<bigint | undefined>;
  write(address: bigint, bytes: number, value: bigint): Promise<void>;
}

/** What an SVD name stands for. */
export interface Selection {
  place: Place;
  field?: Field;
}

/** @limit Registers of a printed peripheral. @past Left out. */
const SHOWN_REGISTERS = 64;
/** @limit A printed register or peripheral. @past The rest is left out. */
const SHOWN_CHARACTERS = 1500;
/** How many registers and clusters of one peripheral are looked through. */
const MAX_PLACES = 8192;
const MAX_DEPTH = 8;

const hex = (value: bigint, bytes = 0): string => `0x${value.toString(16).padStart(2 * bytes, "0")}`;
const isWriteOnly = ({ access }: Place | Field): boolean => access.startsWith("write");

/** Splits `USART1.SR`, and CMSIS's spellings `USART1->SR` and `*USART1`. Undefined for any other expression. */
export function namesIn(expression: string): string[] | undefined {
  const names = expression.replace(/^\s*\*(?=\s*\w+\s*$)/, "").split(/\.|->/);
  const trimmed = names.map((name) => name.trim());
  return trimmed.every((name) => /^[a-z_]\w*(?:\[\w+])?$/i.test(name)) ? trimmed : undefined;
}

/** Follows names down from a peripheral. */
export function select(peripheral: Place, names: string[]): Selection {
  let place = peripheral;
  for (const [index, name] of names.entries()) {
    const fields = isRegister(place) ? fieldsOf(place) : undefined;
    const field = fields && named(fields, name);
    if (field && index === names.length - 1) return { place, field };
    if (field) throw invalidArgument(`${place.path}.${field.name} is a field, which has no parts.`, "Print the field.");
    // ST's files repeat the peripheral in some names, as in RCC.RCC_CR.
    const prefixes = ["", `${peripheral.name}_`, `${peripheral.name.replace(/\d+$/, "")}_`];
    const parent = place;
    const [next] = fields ? [] : prefixes.flatMap((prefix) => findPlace(parent, prefix + name) ?? []);
    if (!next) throw noSuchMember(place, name);
    place = next;
  }
  return { place };
}

function noSuchMember({ element, path }: Place, name: string): Error {
  const known = element.members.map((member) => member.name.replace("%s", member.text("dimIndex")?.[0] ?? "0"));
  const nearest = nearestName(name, known.map(plainName));
  const meant = known.find((each) => plainName(each) === nearest);
  return invalidArgument(`${path} has no ${name}.`, meant ? `Did you mean ${meant}?` : `Print ${path} itself.`);
}

function fieldText(field: Field, register: bigint): string {
  const value = (register & maskOf(field)) >> BigInt(field.lsb);
  const names = namedValuesOf(field, "read");
  const name =
    names.find((each) => each.value === (value & ~each.ignored)) ?? names.find((each) => each.value === undefined);
  return `${value < 10n ? value : hex(value)}${name ? ` (${name.name})` : ""}`;
}

/** Joins as many entries as fit, and says how many did not. */
function listed(entries: string[], advice: string, beyond = 0): string {
  let length = 0;
  const shown = entries.filter((entry) => {
    length += entry.length + 2;
    return length <= SHOWN_CHARACTERS;
  });
  const rest = entries.length - shown.length + beyond;
  return `{${[...shown, ...(rest > 0 ? [`… ${rest} more: ${advice}`] : [])].join(", ")}}`;
}

function registersIn(group: Place): Place[] {
  const registers: Place[] = [];
  let visited = 0;
  const visit = (parent: Place, depth: number): void => {
    for (const place of placesIn(parent)) {
      if (++visited > MAX_PLACES || depth > MAX_DEPTH)
        throw invalidArgument(`${group.path} is too large to print whole.`, "Print one of its registers.");
      if (isRegister(place)) registers.push(place);
      else visit(place, depth + 1);
    }
  };
  visit(group, 0);
  return registers;
}

function cannotBeRead(register: Place): boolean {
  const fields = register.element.members;
  const accesses =
    fields.length > 0 ? fields.map((field) => field.text("access") ?? register.access) : [register.access];
  return accesses.every((access) => /^write/i.test(access));
}

async function showGroup(group: Place, bus: RegisterBus): Promise<string> {
  const registers = registersIn(group);
  const bytesOf = (register: Place): bigint[] =>
    Array.from({ length: bytesIn(register) }, (_, index) => register.address + BigInt(index));
  // A register may share its address with another, under a harmless name.
  const delicate = new Set(registers.filter((each) => !cannotBeRead(each) && readHasSideEffect(each)).flatMap(bytesOf));
  const readable = registers.filter((register) => !cannotBeRead(register));
  const entries: string[] = [];
  for (const register of readable.slice(0, SHOWN_REGISTERS)) {
    const name = register.path.slice(group.path.length + 1);
    if (bytesOf(register).some((address) => delicate.has(address))) {
      entries.push(`${name} = <not read: side effects>`);
      continue;
    }
    const value = await bus.read(register.address, bytesIn(register));
    entries.push(`${name} = ${value === undefined ? "<unreadable>" : hex(value)}`);
  }
  return listed(entries, "print them by name", readable.length - entries.length);
}

async function readRegister(register: Place, bus: RegisterBus): Promise<bigint> {
  const value = await bus.read(register.address, bytesIn(register));
  if (value !== undefined) return value;
  throw invalidArgument(
    `${register.path} at ${hex(register.address)} cannot be read.`,
    "Check that its clock is on, and that the SVD file is this chip's.",
  );
}

/** A register with its fields, one field, or the registers of a peripheral or cluster that are safe to read. */
export async function show({ place, field }: Selection, bus: RegisterBus, warnings: Set<string>): Promise<string> {
  if (!isRegister(place)) return showGroup(place, bus);
  if (field ? isWriteOnly(field) : cannotBeRead(place))
    throw invalidArgument(`${field?.name ?? place.path} is write-only.`, "A read would give no true value.");
  const fields = fieldsOf(place).filter((each) => !isWriteOnly(each));
  const value = await readRegister(place, bus);
  if (readHasSideEffect(place)) warnings.add(`Reading ${place.path} may have taken data or cleared a flag.`);
  if (field) return fieldText(field, value);
  const entries = fields.map((each) => `${each.name} = ${fieldText(each, value)}`);
  return `${hex(value, bytesIn(place))}${entries.length > 0 ? ` ${listed(entries, "print them by name")}` : ""}`;
}

/** What to write for a register to stay as it is. Writing back a flag that a 1 clears would clear it. */
function unchanged(register: Place, read: bigint): bigint {
  let value = read;
  for (const field of fieldsOf(register)) {
    const effect = field.element.text("modifiedWriteValues") ?? register.element.text("modifiedWriteValues") ?? "";
    if (effect.startsWith("oneTo")) value &= ~maskOf(field);
    else if (effect.startsWith("zeroTo")) value |= maskOf(field);
    else if (isWriteOnly(field)) value = (value & ~maskOf(field)) | (register.resetValue & maskOf(field));
  }
  return value;
}

const OPERATORS: Record<string, (old: bigint, operand: bigint) => bigint> = {
  "|": (old, operand) => old | operand,
  "&": (old, operand) => old & operand,
  "^": (old, operand) => old ^ operand,
};

/** Writes a register or a field. The operand is one of the field's named values, or else goes to `evaluate`. */
export async function assign(
  { place, field }: Selection,
  { operator, operand: text }: { operator: string; operand: string },
  evaluate: (expression: string) => Promise<bigint | undefined>,
  bus: RegisterBus,
): Promise<void> {
  const path = field ? `${place.path}.${field.name}` : place.path;
  if (!isRegister(place)) throw invalidArgument(`${path} is not a register.`, "Set one of its registers or fields.");
  const parts = field ? [field] : fieldsOf(place);
  if ((parts.length > 0 ? parts : [place]).every(({ access }) => access === "read-only"))
    throw invalidArgument(`${path} is read-only.`, "The chip would ignore the write.");
  const combine = OPERATORS[operator];
  if (operator && (!combine || cannotBeRead(place)))
    throw invalidArgument(`${path} does not take ${operator}=.`, "Use =, or on a readable register |=, &= or ^=.");
  const reads = (field || combine) && !cannotBeRead(place);
  if (reads && readHasSideEffect(place))
    throw invalidArgument(`This would read ${place.path}, which has side effects.`, `Set all of ${place.path} with =.`);

  const names = field ? namedValuesOf(field, "write").filter(({ value }) => value !== undefined) : [];
  const value = (/^\d/.test(text) ? undefined : named(names, text)?.value) ?? (await evaluate(text));
  const bytes = bytesIn(place);
  const width = field?.width ?? 8 * bytes;
  // A mask such as `~8u` has more bits than a small register, which is harmless.
  const fits = (number: bigint): boolean =>
    operator === "&" || (number < 1n << BigInt(width) && number >= -(1n << BigInt(width - 1)));
  if (value === undefined || !fits(value)) {
    const choices = names.map(({ name }) => name);
    const orNamed = choices.length > 0 ? `, or one of ${listed(choices, "see the SVD file")}` : "";
    throw invalidArgument(`${path} cannot be set to ${text}.`, `Give an integer that fits in ${width} bits${orNamed}.`);
  }
  const shift = BigInt(field?.lsb ?? 0);
  const mask = ((1n << BigInt(width)) - 1n) << shift;
  const old = reads ? await readRegister(place, bus) : place.resetValue;
  const kept = field || combine ? unchanged(place, old) : 0n;
  const bits = combine ? combine(field ? old : kept, value << shift) : value << shift;
  await bus.write(place.address, bytes, BigInt.asUintN(8 * bytes, (kept & ~mask) | (bits & mask)));
}
