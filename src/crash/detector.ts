import type { Crash } from "../journal/crash.ts";
import { BANNER_MARKERS, type Banner, readBanner, STAGE } from "./banners.ts";
import { BootTracker } from "./boots.ts";
import { Dump, MAX_DUMP_CHARS } from "./dump.ts";
import { type CrashFormat, type CrashFormatSource, capture, captureAddress } from "./format.ts";
import { ELF_HASH } from "./formats/esp32.ts";
import { linux } from "./formats/linux.ts";
import { FORMATS } from "./formats/table.ts";
import { KernelLog, LOG_COMMAND_MARKERS } from "./kernel-log.ts";
import { type Line, lineOf, MAX_LINE_CHARS } from "./line.ts";
import { MarkerSearch, withLiterals } from "./marker-search.ts";
import { RecentLines } from "./recent-lines.ts";

/** Positions count UTF-16 units from the first push. */
export type Finding = { from: number; to: number } & (
  | { type: "crash"; crash: Crash }
  | { type: "boot"; reason?: string; expected: boolean; deep_sleep: boolean }
  | { type: "download_mode" }
  | { type: "elf_hash"; prefix: string }
);

/** A dump ends after this much silence, if not at its end marker, the next boot or crash, or a few unrelated lines. */
const SETTLE_MS = 300;
/** Firmware often logs why it last crashed, in the words of that crash. */
const RECALLED = /^.{0,40}\b(?:last|previous|prior) (?:crash|panic|reset|boot|fault|error)\b.{0,20}[:=]/i;
const SAVED_PC = /^Saved PC: ?0x([0-9a-f]{8})/;
const WAITING_FOR_DOWNLOAD = "waiting for download";

let markers: MarkerSearch | undefined;

function markerSearch(): MarkerSearch {
  markers ??= new MarkerSearch([
    ...FORMATS.flatMap((format) => format.markers),
    ...BANNER_MARKERS,
    ...LOG_COMMAND_MARKERS,
    WAITING_FOR_DOWNLOAD,
    "ELF file SHA256:",
  ]);
  return markers;
}

/** Finds crashes and boots in a stream of clean text. Where the text is cut makes no difference. */
export class CrashDetector {
  readonly #markers = markerSearch();
  readonly #history = new RecentLines();
  readonly #boots = new BootTracker();
  readonly #kernelLog = new KernelLog();
  readonly #projectFormat: CrashFormatSource;
  #unfinished = "";
  #dump: Dump | undefined;
  /** True if the open dump began while the kernel's log was being printed. */
  #isReplayed = false;
  /** A reset by a fault and its boot, held back for one line: newer ESP32 ROMs print the core's address next. */
  #heldReset: Finding[] = [];
  #found: Finding[] = [];
  /** The end of the last finding. The next finding cannot start before it. */
  #floor = 0;
  #inDownloadMode = false;
  #nowMs = 0;

  constructor(projectFormat: CrashFormatSource = () => undefined) {
    this.#projectFormat = projectFormat;
  }

  /** Set while a dump is open: call `settle` after this much silence. */
  get settleMs(): number | undefined {
    return this.#dump || this.#heldReset.length > 0 ? SETTLE_MS : undefined;
  }

