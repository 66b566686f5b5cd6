import { FRAMEWORKS } from "./frameworks/table.ts";
import { type FrameworkReader, Suite } from "./suite.ts";

/** @limit A line of a test framework's output. @past The rest is not read. */
const LINE_CHARACTERS = 2048;
/** A line of ESP-IDF's or Zephyr's log. Another task can print one in the middle of a result. */
const LOG_LINE = /[EWIDV] \([\d:.]+\) [^\s:]+: |\[[\d:.,]+\] <(?:err|wrn|inf|dbg)> /;
const KERNEL_TIMESTAMP = /^\[ *\d+\.\d+\] /;

interface Candidate {
  framework: string;
  suite: Suite;
  reader: FrameworkReader;
}

/** Reads clean console text with every framework. The first summary shows which one the firmware uses. */
export class SuiteReader {
  private readonly candidates: Candidate[];
  private leader: Candidate;
  private decided = false;
  private unfinished = "";
  /** The start of a line that a log line cut short. */
  private interrupted = "";

  constructor() {
    this.candidates = Object.entries(FRAMEWORKS).map(([framework, open]) => {
      const suite = new Suite();
      return { framework, suite, reader: open(suite) };
    });
    this.leader = this.candidates[0] as Candidate;
  }

  get suite(): Suite {
    return this.leader.suite;
  }

  /** Undefined until one has been recognised. */
  get framework(): string | undefined {
    return this.suite.state === "waiting" ? undefined : this.leader.framework;
  }

  push(text: string): void {
    const pieces = text.split("\n");
    for (const [index, piece] of pieces.entries()) {
      this.unfinished += piece.slice(0, LINE_CHARACTERS - this.unfinished.length);
      if (index < pieces.length - 1) this.endLine();
    }
    if (!pieces.at(-1)) return;
    for (const { reader } of this.candidates) reader.unfinished?.(this.interrupted + this.unfinished);
    this.chooseLeader();
  }

  /** Reads the unfinished line too, which may name the test that is running. */
  end(): void {
    if (this.unfinished || this.interrupted) this.endLine();
  }

  private endLine(): void {
    const logAt = this.unfinished.search(LOG_LINE);
    const start = this.interrupted + (logAt < 0 ? this.unfinished : this.unfinished.slice(0, logAt));
    const whole = start.slice(0, LINE_CHARACTERS);
    this.unfinished = "";
    this.interrupted = logAt < 0 ? "" : whole;
    if (logAt >= 0) return;
    const line = whole.replace(KERNEL_TIMESTAMP, "").trimEnd();
    for (const { framework, suite, reader } of this.candidates) {
      const known = suite.cases.length;
      reader.line(line);
      const added = suite.cases[known];
      if (this.decided && suite !== this.suite && added?.status === "failed")
        this.suite.abort(`${framework} reported a failure after ${this.leader.framework}'s summary: ${added.name}`);
    }
    this.chooseLeader();
  }

  /** A stray line can look like any framework's, so the one that has recognised the most leads. */
  private chooseLeader(): void {
    if (this.decided) return;
    const weight = ({ suite: { cases, state, progress } }: Candidate): number =>
      cases.length + (state === "waiting" ? Math.min(progress, 0.25) : state === "running" ? 0.5 : 1);
    for (const candidate of this.candidates) if (weight(candidate) > weight(this.leader)) this.leader = candidate;
    const { state } = this.suite;
    this.decided = state === "between" || state === "over";
  }
}
