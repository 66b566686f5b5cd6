import { maskCredentials } from "../base/credentials.ts";
import { BenchError } from "../base/errors.ts";
import type { CrashFormatSource } from "../crash/format.ts";
import type { GuardPolicy } from "../guard/policy.ts";
import type { JournalWriter } from "../journal/records.ts";
import type { PtyOptions } from "../transport/pty/open-pty.ts";
import type { EndReason } from "../transport/transport.ts";
import { Connection, type ConnectionDetails } from "./connection.ts";
import { type ConsoleSettings, withChanges } from "./settings.ts";

export interface Launch extends PtyOptions {
  /** The command as the caller wrote it. */
  commandLine: string;
  crashFormat: CrashFormatSource;
}

/** A program that runs on a pseudo-terminal. */
export class ProgramConnection extends Connection {
  readonly kind = "program";
  readonly crashEndsWait = false;
  readonly printsUnasked = false;
  readonly resizable = true;
  /** The command line with its credentials masked. */
  readonly shownCommand: string;
  private currentSettings: ConsoleSettings = { eol: "cr" };
  private signalName: string | undefined;

  private constructor(journal: JournalWriter, policy: GuardPolicy, launch: Launch) {
    super(journal, policy, launch.size, launch.crashFormat);
    this.shownCommand = maskCredentials(launch.commandLine);
    this.secrets.addCredentialsOf(launch.commandLine);
    for (const [name, value] of Object.entries(launch.env ?? {})) this.secrets.addVariable(name, value);
  }

  static async spawn(journal: JournalWriter, policy: GuardPolicy, launch: Launch): Promise<ProgramConnection> {
    const { openPty } = await import("../transport/pty/open-pty.ts");
    const connection = new ProgramConnection(journal, policy, launch);
    connection.transport = await openPty(launch, {
      data: (bytes) => connection.receive(bytes),
      ended: (reason) => connection.exited(reason),
    });
    connection.record("open", { command: connection.shownCommand, cwd: launch.cwd, ...launch.size });
    return connection;
  }

  get settings(): Readonly<ConsoleSettings> {
    return this.currentSettings;
  }

  get pid(): number | undefined {
    return this.transport?.pid;
  }

  async changeSettings(changes: Partial<ConsoleSettings>): Promise<undefined> {
    this.currentSettings = withChanges(this.settings, changes);
  }

  async close(): Promise<void> {
    // Close the transport even after an exit: the program may have left children.
    await this.transport?.close();
    if (this.state === "open") {
      this.setState("exited");
      this.record("close", {});
      this.releaseFiles();
    }
  }

  async describe(): Promise<ConnectionDetails> {
    return {
      command: this.shownCommand,
      pid: this.pid,
      ...this.terminal.size,
      exit_code: this.exitCode,
      signal: this.signalName,
    };
  }

  protected mayAnswer(): boolean {
    return true;
  }

  protected notOpen(): BenchError {
    const code = this.exitCode === undefined ? "" : ` with code ${this.exitCode}`;
    return new BenchError(
      "exited",
      `${this.name} has exited${code}.`,
      "Its output is still readable. Spawn it again to go on.",
    );
  }

  private exited(reason: EndReason): void {
    const exit = reason.type === "exit" ? reason : undefined;
    this.signalName = exit?.signal;
    this.setState("exited", exit?.code);
    this.announce("exit", { exit_code: this.exitCode, signal: this.signalName });
    this.releaseFiles();
  }
}
