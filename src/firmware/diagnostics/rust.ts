import { extended, type Finding, type Findings, findingOf, MAX_PLACES, placeOf, type Reader } from "./finding.ts";
import { LineFormatReader } from "./line-formats.ts";

const HEADING = /^(?<severity>error|warning)(?:\[\w+\])?: (?<message>.+)/;
const PLACE = /^ +(?:-->|:::) (?<file>.+):(?<line>\d+):(?<column>\d+)$/;
const BODY = /^(?:$| |\d+ *[|+~-]|\.\.\.|(?:note|help): |Caused by:)/;
const SUMMARY = /^(?:could not compile|aborting due to|linking with .* failed|build failed)/;
const EXPECTED = /^[ \d]*\|[ |_^-]*(expected .*, found .*)/;
const ADVICE = /^ += (?:note|help): (.+)/;
const PANIC = /^ +thread '.*'.* panicked at (?<file>.+):(?<line>\d+):(?<column>\d+):$/;

/** Reads rustc and cargo, and any other tool's line that starts with `error:`. */
export class RustReader implements Reader {
  private readonly findings: Findings;
  /** rustc quotes the linker's output in a note. */
  private readonly linker: LineFormatReader;
  private open: Finding | undefined;
  private expects: "anything" | "cause" | "panic message" | "nothing" = "anything";

  constructor(findings: Findings) {
    this.findings = findings;
    this.linker = new LineFormatReader(findings);
  }

  read(line: string): boolean {
    if (this.open && BODY.test(line)) {
      this.readBody(this.open, line);
      return true;
    }
    this.end();
    const heading = HEADING.exec(line)?.groups;
    this.open = heading && findingOf(heading);
    this.expects = "anything";
    return heading !== undefined;
  }

  end(): void {
    const finding = this.open;
    this.open = undefined;
    this.linker.end();
    // A warning with no place only sums up, as in "3 warnings".
    if (finding && (finding.file || finding.severity === "error"))
      this.findings.report({ ...finding, vague: SUMMARY.test(finding.message) });
  }

  private readBody(finding: Finding, line: string): void {
    const place = PLACE.exec(line)?.groups;
    const panic = PANIC.exec(line)?.groups;
    if (finding.message.startsWith("linking with")) this.linker.read(line.replace(/^ +(?:= note: )?/, ""));
    else if (place && !finding.file) Object.assign(finding, placeOf(place));
    else if (place) finding.leads = [...(finding.leads ?? []), placeOf(place)].slice(0, MAX_PLACES);
    else if (panic) {
      Object.assign(finding, placeOf(panic), { message: "The build script panicked:" });
      this.expects = "panic message";
    } else if (line === "Caused by:") this.expects = "cause";
    else if (line) finding.message = extended(finding.message, this.detailIn(line, finding) ?? "");
  }

  /** The part of a line that the heading is unclear without. */
  private detailIn(line: string, { file, message }: Finding): string | undefined {
    const { expects } = this;
    if (expects === "anything") {
      if (!file) return ADVICE.exec(line)?.[1]?.replace(/^/, "- ");
      return message === "mismatched types" ? EXPECTED.exec(line)?.[1]?.replace(/^/, "- ") : undefined;
    }
    this.expects = "nothing";
    return expects === "nothing" ? undefined : line;
  }
}
