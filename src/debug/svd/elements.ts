// The elements of a CMSIS-SVD file, with `derivedFrom` followed on demand.
import { parseXml, XmlElement } from "@rgrove/parse-xml";
import { EXAMPLE_LINES } from "../../base/config-examples.ts";
import { BenchError, messageOf } from "../../base/errors.ts";

const TAGS = new Set(["peripheral", "cluster", "register", "field", "enumeratedValues", "enumeratedValue"]);
const WRAPPERS = new Set(["peripherals", "registers", "fields"]);
const MAX_DERIVATIONS = 16;

export function invalidSvd(problem: string): BenchError {
  return new BenchError(
    "invalid_svd",
    `The SVD file cannot be used: ${problem.slice(0, 200)}.`,
    `Correct it, or name another as ${EXAMPLE_LINES.svd}.`,
  );
}

/** SVD writes numbers in decimal, in hex with 0x, and in binary with # or 0b. */
export function svdNumber(text: string): bigint | undefined {
  const digits = text.replace(/^\+/, "").replace(/^#/, "0b");
  return /^(?:\d{1,20}|0x[\da-f]{1,16}|0b[01]{1,64})$/i.test(digits) ? BigInt(digits) : undefined;
}

export class SvdElement {
  readonly tag: string;
  readonly name: string;
  readonly parent: SvdElement | undefined;
  private readonly derivedFrom: string | undefined;
  private readonly texts = new Map<string, string>();
  private readonly own: SvdElement[] = [];
  private ancestry: SvdElement[] | undefined;
  private merged: SvdElement[] | undefined;
  private resolving = false;

  private constructor(xml: XmlElement, parent?: SvdElement) {
    this.tag = xml.name;
    this.parent = parent;
    this.derivedFrom = xml.attributes.derivedFrom?.trim();
    this.readChildren(xml);
    this.name = this.texts.get("name") ?? "";
  }

  /** Returns the `device` element. */
  static parse(text: string): SvdElement {
    try {
      // Vendors' descriptions have HTML entities and control characters, which XML forbids.
      const { root } = parseXml(text.replace(/[\0-\x08\v\f\x0e-\x1f]/g, " ").trimStart(), {
        ignoreUndefinedEntities: true,
      });
      if (root?.name === "device") return new SvdElement(root);
    } catch (error) {
      throw invalidSvd(
        error instanceof RangeError ? "it is nested too deeply" : (messageOf(error).split("\n")[0] ?? ""),
      );
    }
    throw invalidSvd("its root is not <device>");
  }

  /** This element, the one that it derives from, and so on. */
  get lineage(): SvdElement[] {
    if (this.ancestry) return this.ancestry;
    if (!this.derivedFrom) return [this];
    if (this.resolving) throw invalidSvd(`${this.name} is derived from itself`);
    this.resolving = true;
    try {
      const ancestry = [this, ...this.findBase(this.derivedFrom).lineage];
      if (ancestry.length > MAX_DERIVATIONS) throw invalidSvd(`${this.name} is derived too many times over`);
      this.ancestry = ancestry;
      return ancestry;
    } finally {
      this.resolving = false;
    }
  }

  /** Its inherited members and its own. One of its own replaces an inherited one of the same name. */
  get members(): SvdElement[] {
    if (!this.merged) {
      const names = new Set(this.own.map(({ name }) => name));
      const inherited = this.lineage[1]?.members ?? [];
      // A field's own named values replace all that it would inherit.
      const replaced = this.tag === "field" && this.own.length > 0;
      this.merged = [...inherited.filter(({ name }) => !replaced && !names.has(name)), ...this.own];
    }
    return this.merged;
  }

  /** True if the element itself has this property, and does not only inherit it. */
  states(property: string): boolean {
    return this.texts.has(property);
  }

  text(property: string): string | undefined {
    return this.lineage.find((element) => element.states(property))?.texts.get(property);
  }

  number(property: string): bigint | undefined {
    const text = this.text(property);
    const value = text === undefined ? undefined : svdNumber(text);
    if (text !== undefined && value === undefined) throw invalidSvd(`<${property}> of ${this.name} is "${text}"`);
    return value;
  }

  private readChildren(xml: XmlElement): void {
    for (const child of xml.children) {
      if (!(child instanceof XmlElement)) continue;
      if (TAGS.has(child.name)) this.own.push(new SvdElement(child, this));
      else if (WRAPPERS.has(child.name)) this.readChildren(child);
      else if (child.text.trim()) this.texts.set(child.name, child.text.trim());
    }
  }

  /** A path starts in the nearest enclosing element that has its first name. */
  private findBase(path: string): SvdElement {
    const [first, ...rest] = path.split(".");
    const named = (elements: SvdElement[], name?: string): SvdElement | undefined =>
      elements.find((element) => element !== this && element.name === name);
    const member = (scope: SvdElement | undefined, name?: string): SvdElement | undefined =>
      scope && (named(scope.own, name) ?? named(scope.members, name));
    for (let scope = this.parent; scope; scope = scope.parent) {
      const base = rest.reduce(member, member(scope, first));
      if (base?.tag === this.tag) return base;
    }
    // Named values may be referred to from anywhere, by only as much of their path as is unique.
    for (let scope = this.parent; scope && this.tag === "enumeratedValues"; scope = scope.parent) {
      const base = scope.findDescendant((each) => each !== this && each.tag === this.tag && each.endsWith(path));
      if (base) return base;
    }
    throw invalidSvd(`${this.name || this.parent?.name} is derived from ${path}, which does not exist`);
  }

  private endsWith(path: string): boolean {
    if (path === this.name) return true;
    return path.endsWith(`.${this.name}`) && Boolean(this.parent?.endsWith(path.slice(0, -this.name.length - 1)));
  }

  private findDescendant(accepts: (element: SvdElement) => boolean): SvdElement | undefined {
    for (const element of this.own) {
      const found = accepts(element) ? element : element.findDescendant(accepts);
      if (found) return found;
    }
    return undefined;
  }
}
