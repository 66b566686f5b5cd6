import { CrashDetector, type Finding } from "../crash/detector.ts";
import type { CrashFormatSource } from "../crash/format.ts";
import type { Crash } from "../journal/crash.ts";
import type { CrashSighting } from "../journal/events.ts";
import type { Block } from "../journal/records.ts";
import { MatchStream } from "../text/match-stream.ts";
import type { TextSinks } from "../text/text-view.ts";

const CRASHES_KEPT = 64;
/** Opening a port resets many boards. A banner within this time is that first boot, even from a slow ROM or emulator. */
const FIRST_BOOT_MS = 10_000;
/** How many characters may precede the first banner: blank lines, or a glitch at power-up. */
const BEFORE_FIRST_BOOT = 3;
/** How much may follow a printed crash, such as "Halting", for a fault that is found then to be that same crash. */
const BYTES_AFTER_DUMP = 256;
/** A dump that is printed this soon after a fault was found in the core is that fault's. */
const LATE_DUMP_MS = 5000;

/** Whether two readings of the core show one fault. One of them may have been made without halting it. */
function isSameFault(a: Crash, b: Crash): boolean {
  const [here, there] = [a.frames[0]?.address, b.frames[0]?.address];
  return a.reason === b.reason && a.fault_address === b.fault_address && (!here || !there || here === there);
}

export interface MonitorListener extends Omit<TextSinks, "stream"> {
  crashed(sighting: CrashSighting): void;
  /** `first` is true for the boot that opening the port caused, which is not reported as a reboot. */
  rebooted(boot: { from: number; first: boolean; reason?: string; deep_sleep?: true }): void;
  enteredDownloadMode(): void;
}

/** Reads everything as it arrives, so that a crash or a reboot is known before anyone asks. */
export class Monitor {
  readonly stream: MatchStream;
  private readonly detector: CrashDetector;
  private readonly crashes: CrashSighting[] = [];
  private readonly openedMs = performance.now();
  /** The last crash, until the board boots or its core is seen to run on. `foundMs` is only for one that was not printed. */
  private standing: { sighting: CrashSighting; foundMs?: number } | undefined;
  private runningHash: string | undefined;
  private timer: NodeJS.Timeout | undefined;
  private readonly listener: MonitorListener;

  constructor(width: number, projectFormat: CrashFormatSource, listener: MonitorListener) {
    this.detector = new CrashDetector(projectFormat);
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
    this.standing = undefined;
    this.runningHash = undefined;
  }

  rebooted(reason: string, afterInput: boolean): void {
    this.settle();
    this.report(this.detector.rebooted(reason, afterInput, performance.now()));
  }

  crashAfter(offset: number): CrashSighting | undefined {
    return this.crashes.find(({ to }) => to > offset);
  }

  /** The crash that a faulted core must still be in, given that the output ends at `end`. */
  standingCrash(end: number): CrashSighting | undefined {
    const { sighting, foundMs } = this.standing ?? {};
    return sighting && end - sighting.to <= (foundMs === undefined ? BYTES_AFTER_DUMP : 0) ? sighting : undefined;
  }

  coreRecovered(): void {
    this.standing = undefined;
  }

  /** Takes a fault that was found in the core. If it is known already, printed or not, this gives that crash. */
  reportFault(crash: Crash, end: number): CrashSighting {
    this.settle();
    const { sighting: last, foundMs } = this.standing ?? {};
    if (last && (foundMs === undefined ? this.standingCrash(end) : isSameFault(last.crash, crash))) return last;
    return this.add({ from: end, to: end, crash }, performance.now());
  }

  private add(sighting: CrashSighting, foundMs?: number): CrashSighting {
    // An interpreter runs on after its exception, so a later fault is another crash.
    this.standing = sighting.crash.kind === "exception" ? undefined : { sighting, foundMs };
    if (this.crashes.push(sighting) > CRASHES_KEPT) this.crashes.shift();
    this.listener.crashed(sighting);
    return sighting;
  }

  private isLateDump({ kind }: Crash): boolean {
    const foundMs = this.standing?.foundMs;
    const byItself = ["watchdog", "brownout", "boot_loop", "lockup"].includes(kind);
    return foundMs !== undefined && performance.now() - foundMs < LATE_DUMP_MS && !byItself;
  }

  private report(findings: Finding[]): void {
    for (const finding of findings) {
      if (finding.type === "boot") this.standing = undefined;
      if (finding.type === "crash") {
        const [from, to] = [this.stream.offsetAt(finding.from), this.stream.offsetAt(finding.to)];
        const sighting = { from, to, crash: finding.crash, running_hash: this.runningHash };
        if (finding.crash.survived) this.listener.crashed(sighting);
        else if (!this.isLateDump(finding.crash)) this.add(sighting);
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
