import { createInterface } from "node:readline";
import { EXAMPLE_LINES } from "../../base/config-examples.ts";
import { BenchError, invalidArgument } from "../../base/errors.ts";
import { type Helper, startHelper } from "../../base/helper-process.ts";
import { Mutex } from "../../base/mutex.ts";
import { type MiRecord, type MiTuple, miString, parseMiLine } from "./mi.ts";

export interface GdbLaunch {
  program: string;
  cwd: string;
  /** An absolute path. It goes on gdb's command line, where no character of it means anything. */
  elf?: string;
  /** An absolute path, as `elf`. */
  core?: string;
}

export interface GdbReply {
  values: MiTuple;
  /** What gdb and the target printed during the command. */
  output: string;
}

/** gdb's own refusal of a command. The session goes on. */
export class GdbError extends BenchError {
  readonly output: string;

  constructor(message: string, output: string) {
    super("gdb_failed", message, "Check the board, and that its gdb server still runs.");
    this.output = output;
  }
}

interface Running {
  token: number;
  output: string;
  finish(name: string, values: MiTuple): void;
}

const MAX_OUTPUT_CHARACTERS = 4 * 1024 * 1024;
const CLOSE_GRACE_MS = 1000;

/** One gdb, driven through gdb/MI. It runs no .gdbinit and no script that an ELF names, and downloads no symbols. */
export class GdbSession {
  /** Sees every record, also those that belong to no command, such as `*stopped`. */
  onRecord: ((record: MiRecord) => void) | undefined;
  /** Resolves with the reason once gdb has ended. */
  readonly ended: Promise<BenchError>;
  readonly program: string;
  private readonly helper: Helper;
  private readonly mutex = new Mutex();
  private running: Running | undefined;
  private lastToken = 0;
  private exitError: BenchError | undefined;

  private constructor(helper: Helper, program: string) {
    this.helper = helper;
    this.program = program;
    createInterface({ input: helper.stdout.setEncoding("latin1") }).on("line", (line) => this.read(parseMiLine(line)));
    this.ended = helper.exited.then(({ code, signal }) => {
      this.exitError = new BenchError(
        "gdb_failed",
        `${program} ended with ${signal ?? `code ${code}`}. ${helper.stderrTail().trim().slice(-300)}`.trim(),
        `Check that it runs by itself, or name another as ${EXAMPLE_LINES.gdb}.`,
      );
      this.running?.finish("ended", {});
      return this.exitError;
    });
  }

  static async start({ program, cwd, elf, core }: GdbLaunch): Promise<GdbSession> {
    const command = [
      program,
      "-nx",
      "-q",
      "--interpreter=mi3",
      "-iex",
      "set auto-load off",
      ...(elf ? [`--se=${elf}`] : []),
      ...(core ? [`--core=${core}`] : []),
    ];
    // Some results exist only as text, so gdb must not translate.
    const env = { DEBUGINFOD_URLS: undefined, LANGUAGE: "C" };
    return new GdbSession(await startHelper({ command, cwd, env, endsWithInput: true }), program);
  }

  /**
   * Runs an MI command, after all earlier ones. Quote text in it with `miString`. gdb cannot drop a command that has
   * begun, so an abort during it ends the session.
   */
  async command(line: string, signal?: AbortSignal): Promise<GdbReply> {
    if (/[\r\n\0]/.test(line)) throw invalidArgument("A gdb command must be one line.", "Remove the line break.");
    return this.mutex.runExclusive(signal, async () => {
      signal?.throwIfAborted();
      if (this.exitError) throw this.exitError;
      const abort = (): void => void this.helper.stop(0);
      signal?.addEventListener("abort", abort);
      const running: Running = { token: ++this.lastToken, output: "", finish: () => {} };
      const [name, values] = await new Promise<[string, MiTuple]>((resolve) => {
        running.finish = (...result) => resolve(result);
        this.running = running;
        this.helper.stdin.write(`${running.token}${line}\n`);
      });
      this.running = undefined;
      signal?.removeEventListener("abort", abort);
      signal?.throwIfAborted();
      if (name === "ended") throw this.exitError;
      if (name === "error") throw new GdbError(String(values.msg), running.output);
      return { values, output: running.output };
    });
  }

  /** Runs one line of gdb's own command language. Returns what it printed. */
  async console(text: string, signal?: AbortSignal): Promise<string> {
    return (await this.command(`-interpreter-exec console ${miString(text)}`, signal)).output;
  }

  /** As Ctrl-C. Only this reaches a gdb that waits for a function that it has called. Windows has no such signal. */
  interrupt(): void {
    if (!this.exitError && process.platform !== "win32") process.kill(-this.helper.pid, "SIGINT");
  }

  /** Detach or disconnect first: a gdb that ends while connected may kill its target. Safe to call twice. */
  async close(): Promise<void> {
    await this.helper.stop(CLOSE_GRACE_MS);
  }

  private read(record: MiRecord): void {
    const { running } = this;
    this.onRecord?.(record);
    if (!running || (record.type === "other" && record.text.startsWith("(gdb)"))) return;
    if ("text" in record) {
      if (running.output.length < MAX_OUTPUT_CHARACTERS)
        running.output += record.text + (record.type === "other" ? "\n" : "");
    } else if (record.type === "result" && record.token === running.token) running.finish(record.name, record.values);
  }
}
