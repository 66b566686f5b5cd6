import { randomBytes } from "node:crypto";
import { BenchError, unsupported } from "../../base/errors.ts";
import { ERASE_LINE } from "../../connection/wire-reader.ts";
import { MAX_ATTEMPTS } from "../blocks.ts";
import { checkSize, type Download, type Upload } from "../files.ts";
import {
  DECODERS,
  type Decoder,
  ENCODERS,
  type Encoder,
  encodeForPrintf,
  SUM_PROGRAMS,
  type SumProgram,
  sumOf,
} from "./device-tools.ts";
import { deviceError, noisyLine, type RemoteShell } from "./remote-shell.ts";

/** A Linux terminal holds 4,095 unread characters. A block and its commands fit, so no flow control is needed. */
const MAX_LINE = 3600;
const MIN_LINE = 64;
/** Downloads are read in units that fill four lines of base64. */
const UNIT_BYTES = 228;
const MAX_UNITS = 64;
/** A download's blocks stop growing when one takes this long. */
const SLOW_BLOCK_MS = 1000;
const BLOCK_SUM_LENGTH = 8;
/** The slowest that a device is expected to read and sum a file. */
const SUM_BYTES_PER_MS = 100;
const SAMPLE = Buffer.from("\0\xff\n-%\\", "latin1");

/** Sets `$f` to the path. Only a leading "~/" means anything to the shell. */
function assignPath(path: string): string {
  const [, home, rest = ""] = /^(~(?:\/|$))?(.*)$/s.exec(path) ?? [];
  const start = home ? '"$HOME"/' : rest.startsWith("/") ? "" : "./";
  return `f=${start}$(printf '${encodeForPrintf(Buffer.from(rest)).text}')`;
}

const NOT_A_FILE = '{ echo "$f is not a regular file";false;}';

/** Copies one file through a shell, in blocks that are each checked. Blocks shrink while the line is noisy. */
export class ShellTransfer {
  private readonly shell: RemoteShell;
  private readonly program: SumProgram;
  private readonly progress: (done: number, total?: number) => void;
  private retries = 0;
  private failuresInARow = 0;

  private constructor(shell: RemoteShell, program: SumProgram, progress: ShellTransfer["progress"]) {
    this.shell = shell;
    this.program = program;
    this.progress = progress;
  }

  static async start(shell: RemoteShell, progress: ShellTransfer["progress"]): Promise<ShellTransfer> {
    await shell.start();
    for (const program of SUM_PROGRAMS) {
      const { value } = await shell.run(`S(){ set -- $(${program.name});echo $1;};v=$(printf x|S 2>/dev/null)`);
      if (value === sumOf(program, "x")) return new ShellTransfer(shell, program, progress);
    }
    throw unsupported(
      `The device has none of ${SUM_PROGRAMS.map(({ name }) => name).join(", ")}, so a copy could not be checked.`,
      "If it has rx or rb, give that as `command`.",
    );
  }

  /** The program that checked the copy, and how many blocks went twice. */
  get stats(): { check: string; retries: number } {
    return { check: this.program.name, retries: this.retries };
  }

  /** Returns the path on the device, which has the file's name added if `path` is a folder. */
  async send(file: Upload, path: string): Promise<string> {
    const { shell, program } = this;
    const decoder = await this.findDecoder();
    const inFolder = path.endsWith("/") || (await shell.run(`${assignPath(path)};[ -d "$f" ]`)).ok;
    const remotePath = inFolder ? `${path.replace(/\/$/, "")}/${file.name}` : path;
    // A rename would replace a link or a device node, and not what it stands for.
    await shell.require(`${assignPath(remotePath)};[ -L "$f" ]&&f=$(readlink -f "$f");[ "$f" ]`);
    await shell.require(`[ -f "$f" ]||[ ! -e "$f" ]||${NOT_A_FILE}`);
    const temporary = `"\${f%/*}/.benchwire-${randomBytes(4).toString("hex")}"`;
    await shell.require(`true>${temporary}&&t=${temporary}&&{ [ ! -f "$f" ]||chmod 600 "$t" 2>/dev/null||true;}`);
    const whole = program.create();
    await file.scan((bytes) => whole.update(bytes));
    await this.sendBlocks(file, decoder);
    await this.verify("$t", whole.digest(), file.size);
    const keepMode = 'chown $(stat -c %u:%g "$f") "$t";chmod $(stat -c %a "$f") "$t"';
    const newMode = file.executable ? 'chmod +x "$t"' : "true";
    await shell.run(`{ if [ -f "$f" ];then ${keepMode};else ${newMode};fi;sync "$t";} 2>/dev/null`);
    await shell.require('[ -z "$t" ]||{ mv -f "$t" "$f"&&t=;}');
    return remotePath;
  }