  /** Feeds clean text, with no escapes and with LF line endings. Returns what it completed. */
  push(text: string, nowMs: number): Finding[] {
    this.#nowMs = nowMs;
    const start = this.#history.end;
    this.#history.append(text);
    const cut = text.lastIndexOf("\n") + 1;
    if (cut > 0) {
      // Join only the first line to the unfinished one, since joining all of the text would copy it.
      const rest = text.indexOf("\n") + 1;
      const firstLine = this.#unfinished + text.slice(0, rest);
      this.#scan(firstLine, 0, firstLine.length, start - this.#unfinished.length);
      this.#scan(text, rest, cut, start);
      this.#unfinished = "";
    }
    this.#unfinished += text.slice(cut);
    if (this.#unfinished.length > 2 * MAX_LINE_CHARS) this.#unfinished = this.#unfinished.slice(-MAX_LINE_CHARS);
    if (this.#dump && this.#history.end - this.#dump.from > MAX_DUMP_CHARS) this.#closeDump();
    return this.#found.splice(0);
  }

  /** Ends an open dump. Call it after silence, a disconnect or an exit. */
  settle(): Finding[] {
    // Skip `lineOf` for an empty line: its first use compiles many regexes, which would slow the opening of a port.
    const line = this.#unfinished ? lineOf(this.#unfinished, this.#history.end, 0) : undefined;
    if (
      line?.text &&
      (this.#heldReset.length > 0 ? SAVED_PC.test(line.text) : this.#dump?.owns(line) || this.#formatOpenedBy(line))
    ) {
      this.#read(line);
      this.#unfinished = "";
    }
    this.#releaseReset();
    this.#closeDump(/^(?:>>> )?$/.test(this.#unfinished));
    return this.#found.splice(0);
  }

  /** Call when Benchwire resets the board, so that the next boot is not taken for a crash or a loop. */
  expectBoot(): void {
    this.#boots.expect();
    this.#kernelLog.booted();
    this.#inDownloadMode = false;
  }

  /** An emulator has seen the firmware reset the board. A banner that follows belongs to this boot. */
  rebooted(reason: string, afterInput: boolean, nowMs: number): Finding[] {
    const at = this.#history.end;
    this.#nowMs = nowMs;
    this.#boots.expectedBootEnded();
    const fault = reason === "watchdog" ? reason : undefined;
    this.#boot({ stage: -1, reason, fault, mayBeDeliberate: afterInput && !fault, from: at }, at);
    this.#releaseReset();
    return this.#found.splice(0);
  }

  /** Reads the lines of a range. While it awaits nothing, it skips every line that has no marker. */
  #scan(text: string, first: number, last: number, position: number): void {
    if (first >= last) return;
    const builtIn = this.#markers.in(text);
    const own = this.#projectFormat()?.markers;
    const nextMarker = own ? withLiterals(builtIn, text, own) : builtIn;
    for (let from = first; from < last; ) {
      if (this.settleMs === undefined && !this.#kernelLog.replaying) {
        const hit = nextMarker(from);
        if (hit < 0 || hit >= last) return;
        from = text.lastIndexOf("\n", hit) + 1;
      }
      const end = text.indexOf("\n", from);
      this.#read(lineOf(text.slice(from, end), position + end, 1));
      from = end + 1;
    }
  }

  #read(line: Line): void {
    if (this.#dump && line.to - this.#dump.from > MAX_DUMP_CHARS) this.#closeDump();
    this.#kernelLog.read(line);
    if (line.text === "") return;
    this.#releaseReset(line);
    const banner = readBanner(line, this.#history, this.#dump?.to ?? this.#floor);
    if (banner && !(banner.stage === STAGE.system && this.#kernelLog.replaying)) this.#boot(banner, line.to);
    else if (this.#belongsToDump(line)) this.#dump?.add(line);
    // A shell redraws its prompt, with what has been typed, under every line of a log.
    else if (!this.#openDump(line) && !this.#readStatusLine(line) && !line.prompt) this.#dump?.skipUnrelatedLine();
    if (this.#dump?.complete) this.#closeDump();
  }

  #belongsToDump(line: Line): boolean {
    if (!this.#dump?.owns(line)) return false;
    const { format } = this.#dump;
    return !format.givesWay || (this.#formatOpenedBy(line) ?? format) === format;
  }

  #releaseReset(next?: Line): void {
    for (const finding of this.#heldReset.splice(0)) {
      const address = next && captureAddress(next.text, SAVED_PC);
      if (address && finding.type === "crash" && finding.crash.frames.length === 0)
        finding.crash.frames = [{ address }];
      this.#report(address ? { ...finding, to: next.to } : finding);
    }
  }

  #boot(banner: Banner & { from: number }, to: number): void {
    this.#closeDump();
    const { from, reason, deepSleep = false, download = false } = banner;
    const boot = this.#boots.begin(banner, this.#nowMs);
    if (boot) {
      this.#kernelLog.booted();
      // Report the crashes first, since they ended the previous boot.
      for (const crash of boot.crashes) this.#heldReset.push({ type: "crash", from, to, crash });
      this.#heldReset.push({
        type: "boot",
        from,
        to,
        ...(reason && { reason }),
        expected: boot.expected,
        deep_sleep: deepSleep,
      });
      if (!banner.fault || boot.crashes.length === 0 || download) this.#releaseReset();
    }
    this.#inDownloadMode = download;
    if (download) this.#report({ type: "download_mode", from, to });
  }

  #formatOpenedBy({ text, raw }: Line): CrashFormat | undefined {
    const project = this.#projectFormat();
    if (project?.opens(text, raw)) return project;
    const format = FORMATS.find((candidate) => candidate.opens(text, raw));
    return format && !RECALLED.test(text) ? format : undefined;
  }

  #openDump(line: Line): boolean {
    const format = this.#formatOpenedBy(line);
    if (!format) return false;
    const leadIn = (floor: number): Line[] =>
      format.precedes ? this.#history.leadIn(line, floor, format.precedes) : [];
    const open = this.#dump;
    if (open?.format.abortsNext && !format.abortsNext) {
      this.#dump = new Dump(format, leadIn(open.opening.to), line, open);
      return true;
    }
    // Zephyr and NuttX name themselves only after lines that look like a firmware's own fault handler.
    const isTakenOver = open && open.format !== format && (leadIn(this.#floor)[0] ?? line).from <= open.opening.from;
    if (!isTakenOver) this.#closeDump();
    this.#dump = new Dump(format, leadIn(this.#floor), line);
    this.#isReplayed = this.#kernelLog.replaying;
    return true;
  }

  #readStatusLine({ text, raw, from, to }: Line): boolean {
    const prefix = capture(text, ELF_HASH);
    if (prefix) {
      this.#closeDump();
      this.#report({ type: "elf_hash", from, to, prefix });
      return true;
    }
    // With a log's level before them, these words are the firmware's own.
    if (text !== WAITING_FOR_DOWNLOAD || /[EWID](?::| \()|<\w+>/.test(raw) || this.#inDownloadMode) return false;
    this.#closeDump();
    this.#inDownloadMode = true;
    this.#report({ type: "download_mode", from, to });
    return true;
  }

  #closeDump(atSilence = false): void {
    const dump = this.#dump;
    if (!dump) return;
    this.#dump = undefined;
    const crash = dump.toCrash(atSilence);
    if (!crash || (dump.format === linux && this.#kernelLog.isRepeat(dump, this.#isReplayed))) return;
    if (this.#isReplayed) crash.survived = true;
    if (!crash.survived) this.#boots.crashed(crash);
    this.#report({ type: "crash", from: dump.from, to: dump.to, crash });
  }

  #report(finding: Finding): void {
    this.#found.push(finding);
    this.#floor = finding.to;
  }
}
