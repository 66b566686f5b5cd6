import { createHash } from "node:crypto";
import { BenchError, unsupported } from "../../base/errors.ts";
import type { Connection } from "../connection.ts";
import { ERASE_LINE } from "../wire-reader.ts";
import { escaped, literal, RawRepl } from "./raw-repl.ts";

/** A file to put on the board. */
export interface Content {
  size: number;
  read(at: number, length: number): Promise<Buffer> | Buffer;
  /** Passes on all of it, in order. */
  scan(use: (bytes: Buffer) => void): Promise<void> | void;
}

type Progress = (done: number, total?: number) => void;

const TEMPORARY = "_benchwire.tmp";
const ADLER_MODULUS = 65521;
/** The slowest that a board is expected to read and sum a file. */
const SUM_BYTES_PER_MS = 2;
/** MicroPython prints only the number of an error that its build has no name for. */
const ERROR_NAMES: Record<string, string> = { 28: "no space left on device", 30: "read-only filesystem" };

/** Everything lives in one class, so that the program's own names are left alone. Each piece suits a 10 kB heap. */
const SETUP = `class _bw:
 f=None
 try:import os
 except ImportError:import uos as os
 try:from binascii import a2b_base64 as d,b2a_base64 as e
 except ImportError:d=None
 try:from hashlib import sha256 as h
 except ImportError:h=None
print(int(bool(_bw.d)),int(bool(_bw.h)),int(hasattr(_bw.os,'rename')),int(hasattr(_bw.os,'mkdir')),end='\\r\\x1b[K')`;
const DEFINE_SUM = `def _bws(p):
 try:f=open(p,'rb')
 except OSError:return
 h=_bw.h and _bw.h();a=1;b=n=0
 while 1:
  d=f.read(128)
  if not d:break
  n+=len(d)
  if h:h.update(d)
  else:
   for x in d:a=(a+x)%${ADLER_MODULUS};b=(b+a)%${ADLER_MODULUS}
 f.close()
 print(n,''.join('%02x'%x for x in h.digest())if h else'%04x%04x'%(b,a),end='\\r\\x1b[K')`;

/** The counterpart of `_bws`. */
class Sum {
  private readonly hash: ReturnType<typeof createHash> | undefined;
  private a = 1;
  private b = 0;
  private size = 0;

  constructor(sha256: boolean) {
    this.hash = sha256 ? createHash("sha256") : undefined;
  }

  update(bytes: Buffer): void {
    this.size += bytes.length;
    if (this.hash) return void this.hash.update(bytes);
    for (const byte of bytes) {
      this.a = (this.a + byte) % ADLER_MODULUS;
      this.b = (this.b + this.a) % ADLER_MODULUS;
    }
  }

  digest(): string {
    return `${this.size} ${this.hash?.digest("hex") ?? (this.b * 0x10000 + this.a).toString(16).padStart(8, "0")}`;
  }
}

/**
 * The files of a MicroPython board. Old firmware lacks base64, hashes, folders and renaming. A file is summed with
 * SHA-256, or Adler-32 without `hashlib`. Without `os.rename`, the board needs room for two more copies.
 */
export class BoardFiles {
  private readonly repl: RawRepl;
  private readonly has: { base64: boolean; sha256: boolean; rename: boolean; folders: boolean };

  private constructor(repl: RawRepl, has: BoardFiles["has"]) {
    this.repl = repl;
    this.has = has;
  }

  /** Interrupts the board's program, and leaves it at its prompt. `next` is the offset at which console text resumes. */
  static use<T>(
    connection: Connection,
    { timeoutMs, signal }: { timeoutMs: number; signal: AbortSignal },
    work: (files: BoardFiles) => Promise<T>,
  ): Promise<{ result: T; next: number }> {
    return connection.exclusive(connection.journal.end, async (wire) => {
      const repl = new RawRepl(wire, timeoutMs, signal);
      await repl.enter();
      let result: T;
      try {
        const [base64, sha256, rename, folders] = printed(await repl.run(SETUP)).split(" ");
        await repl.run(DEFINE_SUM);
        const has = {
          base64: base64 === "1",
          sha256: sha256 === "1",
          rename: rename === "1",
          folders: folders === "1",
        };
        result = await work(new BoardFiles(repl, has));
      } catch (error) {
        if (error instanceof BenchError && error.code === "transfer_timeout") await repl.leave();
        else await BoardFiles.finish(repl).catch(() => {});
        throw withErrorName(error);
      }
      await BoardFiles.finish(repl);
      return { result, next: wire.position };
    });
  }

  private static async finish(repl: RawRepl): Promise<void> {
    await repl.run("_bw=_bws=0;del _bw,_bws", { evenIfCancelled: true }).finally(() => repl.leave());
  }

  get check(): string {
    return this.has.sha256 ? "sha256" : "adler32";
  }

  async isFolder(path: string): Promise<boolean> {
    if (!this.has.folders) return false;
    const code = `try:print(_bw.os.stat(${literal(path)})[0]&0x4000,end='\\r\\x1b[K')\nexcept OSError:pass`;
    return Number(printed(await this.repl.run(code))) > 0;
  }

