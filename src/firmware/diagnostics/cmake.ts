import {
  extended,
  FILE,
  type Finding,
  type Findings,
  findingOf,
  MAX_PLACES,
  type Place,
  placeOf,
  type Reader,
  wholeWord,
} from "./finding.ts";

const HEADING_START = /^CMake (?:Deprecation )?(?:Error|Warning)\b/;
const HEADING = RegExp(
  String.raw`^CMake (?:Deprecation )?(?<severity>Error|Warning)(?: \(\w+\))?(?: (?:at|in) ${FILE}(?::(?<line>\d+))?)?(?: \(\w+\))?:(?<message>(?: .*)?)$`,
);
const FRAME = RegExp(String.raw`^ +${FILE}(?::(?<line>\d+) \((?<command>\w+)\))?$`);
const SDK_ENTRY = /^(?:project|find_package|include)$/i;
/** What ESP-IDF, Zephyr and `execute_process` say after a script that they ran has printed the real error. */
const VAGUE =
  /^(?:Failed to run kconfgen|ERROR: Manifest is not valid|(?:execute_process |command )?failed (?:command|with)|\S+ failed with (?:return|result) code|No SOURCES given|CMAKE_\w+_COMPILER not set)|see errors on lines above|; see above/;
const MISSING_COMPILER = /^The CMAKE_\w+_COMPILER: .* was not found in the PATH\./;
const UNKNOWN_COMPONENT = /^Failed to resolve component '(?<name>[^']+)' required by component '(?<component>[^']+)'/;
const UNSOLVED_DEPENDENCY = /^ERROR: (?:Because project depends on|.*?Component) "?(?:espressif\/)?(?<name>[\w/.-]+)/;

interface Block {
  finding: Finding;
  callers: Place[];
  inCallStack: boolean;
  /** Reads the messages of another CMake that this one quotes, and collects its errors. */
  quoted?: { reader: CmakeReader; errors: Finding[] };
}

/** Reads CMake's messages: a heading, an indented text and a call stack. */
export class CmakeReader implements Reader {
  private readonly findings: Findings;
  private readonly installHint: string | undefined;
  private readonly isQuoted: boolean;
  private block: Block | undefined;
  /** The start of a quoted heading, which CMake wraps like any other text. */
  private wrappedHeading = "";
  private compilerMissing = false;

  constructor(findings: Findings, { installHint, isQuoted = false }: { installHint?: string; isQuoted?: boolean }) {
    this.findings = findings;
    this.installHint = installHint;
    this.isQuoted = isQuoted;
  }

  read(line: string): boolean {
    if (this.block && this.continues(this.block, line)) return true;
    this.end();
    const start = this.wrappedHeading;
    this.wrappedHeading = "";
    const heading = start ? extended(start, line) : line;
    if (!HEADING_START.test(heading)) return false;
    const groups = HEADING.exec(heading)?.groups;
    if (groups) this.block = { finding: findingOf(groups), callers: [], inCallStack: false };
    else if (this.isQuoted && !heading.endsWith("…")) this.wrappedHeading = heading;
    return groups !== undefined;
  }

  end(): void {
    if (!this.block) return;
    const { finding, callers, quoted } = this.block;
    this.block = undefined;
    quoted?.reader.end();
    for (const error of quoted?.errors ?? [])
      this.findings.report({ ...error, leads: callers, fromSdkEntry: finding.fromSdkEntry && !error.file });
    if (!quoted?.errors.length) this.report({ ...finding, callers });
  }

  private continues(block: Block, line: string): boolean {
    if (line.startsWith("Call Stack (most recent call first)")) {
      block.inCallStack = true;
      return true;
    }
    if (block.inCallStack) {
      const frame = FRAME.exec(line)?.groups;
      if (frame && block.callers.length < MAX_PLACES) {
        block.callers.push(placeOf(frame));
        block.finding.fromSdkEntry = SDK_ENTRY.test(frame.command ?? "");
      }
      return frame !== undefined;
    }
    if (!line) return true;
    if (!/^ {2}|^Parse error/.test(line)) return false;
    block.finding.message = extended(block.finding.message, line);
    // ESP-IDF reads each component's CMakeLists.txt in a second CMake, whose output becomes the text of an error.
    if (!this.isQuoted && HEADING_START.test(line.slice(2))) block.quoted ??= this.newQuote();
    block.quoted?.reader.read(line.slice(2));
    return true;
  }

  private newQuote(): Block["quoted"] {
    const errors: Finding[] = [];
    const report = (finding: Finding): void => {
      if (finding.severity === "error" && errors.length < MAX_PLACES) errors.push(finding);
    };
    return { reader: new CmakeReader({ ...this.findings, report }, { isQuoted: true }), errors };
  }

  private report(finding: Finding): void {
    const { message } = finding;
    const missing = MISSING_COMPILER.exec(message)?.[0];
    if (missing) {
      // CMake repeats this for each language. Its advice to set CC is wrong where an SDK brings the compiler.
      const withHint = this.installHint && { message: missing, fromSdkEntry: false };
      if (!this.compilerMissing) this.findings.report({ ...finding, ...withHint });
      if (this.installHint) this.findings.advise(this.installHint);
      this.compilerMissing = true;
      return;
    }
    const { name, component } = (UNKNOWN_COMPONENT.exec(message) ?? UNSOLVED_DEPENDENCY.exec(message))?.groups ?? {};
    if (name) finding.search = { among: component ? { component } : "manifest", text: wholeWord(name) };
    else if (message.startsWith("ERROR: Manifest is not valid")) finding.search = { among: "manifest" };
    this.findings.report({ ...finding, vague: VAGUE.test(message) });
  }
}
