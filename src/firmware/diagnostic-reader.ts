export interface Diagnostic {
  /** Absent when the tool names none, as for most linker errors. */
  file?: string;
  line?: number;
  column?: number;
  severity: "error" | "warning";
  message: string;
}

/** Named groups fill the diagnostic; the severity is `error` unless the line says otherwise. */
interface Format {
  pattern: RegExp;
  /** Whether a following line belongs to the message. */
  continues?: RegExp;
}

const FILE = String.raw`(?<file>(?:[A-Za-z]:)?[^:\s][^:]*)`;
const LINKER = String.raw`(?:(?:[A-Za-z]:)?[^:]*\bld(?:\.\w+){0,2}: )`;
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
  // CMake indents the message under its heading.
  {
    pattern: RegExp(
      String.raw`^CMake (?:Deprecation )?(?<severity>Error|Warning)(?: \(dev\))?(?: (?:at|in) ${FILE})?(?::(?<line>\d+))?(?: \(\w+\))?:(?<message>.*)`,
    ),
    continues: /^ {2}|^Parse error/,
  },
  // gcc, clang, the assembler, and Kconfig where it knows the line.
  {
    pattern: RegExp(
      String.raw`^${LINKER}?${FILE}:(?<line>\d+):(?:(?<column>\d+):)? (?:fatal )?(?<severity>error|warning|internal compiler error): (?<message>.+)`,
      "i",
    ),
  },
  {
    pattern:
      /^(?:[\w./\\-]+: )??(?<file>(?:[A-Za-z]:)?[^:]*Kconfig[^:]*):(?<line>\d+): (?<message>(?:couldn't parse|'.*' not found).*)/,
  },
  {
    pattern: /^(?<severity>warning|error): (?<message>\w+ \(defined at (?<file>(?:[A-Za-z]:)?[^:]+):(?<line>\d+).*)/,
  },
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

/** rustc gives the place on the line after the message. A heading with no place only sums up, as in "3 warnings". */
const RUST_HEADING = /^(?<severity>error|warning)(?:\[\w+\])?: (?<message>.+)/;
const RUST_PLACE = /^ +--> (?<file>.+):(?<line>\d+):(?<column>\d+)$/;

/** A quick test that skips most lines of a build. A line in any of `FORMATS` passes it. */
const MAY_BE_DIAGNOSTIC = /error|warning|\bld\b|reference to|definition of|relocation|\*\*\*|Kconfig|exceeds/i;
const MAX_MESSAGE_LENGTH = 400;

/** Finds diagnostics in one output stream. */
export class DiagnosticReader {
  private readonly report: (diagnostic: Diagnostic) => void;
  private open: { diagnostic: Diagnostic; continues: RegExp } | undefined;
  private previous = "";

  constructor(report: (diagnostic: Diagnostic) => void) {
    this.report = report;
  }

  read(line: string): void {
    if (this.open?.continues.test(line)) {
      const { diagnostic } = this.open;
      diagnostic.message = shorten(`${diagnostic.message} ${line.trim()}`.trim());
      return;
    }
    this.end();
    const place = RUST_PLACE.exec(line)?.groups;
    const heading = place && RUST_HEADING.exec(this.previous)?.groups;
    if (heading) this.report(diagnosticOf({ ...heading, ...place }));
    this.previous = line;
    // Indented lines are quoted source code, which may say anything.
    if (line.startsWith(" ") || !MAY_BE_DIAGNOSTIC.test(line)) return;
    for (const { pattern, continues } of FORMATS) {
      const groups = pattern.exec(line)?.groups;
      if (!groups) continue;
      if (continues) this.open = { diagnostic: diagnosticOf(groups), continues };
      else this.report(diagnosticOf(groups));
      return;
    }
  }

  end(): void {
    if (this.open) this.report(this.open.diagnostic);
    this.open = undefined;
  }
}

function diagnosticOf({ file, line, column, severity, message = "" }: Record<string, string | undefined>): Diagnostic {
  return {
    ...(file && { file }),
    ...(line && { line: Number(line) }),
    ...(column && { column: Number(column) }),
    severity: severity?.toLowerCase() === "warning" ? "warning" : "error",
    message: shorten(message.trim()),
  };
}

function shorten(message: string): string {
  return message.length > MAX_MESSAGE_LENGTH ? `${message.slice(0, MAX_MESSAGE_LENGTH - 1)}…` : message;
}
