import { invalidSvd, SvdElement, svdNumber } from "./elements.ts";

/** What a register takes from the levels above it, unless it says otherwise. */
interface Defaults {
  bits: number;
  access: string;
  resetValue: bigint;
}

/** The device, a peripheral, a cluster or a register, at its address. An array is one of these for each element. */
export interface Place extends Defaults {
  element: SvdElement;
  name: string;
  /** Such as `DMA.CH[2].CTRL`. */
  path: string;
  address: bigint;
}

export interface Field {
  element: SvdElement;
  name: string;
  lsb: number;
  width: number;
  access: string;
}

export interface NamedValue {
  name: string;
  /** Undefined for the name of all other values. */
  value: bigint | undefined;
  /** The bits that may be anything. */
  ignored: bigint;
}

const MAX_ARRAY_LENGTH = 8192;
const MAX_REGISTER_BITS = 64;

export const isRegister = ({ element }: Place): boolean => element.tag === "register";
export const maskOf = ({ lsb, width }: Field): bigint => ((1n << BigInt(width)) - 1n) << BigInt(lsb);

/** Arrays and derived elements are expanded only when asked for, so a small file cannot take much memory. */
export function parseSvd(text: string): Place {
  const element = SvdElement.parse(text);
  if (element.members.length === 0) throw invalidSvd("it has no peripheral");
  const defaults = defaultsOf(element, { bits: 32, access: "read-write", resetValue: 0n });
  return { element, name: element.name, path: "", address: 0n, ...defaults };
}

function defaultsOf(element: SvdElement, above: Defaults): Defaults {
  return {
    bits: Number(element.number("size") ?? above.bits),
    access: element.text("access")?.toLowerCase() ?? above.access,
    resetValue: svdNumber(element.text("resetValue") ?? "") ?? above.resetValue,
  };
}

function indexesOf(element: SvdElement, count: number): (index: number) => string {
  const list = element.text("dimIndex") ?? `0-${count - 1}`;
  const [, number, letter] = /^(?:(\d+)\s*-\s*\d+|([A-Z])\s*-\s*[A-Z])$/.exec(list) ?? [];
  if (number) return (index) => String(Number(number) + index);
  if (letter) return (index) => String.fromCharCode(letter.charCodeAt(0) + index);
  const names = list.split(",");
  if (names.length !== count) throw invalidSvd(`${element.name} has ${count} elements and ${names.length} indexes`);
  return (index) => names[index]?.trim() ?? "";
}

/** Each name that an element stands for, with its distance from the first. */
function* instancesOf(element: SvdElement): Generator<[name: string, distance: bigint]> {
  // An element that derives from an array, under a name with no %s, is a single one.
  if (!element.name.includes("%s")) return yield [element.name, 0n];
  const count = Number(element.number("dim") ?? 0);
  const step = element.number("dimIncrement");
  if (count < 1 || count > MAX_ARRAY_LENGTH || step === undefined)
    throw invalidSvd(`${element.name} needs a <dimIncrement>, and a <dim> from 1 to ${MAX_ARRAY_LENGTH}`);
  const indexAt = indexesOf(element, count);
  for (let index = 0; index < count; index++)
    yield [element.name.replace("%s", () => indexAt(index)), step * BigInt(index)];
}

/** The peripherals of the device, or the registers and clusters of a peripheral or cluster. */
export function* placesIn(parent: Place, wanted = (_: SvdElement): boolean => true): Generator<Place> {
  for (const element of parent.element.members) {
    if (!wanted(element)) continue;
    const property = element.tag === "peripheral" ? "baseAddress" : "addressOffset";
    const offset = element.number(property);
    if (offset === undefined) throw invalidSvd(`${element.name} has no <${property}>`);
    const defaults = defaultsOf(element, parent);
    for (const [name, distance] of instancesOf(element)) {
      const path = parent.path ? `${parent.path}.${name}` : name;
      yield { element, name, path, address: parent.address + offset + distance, ...defaults };
    }
  }
}

/** `CH[2]`, `CH2` and `ch2` are one name. */
export const plainName = (name: string): string => name.replace(/[[\]]/g, "").toLowerCase();

