import type { Crash } from "../journal/crash.ts";
import { BANNER_MARKERS, type Banner, readBanner } from "./banners.ts";
import { BootTracker } from "./boots.ts";
import { Dump, MAX_DUMP_CHARS } from "./dump.ts";
import { type CrashFormat, capture } from "./format.ts";
import { ELF_HASH, esp32 } from "./formats/esp32.ts";
import { esp8266 } from "./formats/esp8266.ts";
import { linux } from "./formats/linux.ts";
import { qemu } from "./formats/qemu.ts";
import { uBoot } from "./formats/u-boot.ts";
import { zephyr } from "./formats/zephyr.ts";
import { MarkerSearch } from "./marker-search.ts";
import { type Line, RecentLines } from "./recent-lines.ts";

/** Positions count UTF-16 units from the first push. */
export type Finding = { from: number; to: number } & (
  | { type: "crash"; crash: Crash }
  | { type: "boot"; reason?: string; expected: boolean; deep_sleep: boolean }
  | { type: "download_mode" }
  | { type: "elf_hash"; prefix: string }
);

const FORMATS: CrashFormat[] = [esp32, esp8266, zephyr, linux, uBoot, qemu];

const SETTLE_MS = 300;
/** Only the end of a longer line is read. A crash can interrupt any output, so it starts near the end. */
const MAX_LINE_CHARS = 4096;
const WAITING_FOR_DOWNLOAD = "waiting for download";

let markers: MarkerSearch | undefined;

function markerSearch(): MarkerSearch {
  markers ??= new MarkerSearch([
    ...FORMATS.flatMap((format) => format.markers),
    ...BANNER_MARKERS,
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
  #unfinished = "";
  #dump: Dump | undefined;
  #found: Finding[] = [];
  /** The end of the last finding. The next finding cannot start before it. */
  #floor = 0;
  #inDownloadMode = false;
  #nowMs = 0;

  /** Set while a dump is open: call `settle` after this much silence. */
  get settleMs(): number | undefined {
    return this.#dump && SETTLE_MS;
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
    const line = lineOf(this.#unfinished, this.#history.end, 0);
    if (this.#dump?.owns(line.text) || FORMATS.some((format) => format.opens(line.text))) {
      this.#read(line);
      this.#unfinished = "";
    }
    this.#closeDump();
    return this.#found.splice(0);
  }

  /** Call when Benchwire resets the board, so that the next boot is not taken for a crash or a loop. */
  expectBoot(): void {
    this.#boots.expect();
    this.#inDownloadMode = false;
  }

  /** An emulator has seen the firmware reset the board. A banner that follows belongs to this boot. */
  rebooted(reason: string, afterInput: boolean, nowMs: number): Finding[] {
    const at = this.#history.end;
    this.#nowMs = nowMs;
    this.#boots.expectedBootEnded();
    const fault = reason === "watchdog" ? reason : undefined;
    this.#boot({ stage: -1, reason, fault, mayBeDeliberate: afterInput && !fault, from: at }, at);
    return this.#found.splice(0);
  }

  /** Reads the lines of a range. Outside a dump, it skips every line that has no marker. */
  #scan(text: string, first: number, last: number, position: number): void {
    if (first >= last) return;
    const nextMarker = this.#markers.in(text);
    for (let from = first; from < last; ) {
      if (!this.#dump) {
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
    if (line.text === "") return;
    const banner = readBanner(line, this.#history, this.#dump?.to ?? this.#floor);
    if (banner) this.#boot(banner, line.to);
    else if (this.#dump?.owns(line.text)) this.#dump.add(line);
    else if (!this.#openDump(line) && !this.#readStatusLine(line)) this.#dump?.skipUnrelatedLine();
    if (this.#dump?.complete) this.#closeDump();
  }

  #boot(banner: Banner & { from: number }, to: number): void {
    this.#closeDump();
    const { from, reason, deepSleep = false, download = false } = banner;
    const boot = this.#boots.begin(banner, this.#nowMs);
    if (boot) {
      // Report the crashes first, since they ended the previous boot.
      for (const crash of boot.crashes) this.#report({ type: "crash", from, to, crash });
      this.#report({
        type: "boot",
        from,
        to,
        ...(reason && { reason }),
        expected: boot.expected,
        deep_sleep: deepSleep,
      });
    }
    this.#inDownloadMode = download;
    if (download) this.#report({ type: "download_mode", from, to });
  }

  #openDump(line: Line): boolean {
    const format = FORMATS.find((candidate) => candidate.opens(line.text));
    if (!format) return false;
    this.#closeDump();
    this.#dump = new Dump(format, this.#history.leadIn(line.from, this.#floor, format.precedes), line);
    return true;
  }

  #readStatusLine({ text, from, to }: Line): boolean {
    const prefix = capture(text, ELF_HASH);
    if (prefix) {
      this.#closeDump();
      this.#report({ type: "elf_hash", from, to, prefix });
      return true;
    }
    if (text !== WAITING_FOR_DOWNLOAD || this.#inDownloadMode) return false;
    this.#closeDump();
    this.#inDownloadMode = true;
    this.#report({ type: "download_mode", from, to });
    return true;
  }

  #closeDump(): void {
    const dump = this.#dump;
    if (!dump) return;
    this.#dump = undefined;
    const crash = dump.toCrash();
    this.#boots.crashed(crash);
    this.#report({ type: "crash", from: dump.from, to: dump.to, crash });
  }

  #report(finding: Finding): void {
    this.#found.push(finding);
    this.#floor = finding.to;
  }
}

function lineOf(content: string, end: number, lineEndLength: number): Line {
  const text = content.slice(-MAX_LINE_CHARS);
  return { text: text.trimEnd(), from: end - text.length, to: end + lineEndLength };
}
