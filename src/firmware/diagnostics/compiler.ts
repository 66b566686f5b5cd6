import {
  FILE,
  type Finding,
  type Findings,
  findingOf,
  MAX_PLACES,
  type Place,
  placeOf,
  type Reader,
} from "./finding.ts";

const PLACE = String.raw`${FILE}:(?<line>\d+)(?::(?<column>\d+))?`;
const MESSAGE = RegExp(
  `^${PLACE}: (?:fatal )?(?<severity>error|warning|note|internal compiler error|sorry, unimplemented): (?<message>.+)`,
  "i",
);
const INCLUDED_FROM = RegExp(`^(?:(?<first>In file included)| +) from ${PLACE}[,:]$`);
/** gcc names the function or template that the next messages are in, then how it got there. */
const SCOPE = RegExp(`^(?:${FILE}: )?(?:In |At (?:global scope|top level))`);
const REQUIRED_FROM = RegExp(`^${PLACE}: {2,}(?:recursively )?(?:required |in .*expansion of)`);
const INLINED_FROM = RegExp(`^ +inlined from .*?['’] at ${PLACE}[,:]$`);
/** gcc's notes for a macro, and clang's for a template or a constant expression. */
const CALLER_NOTE =
  /^(?:in expansion of macro|in instantiation of|in call to|while (?:substituting|checking))|(?:requested|required) here$/;
const MACRO_BODY_NOTE = /^(?:in definition of macro|expanded from)/;
const MAX_HEADERS = 1000;

/** Reads gcc, clang and the assembler, with the lines around a message that say how the compiler got there. */
export class CompilerReader implements Reader {
  private readonly findings: Findings;
  /** Where each header was last included. gcc prints a part of the chain only once for each source file. */
  private readonly includedAt = new Map<string, Place>();
  /** The includes that lead to the next file named, innermost first. */
  private includes: Place[] = [];
  private scope: { callers: Place[]; file?: string } = { callers: [] };
  private open: { finding: Finding; callers: Place[]; related: Place[]; includes: Place[] } | undefined;

  constructor(findings: Findings) {
    this.findings = findings;
  }

  read(line: string): boolean {
    const included = INCLUDED_FROM.exec(line)?.groups;
    if (included) {
      // gcc lists the innermost include first, and clang the outermost, each on an "In file included" line.
      if (this.includes.length < MAX_PLACES) this.includes[included.first ? "unshift" : "push"](placeOf(included));
      return true;
    }
    const caller = (REQUIRED_FROM.exec(line) ?? INLINED_FROM.exec(line))?.groups;
    if (caller) {
      if (this.scope.callers.length < MAX_PLACES) this.scope.callers.push(placeOf(caller));
      return true;
    }
    const message = MESSAGE.exec(line)?.groups;
    if (message) {
      this.attachIncludes(message.file);
      if (message.severity?.toLowerCase() === "note") this.readNote(placeOf(message), message.message ?? "");
      else this.begin(findingOf(message));
      return true;
    }
    // Quoted source code is indented, except by older versions of clang, so only a new scope or step ends a message.
    const scope = SCOPE.exec(line);
    if (scope || /^(?:\[ *\d|FAILED: |g?make\b|Compiling |\d+ (?:error|warning)s? )/.test(line)) {
      this.end();
      this.scope = { callers: [] };
      this.attachIncludes(scope?.groups?.file);
    }
    return false;
  }

  end(): void {
    if (!this.open) return;
    const { finding, callers, related, includes } = this.open;
    this.open = undefined;
    finding.callers = callers.concat(finding.callers ?? []);
    finding.leads = related.concat(includes);
    this.findings.report(finding);
  }

  private begin(finding: Finding): void {
    this.end();
    // gcc does not repeat a scope for the later messages in it.
    this.scope.file ??= finding.file;
    finding.callers = this.scope.file === finding.file ? [...this.scope.callers] : [];
    this.open = { finding, callers: [], related: [], includes: this.includesOf(finding.file) };
  }

  private readNote(place: Place, note: string): void {
    if (!this.open || MACRO_BODY_NOTE.test(note)) return;
    const { callers, related } = this.open;
    // After a note on something else, such as an earlier declaration, the macro notes belong to that.
    const list = CALLER_NOTE.test(note) && related.length === 0 ? callers : related;
    if (list.length < MAX_PLACES) list.push(place);
  }

  private attachIncludes(file: string | undefined): void {
    if (!file) return;
    if (this.includedAt.size > MAX_HEADERS) this.includedAt.clear();
    let header = file;
    for (const place of this.includes.splice(0)) {
      this.includedAt.set(header, place);
      header = place.file;
    }
  }

  private includesOf(file = ""): Place[] {
    const chain = new Set<Place>();
    for (
      let at = this.includedAt.get(file);
      at && !chain.has(at) && chain.size < MAX_PLACES;
      at = this.includedAt.get(at.file)
    )
      chain.add(at);
    return [...chain];
  }
}