export function named<T extends { name: string }>(candidates: Iterable<T>, name: string): T | undefined {
  const plain = plainName(name);
  let similar: T | undefined;
  for (const candidate of candidates) {
    if (candidate.name === name) return candidate;
    if (plainName(candidate.name) === plain) similar ??= candidate;
  }
  return similar;
}

/** Expands only the members that could have this name, so a fault in another spoils nothing. */
export function findPlace(parent: Place, name: string): Place | undefined {
  const plain = plainName(name);
  const fits = (element: SvdElement): boolean => {
    const [start = "", end] = plainName(element.name).split("%s");
    return end === undefined ? plain === start : plain.startsWith(start) && plain.endsWith(end);
  };
  return named(placesIn(parent, fits), name);
}

export function bytesIn({ bits, path }: Place): number {
  if (bits < 1 || bits > MAX_REGISTER_BITS) throw invalidSvd(`${path} has ${bits} bits`);
  // Some files give only the bits in use. A bus access has 1, 2, 4 or 8 bytes.
  return 2 ** Math.max(0, Math.ceil(Math.log2(bits / 8)));
}

/** A field's lowest bit and width, in whichever of the three notations it states. */
function bitsOf(field: SvdElement): [lsb: number, width: number] {
  const [nearest, ...bases] = field.lineage;
  const source = field.lineage.find((each) => ["bitRange", "lsb", "msb", "bitOffset"].some((key) => each.states(key)));
  const number = (property: string): number => Number(field.number(property) ?? Number.NaN);
  if (source?.states("bitRange")) {
    const [, msb, lsb] = /^\[\s*(\d+)\s*:\s*(\d+)\s*]$/.exec(field.text("bitRange") ?? "") ?? [];
    return [Number(lsb), Number(msb) - Number(lsb) + 1];
  }
  if (!source?.states("bitOffset")) return [number("lsb"), number("msb") - number("lsb") + 1];
  const inherited = bases[0] && !nearest?.states("bitWidth") ? bitsOf(bases[0])[1] : undefined;
  return [number("bitOffset"), inherited ?? Number(field.number("bitWidth") ?? 1)];
}

/** Lowest bits first. */
export function fieldsOf(register: Place): Field[] {
  const fields: Field[] = [];
  for (const element of register.element.members) {
    const [first, width] = bitsOf(element);
    const access = element.text("access")?.toLowerCase() ?? register.access;
    for (const [name, distance] of instancesOf(element)) {
      const lsb = first + Number(distance);
      if (!(width >= 1 && lsb + width <= MAX_REGISTER_BITS) || fields.length > 4 * MAX_REGISTER_BITS)
        throw invalidSvd(`the bits of ${register.path}.${name} are missing or impossible`);
      fields.push({ element, name, lsb, width, access });
    }
  }
  const own = fields.filter(({ element }) => element.parent === register.element);
  const taken = own.reduce((mask, field) => mask | maskOf(field), 0n);
  // An inherited field gives way to the register's own on the same bits.
  return fields.filter((field) => own.includes(field) || !(maskOf(field) & taken)).sort((a, b) => a.lsb - b.lsb);
}

/** A value can have one name when it is read and another when it is written. */
export function namedValuesOf(field: Field, usage: "read" | "write"): NamedValue[] {
  return field.element.members
    .filter((set) => set.text("usage")?.toLowerCase().includes(usage) ?? true)
    .flatMap((set) => set.members)
    .flatMap((element): NamedValue[] => {
      const { name } = element;
      if (/^(?:true|1)$/.test(element.text("isDefault") ?? "")) return [{ name, value: undefined, ignored: 0n }];
      const text = element.text("value") ?? "";
      const binary = /^(?:#|0b)([01x]{1,64})$/i.exec(text)?.[1];
      const value = svdNumber(binary ? `0b${binary.replace(/x/gi, "0")}` : text);
      const ignored = binary ? BigInt(`0b${binary.replace(/1/g, "0").replace(/x/gi, "1")}`) : 0n;
      return value === undefined ? [] : [{ name, value, ignored }];
    });
}