  async receive(path: string, file: Download): Promise<void> {
    const { shell, program } = this;
    const { encoding } = await this.findEncoder();
    await shell.require(`${assignPath(path)};if [ -e "$f" ]&&[ ! -f "$f" ];then ${NOT_A_FILE};else true<"$f";fi`);
    // A file in /proc has size 0, so the size only serves the limit and the progress.
    const size = Number(await shell.require('set -- $(ls -lnL "$f" 2>/dev/null);v=$5')) || undefined;
    checkSize(path, size ?? 0);
    await shell.require(
      String.raw`G(){ d=$(dd if="$f" bs=${UNIT_BYTES} skip=$1 count=$2 2>/dev/null|E);printf '%s\r\033[K' $d;v=$(printf %s $d|S);}`,
    );

    const whole = program.create();
    for (let units = MAX_UNITS / 4, ended = false; !ended; ) {
      const wanted = units * UNIT_BYTES;
      const beganMs = performance.now();
      const answer = await shell.ask(`G ${file.size / UNIT_BYTES} ${units}`, { replyBytes: 1.5 * wanted });
      // Whatever precedes a line end is not the payload, which has none. An answer to a late ping has brackets.
      const lines = answer?.output.split(ERASE_LINE).map((line) => line.slice(line.lastIndexOf("\n") + 1)) ?? [];
      const text = lines.filter((line) => !line.startsWith("<")).join("");
      const intact = answer?.value === sumOf(program, text);
      units = this.nextSize(intact, units, 1, performance.now() - beganMs < SLOW_BLOCK_MS ? MAX_UNITS : units);
      if (!intact) continue;
      const bytes = Buffer.from(text, encoding);
      whole.update(bytes);
      await file.append(bytes);
      this.progress(file.size, size);
      ended = bytes.length < wanted;
    }
    await this.verify("$f", whole.digest(), file.size);
  }

  /**
   * `P FROM TO SUM` reads a block, and `W` appends it if it is intact and next. Each `P` first writes the block before,
   * so the device works while the line is busy, and answers with `$n`, the count of bytes that it has written.
   */
  private async sendBlocks(file: Upload, decoder: Decoder): Promise<void> {
    const { shell, program } = this;
    // `cat` names the cause of a failed write, which base64 and printf may not.
    const write = `W(){ [ "$o" = $n ]||return 0;case $(printf %s "$d"|${program.name}) in $c*)D|cat>>"$t"&&n=$z;;esac;}`;
    await shell.require(`n=0;o=;${write};P(){ W;x=$?;read -r d;d=\${d#?};o=$1;z=$2;c=$3;v=$n;return $x;}`);
    for (let at = 0, written = 0, length = MAX_LINE; written < file.size; ) {
      const { text, count } = decoder.encode(await file.read(at, length), length);
      const sum = sumOf(program, text).slice(0, BLOCK_SUM_LENGTH);
      const answer = await shell.ask(`P ${at} ${at + count} ${sum}`, { data: text });
      if (answer && !answer.ok) throw deviceError(answer);
      const reported = answer ? Number(answer.value) : written;
      if (!answer || reported < at) length = this.nextSize(false, length, MIN_LINE, MAX_LINE);
      else if (reported > written) length = this.nextSize(true, length, MIN_LINE, MAX_LINE);
      if (answer) at = reported === at ? at + count : reported;
      written = reported;
      this.progress(written, file.size);
    }
  }

  private nextSize(intact: boolean, size: number, least: number, most: number): number {
    this.failuresInARow = intact ? 0 : this.failuresInARow + 1;
    if (intact) return Math.min(most, Math.ceil(size * 1.25));
    this.retries++;
    if (this.failuresInARow === MAX_ATTEMPTS) throw noisyLine();
    return Math.max(least, size >> 1);
  }

  private async verify(variable: string, expected: string, size: number): Promise<void> {
    const command = `v=$(S<"${variable}");[ "$v" ]`;
    if ((await this.shell.require(command, { busyMs: size / SUM_BYTES_PER_MS })) === expected) return;
    throw new BenchError(
      "transfer_failed",
      `The device's ${this.program.name} of the whole file differs, so the copy was dropped.`,
      "If the file keeps changing, copy it on the device and transfer the copy.",
    );
  }

  private async findDecoder(): Promise<Decoder> {
    for (const decoder of DECODERS) {
      const { text } = decoder.encode(SAMPLE, MAX_LINE);
      const { value } = await this.shell.run(`D(){ ${decoder.script};};d='${text}';v=$(D 2>/dev/null|cat|S)`);
      if (value === sumOf(this.program, SAMPLE.toString("latin1"))) return decoder;
    }
    throw unsupported(
      "The device's `printf` and `cat` cannot write binary data.",
      "If it has rx or rb, give that as `command`.",
    );
  }

  private async findEncoder(): Promise<Encoder> {
    const sample = `printf '${encodeForPrintf(SAMPLE).text}'`;
    for (const encoder of ENCODERS) {
      const { value } = await this.shell.run(`E(){ ${encoder.script};};v=$({ ${sample}|dd|E;} 2>/dev/null)`);
      if (value.trim() === SAMPLE.toString(encoder.encoding)) return encoder;
    }
    throw unsupported(
      "A download needs `dd` on the device, and one of base64, uuencode, hexdump and od.",
      "If it has sx or sb, give that as `command`.",
    );
  }
}