  /** True if the board has this content under this name. */
  async holds(path: string, content: Content): Promise<boolean> {
    return (await this.sumOnBoard(path, content.size)) === (await this.sumOf(content));
  }

  /** The file gets its name only once the board has checked it. Folders are made as needed. */
  async put(path: string, content: Content, progress: Progress): Promise<void> {
    const { repl, has } = this;
    const folder = path.slice(0, path.lastIndexOf("/") + 1);
    if (folder && !has.folders)
      throw unsupported(`This firmware has no folders, so it cannot hold ${path}.`, "Use a name without a folder.");
    for (const { index } of folder.matchAll(/(?<=[^/])\//g))
      await repl.run(`try:_bw.os.mkdir(${literal(folder.slice(0, index))})\nexcept OSError:pass`);
    const sum = await this.sumOf(content);
    const [target, temporary] = [literal(path), literal(folder + TEMPORARY)];
    try {
      await repl.run(`_bw.f=open(${temporary},'wb')`);
      const length = has.base64 ? 768 : 128;
      for (let at = 0; at < content.size; at += length) {
        const bytes = await content.read(at, length);
        const data = has.base64 ? `_bw.d('${bytes.toString("base64")}')` : `b'${escaped(bytes.toString("latin1"))}'`;
        await repl.run(`_bw.f.write(${data})`);
        progress(at + bytes.length, content.size);
      }
      await repl.run("_bw.f.close()");
      await this.verify(folder + TEMPORARY, sum, content.size);
      if (has.rename) return void (await repl.run(`_bw.os.rename(${temporary},${target})`));
      await this.copy(temporary, target, content.size);
      await this.verify(path, sum, content.size);
      await repl.run(`_bw.os.remove(${temporary})`);
    } catch (error) {
      if (error instanceof BenchError && error.code === "transfer_timeout") throw error;
      const discard = `try:_bw.f.close()\nexcept Exception:pass\n_bw.os.remove(${temporary})`;
      await repl.run(discard, { evenIfCancelled: true }).catch(() => {});
      throw error;
    }
  }

  async get(path: string, append: (bytes: Buffer) => Promise<void>, progress: Progress): Promise<void> {
    const { repl, has } = this;
    const sum = new Sum(has.sha256);
    const line = has.base64 ? "_bw.e(_bw.f.read(57)).decode().strip()" : "''.join('%02x'%x for x in _bw.f.read(38))";
    await repl.run(`_bw.f=open(${literal(path)},'rb')`);
    let size = 0;
    try {
      for (;;) {
        const text = printed(await repl.run(`for _bw.i in range(32):print(${line},end='\\r\\x1b[K')`));
        if (!text) break;
        const bytes = Buffer.from(text, has.base64 ? "base64" : "hex");
        sum.update(bytes);
        await append(bytes);
        size += bytes.length;
        progress(size);
      }
    } finally {
      await repl.run("_bw.f.close()", { evenIfCancelled: true }).catch(() => {});
    }
    await this.verify(path, sum.digest(), size);
  }

  /** Stands in for a rename. A trial copy comes first, so that a full disk cannot cost the old file. */
  private async copy(from: string, to: string, size: number): Promise<void> {
    const trial = literal(`${TEMPORARY}2`);
    const copy = (name: string): string =>
      `_bw.f=open(${from},'rb');_bw.g=open(${name},'wb')\nwhile _bw.g.write(_bw.f.read(128)):pass\n_bw.g.close();_bw.f.close()`;
    const busyMs = size / SUM_BYTES_PER_MS;
    try {
      await this.repl.run(copy(trial), { busyMs });
    } finally {
      await this.repl.run(`try:_bw.os.remove(${trial})\nexcept OSError:pass`, { evenIfCancelled: true });
    }
    await this.repl.run(copy(to), { busyMs });
  }

  private async sumOf(content: Content): Promise<string> {
    const sum = new Sum(this.has.sha256);
    await content.scan((bytes) => sum.update(bytes));
    return sum.digest();
  }

  /** Empty if there is no such file. */
  private async sumOnBoard(path: string, size: number): Promise<string> {
    return printed(await this.repl.run(`_bws(${literal(path)})`, { busyMs: size / SUM_BYTES_PER_MS }));
  }

  private async verify(path: string, sum: string, size: number): Promise<void> {
    if ((await this.sumOnBoard(path, size)) === sum) return;
    throw new BenchError(
      "transfer_failed",
      `The board's ${this.check} of the file differs, so the copy was dropped.`,
      "Check the line and the board's free space, and that no timer or thread prints. Then start again.",
    );
  }
}

/** What our code printed, each part followed by an erasure. Whole lines come from the board's timers and threads. */
function printed(output: string): string {
  const parts = output.split(ERASE_LINE).slice(1, -1);
  return parts.map((part) => part.slice(part.lastIndexOf("\n") + 1)).join("");
}

function withErrorName(error: unknown): unknown {
  const name = error instanceof BenchError && ERROR_NAMES[/OSError: (\d+)$/.exec(error.message)?.[1] ?? ""];
  return name ? new BenchError(error.code, `${error.message} (${name})`, error.hint) : error;
}
