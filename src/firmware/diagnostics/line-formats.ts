import {
  extended,
  FILE,
  type Finding,
  type Findings,
  findingOf,
  type Reader,
  type Search,
  wholeWord,
} from "./finding.ts";

interface Format {
  pattern: RegExp;
  /** Whether a following line belongs to the message. */
  continues?: RegExp;
}

const LINKER = String.raw`(?:(?:[A-Za-z]:)?[^:]*\bl?ld(?:\.\w+){0,2}: )`;
const LINK_ERROR =
  "(?<message>(?:undefined reference to|multiple definition of|relocation truncated|dangerous relocation).*)";

const FORMATS: Format[] = [
  // Devicetree, from Zephyr's edtlib and from dtc.
  { pattern: RegExp(String.raw`^devicetree error: ${FILE}:(?<line>\d+) \(column (?<column>\d+)\): (?<message>.+)`) },
  { pattern: /^devicetree error: (?<message>.+)/ },
  { pattern: RegExp(String.raw`^Error: ${FILE}:(?<line>\d+)\.(?<column>\d+)[-.\d]* (?<message>.+)`) },
  {
    pattern: RegExp(
      String.raw`^${FILE}:(?<line>\d+)\.(?<column>\d+)[-.\d]*: (?<severity>Warning|ERROR) (?<message>\(.+)`,
    ),
  },
  { pattern: RegExp(String.raw`^${LINKER}${FILE}:(?<line>\d+): (?<severity>error|warning): (?<message>.+)`) },
  // The linker names a source line only if the object has debug information.
  { pattern: RegExp(String.raw`^${LINKER}?${FILE}:(?<line>\d+):(?:\([^)]*\):)? ${LINK_ERROR}`) },
  { pattern: RegExp(String.raw`\): ${LINK_ERROR}`) },
  {
    pattern: RegExp(
      `^${LINKER}(?:(?<severity>warning|error): )?(?<message>(?!.*: in function |DWARF error|note: |skipping ).*[^:])$`,
      "i",
    ),
    continues: /^>>> /,
  },
  { pattern: /^(?:[A-Za-z]:)?[^:]*\bld(?:\.\w+){0,2}:(?<file>[^:\s][^:]*):(?<line>\d+):? (?<message>.+)/ },
  // The compiler driver, Ninja and make, about something other than a source line.
  {
    pattern:
      /^[^:\s]*(?:gcc|g\+\+|cc1|cc1plus|clang|clang\+\+|\bcc|ninja)(?:\.exe)?: (?:fatal )?error: (?<message>(?!linker command failed).+)/,
  },
  { pattern: /^g?make(?:\[\d+\])?: \*\*\* (?<message>No rule to make target.+)/ },
  { pattern: RegExp(String.raw`^${FILE}:(?<line>\d+): \*\*\* (?<message>.+)`) },
  // Images that outgrow their partition or chip.
  {
    pattern: /^(?<severity>Error|Warning): (?<message>.*(?:too small for binary|too large for partition table).*)/i,
    continues: /^ {2}- /,
  },
  { pattern: /^(?<severity>Error|Warning)[:!] (?<message>The \w+ size .* is greater than maximum allowed.*)/ },
  { pattern: /^(?:Error during build: )?(?<message>(?:text|data) section exceeds available space.*)/ },
];

/** A quick test that skips most lines of a build. A line in any of `FORMATS` passes it. */
const MAY_MATCH = /error|warning|\bl?ld\b|reference to|definition of|relocation|\*\*\*|exceeds/i;
/** A compiler's message, or the source code that it quotes. Either may hold the words of another tool. */
const FROM_COMPILER = /^(?: |\d+ *\||(?:[A-Za-z]:)?[^:]+:\d+:\d+: )/;
/** lld gives the file's name and then, if that differs, its path. */
const REFERENCED_BY = /^>>> (?:referenced by|defined at) (?:\S+ \()?(?<source>(?:[A-Za-z]:)?[^:]+):(?<line>\d+)\)?$/;
/** Without debug information, GNU ld gives only the source file's name. */
const IN_SECTION = /(?:^|: )(?<source>[^:\s]+\.(?:c|cc|cpp|ino)):\(/;
/** The label or property that a devicetree error is about. */
const DEVICETREE_NAME = /^devicetree error: (?:'([^']+)' appears in|.*undefined node label '([^']+)')/;

/** Reads the messages that fit one pattern: those of linkers, make, Ninja, devicetree tools and size checks. */
export class LineFormatReader implements Reader {
  private readonly findings: Findings;
  private open: { finding: Finding; continues: RegExp | undefined } | undefined;

  constructor(findings: Findings) {
    this.findings = findings;
  }

  read(line: string): boolean {
    if (this.open?.continues?.test(line)) {
      const { finding } = this.open;
      finding.message = extended(finding.message, line);
      finding.search ??= searchFor(line);
      return true;
    }
    this.end();
    if (!MAY_MATCH.test(line) || FROM_COMPILER.test(line)) return false;
    for (const { pattern, continues } of FORMATS) {
      const groups = pattern.exec(line)?.groups;
      if (!groups) continue;
      this.open = { finding: { ...findingOf(groups), search: searchFor(line) }, continues };
      return true;
    }
    return false;
  }

  end(): void {
    if (this.open) this.findings.report(this.open.finding);
    this.open = undefined;
  }
}

function searchFor(text: string): Search | undefined {
  const { source, line } = (REFERENCED_BY.exec(text) ?? IN_SECTION.exec(text))?.groups ?? {};
  if (source) return { among: { source }, line: Number(line) || undefined };
  const name = DEVICETREE_NAME.exec(text)?.slice(1).find(Boolean);
  return name ? { among: "overlay", text: wholeWord(name) } : undefined;
}
