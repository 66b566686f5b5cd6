// Lists the fields of a type as table rows. A type or constant whose comment has `@shared TITLE` is listed once, under
// that title, and whatever has its fields links there.
import ts from "typescript";
import { commentOn, findAll, meaningOf, paragraphsOn, tagOn } from "../source.mjs";
import { code, codes, link } from "./markdown.mjs";

const { BooleanLiteral, Undefined, Never, Unknown, Object: ObjectFlag } = ts.TypeFlags;
const membersOf = (type) =>
  (type.isUnion() ? type.types : [type]).filter(({ flags }) => !(flags & (Undefined | Never)));
const isObject = (type) => type.flags & ObjectFlag || type.isIntersection();

// The compiler orders a union's members, and so a mapped type's fields, by when it first met them. Sorting both keeps
// a change elsewhere in the code from changing the page.
const inOrder = (words) => [...new Set(words)].sort((one, other) => one.localeCompare(other, "en", { numeric: true }));

/** Fields in source order. Those of the file that declares the most come first. */
export function inSourceOrder(fields) {
  const fileOf = ({ declarations }) => declarations[0].getSourceFile().fileName;
  const share = (field) => fields.filter((other) => fileOf(other) === fileOf(field)).length;
  return fields.toSorted(
    (one, other) =>
      share(other) - share(one) ||
      fileOf(one).localeCompare(fileOf(other), "en") ||
      one.declarations[0].pos - other.declarations[0].pos,
  );
}

export class Fields {
  constructor({ program, checker, exported }) {
    this.checker = checker;
    this.errorCode = checker.getDeclaredTypeOfSymbol(exported("src/base/error-codes.ts", "ErrorCode"));
    const isShared = (node) =>
      (ts.isInterfaceDeclaration(node) || ts.isTypeAliasDeclaration(node) || ts.isVariableDeclaration(node)) &&
      tagOn(node, "shared");
    this.groups = program
      .getSourceFiles()
      .filter(({ text }) => text.includes("@shared"))
      .flatMap((file) => findAll(file, isShared))
      .map((node) => ({
        title: tagOn(node, "shared"),
        paragraphs: paragraphsOn(node),
        isArguments: ts.isVariableDeclaration(node),
        fields: this.of([checker.getTypeAtLocation(node.name)]),
      }))
      .sort((one, other) => one.title.localeCompare(other.title, "en"));
  }

  /** The fields that a value of any of these types can have. */
  of(types) {
    const objects = types.flatMap(membersOf).filter(isObject);
    const properties = objects.flatMap((type) => this.checker.getPropertiesOfType(type));
    return [...new Set(properties.map(({ name }) => name))].map((name) => {
      const symbols = properties.filter((property) => property.name === name);
      return {
        name,
        symbol: symbols[0],
        optional: symbols.length < objects.length || symbols.some(({ flags }) => flags & ts.SymbolFlags.Optional),
        types: symbols.map((symbol) => this.checker.getTypeOfSymbol(symbol)),
        declarations: symbols.flatMap(({ declarations }) => declarations),
      };
    });
  }

  /** Takes out the fields that shared groups list. Returns links to those groups, and the fields that are left. */
  split(fields, self) {
    const candidates = this.groups.filter((group) => !self || group.fields.length < self.fields.length);
    const links = [];
    let own = fields;
    for (;;) {
      const declared = new Set(own.flatMap(({ declarations }) => declarations));
      const has = ({ declarations }) => declarations.some((node) => declared.has(node));
      const fit = (group) => group.fields.reduce((sum, field) => sum + (has(field) ? 1 : -1), 0);
      const [best] = candidates.filter((group) => fit(group) > 0).sort((one, other) => fit(other) - fit(one));
      if (!best) return { links, own };
      const absent = inOrder(
        best.fields.map(({ name }) => name).filter((name) => !fields.some((field) => field.name === name)),
      );
      links.push(link(best.title, best.title.toLowerCase()) + (absent.length > 0 ? ` without ${codes(absent)}` : ""));
      const listed = new Set(best.fields.flatMap(({ declarations }) => declarations));
      own = own
        .map((field) => ({ ...field, declarations: field.declarations.filter((node) => !listed.has(node)) }))
        .filter(({ declarations }) => declarations.length > 0);
    }
  }

  /** Names a type in words. Returns the rows of its nested fields too, whose names start with `path`. */
  describe(types, path) {
    const { checker } = this;
    if (types.includes(this.errorCode)) return { words: "[error code](errors.md)", rows: [] };
    const members = [...new Set(types.flatMap(membersOf))];
    const isList = (type) => checker.isArrayType(type);
    const lists = members.filter(isList);
    const items = lists.flatMap((list) => checker.getTypeArguments(list));
    // An argument that takes a list also takes one item, which the page says once.
    const single = members.filter((type) => !isList(type) && !items.flatMap(membersOf).includes(type));
    const objects = single.filter(isObject);
    const booleans = single.filter(({ flags }) => flags & BooleanLiteral);
    const words = single
      .filter((type) => !isObject(type))
      .map((type) => {
        if (type.flags & BooleanLiteral) return booleans.length > 1 ? "boolean" : code(checker.typeToString(type));
        if (type.flags & Unknown) return "anything";
        return type.isLiteral() ? code(type.value) : checker.typeToString(type);
      });
    const parts = [{ words: inOrder(words).join(", "), rows: [] }];
    if (objects.length > 0) parts.push(this.describeObject(objects, path));
    if (lists.length > 0) {
      const { words, rows } = this.describe(items, `${path}[]`);
      parts.push({ words: `list of ${words}`, rows });
    }
    return {
      words: parts
        .map(({ words }) => words)
        .filter(Boolean)
        .join(" or "),
      rows: parts.flatMap(({ rows }) => rows),
    };
  }

  describeObject(types, path) {
    const fields = this.of(types);
    const [index] = this.checker.getIndexInfosOfType(types[0]);
    if (index && fields.length === 0) {
      const { words, rows } = this.describe([index.type], `${path}.NAME`);
      return { words: `map of ${words}`, rows };
    }
    const { links, own } = this.split(fields);
    const words =
      own.length === 0 && links.length === 1 ? links[0] : ["object", links.join(", ")].filter(Boolean).join(" with ");
    return { words, rows: this.rows(own, `${path}.`) };
  }

  /** A row for each field, followed by the rows of what is nested in it. */
  rows(fields, prefix = "") {
    return inSourceOrder(fields).flatMap(({ name, optional, types, declarations }) => {
      const { words, rows } = this.describe(types, prefix + name);
      const meaning = meaningOf(declarations.map(commentOn).find(Boolean));
      return [[code(prefix + name) + (optional ? "?" : ""), words, meaning], ...rows];
    });
  }
}
