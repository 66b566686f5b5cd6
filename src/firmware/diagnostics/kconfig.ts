import { extended, FILE, type Finding, type Findings, findingOf, type Reader, type Search } from "./finding.ts";

/** Zephyr's own checks. It wraps each at 100 columns, ends it with a blank line, and does not stop for the warnings. */
const PARAGRAPH =
  /^(?<severity>warning|error): (?<message>(?:(?:The choice|Deprecated|Experimental|Not secure) symbol \w+|\w+ \(defined\b).*)/;
const NEW_MESSAGE =
  /^(?:$|-- |\[\d|CMake |Parsing |Loaded |Loading |Merged |Configuration |No change |(?:.+: )?(?:warning|error): )/;
const FURTHER_READING = / (?:See https?:|You can check symbol information).*/;
/** Kconfiglib's warnings, as Zephyr and ESP-IDF print them. Newer ESP-IDFs print some as notes. */
const AT_LINE = RegExp(String.raw`^${FILE}:(?<line>\d+): (?<severity>warning): (?<message>.+)`);
const WITHOUT_LINE =
  /^(?:warning|note): (?<message>(?:the value .* is invalid for|unknown kconfig symbol|(?:user|default) value|the \w+ symbol \w+ \(defined) .*)/i;
const CONFIG_FILE = /(?:\.conf|\.config|defconfig|(?:Kconfig|sdkconfig|confgen_tmp)[^\\/]*)$/;
const PARSE_ERROR = RegExp(
  String.raw`^(?:[\w./\\-]+(?:Error|\.py): |ERROR: )?${FILE}:(?<line>\d+): (?:error: )?(?<message>(?:couldn't parse|'.*' not found|recursive 'source').*)`,
);
const OTHER_ERROR = /^(?:[\w.]*KconfigError|\S*kconfig\.py): (?<message>.+)/;
const ABORT = /^error: Aborting due to (?:non-whitelisted )?Kconfig warning/i;
const SYMBOL = /(?<symbol>\w+) \(defined at (?<file>(?:[A-Za-z]:)?[^:]+):(?<line>\d+)|symbol '(?<unknown>\w+)'/;
const ABOUT_ASSIGNMENT = /assign|was selected|is enabled|user value/i;
const MAX_FATAL = 20;

/** Reads Kconfiglib's messages, and those that Zephyr and ESP-IDF add. */
export class KconfigReader implements Reader {
  private readonly findings: Findings;
  private paragraph: Finding | undefined;
  /** Kconfiglib's warnings, which become errors if Zephyr stops for them. */
  private readonly fatalToZephyr: Finding[] = [];

  constructor(findings: Findings) {
    this.findings = findings;
  }

  read(line: string): boolean {
    if (this.paragraph && !NEW_MESSAGE.test(line)) {
      this.paragraph.message = extended(this.paragraph.message, line);
      return true;
    }
    this.end();
    if (ABORT.test(line)) {
      const warnings = this.fatalToZephyr.splice(0);
      for (const warning of warnings) this.findings.report({ ...warning, severity: "error" });
      this.findings.report({ ...findingOf({ message: line.slice("error: ".length) }), vague: true });
      return true;
    }
    const atLine = AT_LINE.exec(line)?.groups;
    const warning = atLine && CONFIG_FILE.test(atLine.file ?? "") ? atLine : WITHOUT_LINE.exec(line)?.groups;
    if (warning) {
      this.warn(findingOf({ ...warning, severity: "warning" }));
      return true;
    }
    const paragraph = PARAGRAPH.exec(line)?.groups;
    if (paragraph) this.paragraph = findingOf(paragraph);
    const error = paragraph ? undefined : (PARSE_ERROR.exec(line) ?? OTHER_ERROR.exec(line))?.groups;
    if (error) this.findings.report(located(findingOf(error)));
    return Boolean(paragraph ?? error);
  }

  end(): void {
    if (!this.paragraph) return;
    const finding = { ...this.paragraph, message: this.paragraph.message.replace(FURTHER_READING, "") };
    this.paragraph = undefined;
    if (/has direct dependencies|defined without a type|defined with /.test(finding.message)) this.warn(finding);
    else this.findings.report(located(finding));
  }

  private warn(warning: Finding): void {
    const finding = located(warning);
    if (this.fatalToZephyr.length < MAX_FATAL) this.fatalToZephyr.push(finding);
    this.findings.report(finding);
  }
}

/** Points a message at the line that assigns its symbol. Kconfiglib names only the symbol's definition. */
function located(finding: Finding): Finding {
  const { file, line, ...placeless } = finding;
  const { message } = finding;
  // ESP-IDF hands Kconfiglib a temporary copy of each file, with the same line numbers.
  const isCopy = /confgen_tmp[^\\/]*$/.test(file ?? "");
  if (file && !isCopy) return finding;
  const named = SYMBOL.exec(message)?.groups ?? {};
  const symbol =
    named.symbol ??
    named.unknown ??
    /symbol (\w+) is enabled|undefined symbol (\w+)/.exec(message)?.slice(1).find(Boolean);
  const definition = named.file && !isCopy && { file: named.file, line: Number(named.line) };
  if (!isCopy && !ABOUT_ASSIGNMENT.test(message)) return { ...placeless, ...definition };
  const malformed = /^ignoring malformed line '(.*)'$/.exec(message)?.[1];
  const start = malformed?.replace(/\W/g, "\\$&") ?? String.raw`(?:# )?CONFIG_${symbol ?? String.raw`\w+`}\b`;
  // A value that was ignored is the user's. One that did not take effect may be a board's default.
  const orFirstFile = isCopy || /ignored|unknown kconfig/.test(message);
  const search: Search = { among: "config", text: RegExp(String.raw`^\s*${start}`), line, orFirstFile };
  const ownFile = / in (\S.*)$/.exec(named.unknown ? message : "")?.[1];
  return { ...placeless, ...definition, search: ownFile ? { ...search, among: { source: ownFile } } : search };
}
