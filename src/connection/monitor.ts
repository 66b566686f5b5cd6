import { CrashDetector, type Finding } from "../crash/detector.ts";
import type { CrashSighting } from "../journal/events.ts";
import type { Block } from "../journal/records.ts";
import { MatchStream } from "../text/match-stream.ts";
import type { TextSinks } from "../text/text-view.ts";

const CRASHES_KEPT = 64;
/** Opening a port resets many boards. A banner within this time is that first boot, even from a slow ROM or emulator. */
const FIRST_BOOT_MS = 10_000;
/** How many characters may precede the first banner: blank lines, or a glitch at power-up. */
const BEFORE_FIRST_BOOT = 3;

export interface MonitorListener extends Omit<TextSinks, "stream"> {
  crashed(sighting: CrashSighting): void;
  /** `first` is true for the boot that opening the port caused, which is not reported as a reboot. */
  rebooted(boot: { from: number; first: boolean; reason?: string; deep_sleep?: true }): void;
  enteredDownloadMode(): void;
}

/** Reads everything as it arrives, so that a crash or a reboot is known before anyone asks. */
export class Monitor {
  readonly stream: MatchStream;
  private readonly detector = new CrashDetector();
  private readonly crashes: CrashSighting[] = [];
  private readonly openedMs = performance.now();
  private runningHash: string | undefined;
  private timer: NodeJS.Timeout | undefined;
  private readonly listener: MonitorListener;

  constructor(width: number, listener: MonitorListener) {
    this.stream = new MatchStream(width, listener);
    this.listener = listener;
  }

  get inCrashDump(): boolean {
    return this.detector.settleMs !== undefined;
  }

  push(block: Block, nowMs: number): void {
    this.report(this.detector.push(this.stream.push(block).text, nowMs));
    clearTimeout(this.timer);
    const { settleMs } = this.detector;
    this.timer = settleMs === undefined ? undefined : setTimeout(() => this.settle(), settleMs);
  }

  /** Ends an unfinished crash dump. Call it when no more output is expected. */
  settle(): void {
    clearTimeout(this.timer);
    this.report(this.detector.settle());
  }

  expectBoot(): void {
    this.settle();
    this.detector.expectBoot();
    this.runningHash = undefined;
  }

  rebooted(reason: string, afterInput: boolean): void {
    this.settle();
    this.report(this.detector.rebooted(reason, afterInput, performance.now()));
  }

  crashAfter(offset: number): CrashSighting | undefined {
    return this.crashes.find(({ to }) => to > offset);
  }

  private report(findings: Finding[]): void {
    for (const finding of findings) {
      if (finding.type === "crash") {
        const [from, to] = [this.stream.offsetAt(finding.from), this.stream.offsetAt(finding.to)];
        const sighting = { from, to, crash: finding.crash, running_hash: this.runningHash };
        if (this.crashes.push(sighting) > CRASHES_KEPT) this.crashes.shift();
        this.listener.crashed(sighting);
      } else if (finding.type === "elf_hash") {
        this.runningHash = finding.prefix;
      } else if (finding.type === "download_mode") {
        this.listener.enteredDownloadMode();
      } else if (!finding.expected) {
        this.runningHash = undefined;
        const { from, reason, deep_sleep } = finding;
        const atOpen = from <= BEFORE_FIRST_BOOT && performance.now() - this.openedMs < FIRST_BOOT_MS;
        const first = atOpen && (reason === undefined || /^power-?on/i.test(reason));
        this.listener.rebooted({ from: this.stream.offsetAt(from), first, reason, ...(deep_sleep && { deep_sleep }) });
      }
    }
  }
}
