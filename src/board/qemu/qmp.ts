import { BenchError } from "../../base/errors.ts";
import { Mutex } from "../../base/mutex.ts";

/** A QEMU that is alive answers at once, even on a loaded machine. */
const ANSWER_MS = 20_000;
/** QEMU gained `-action` and the command `set-action` in 6.0. */
export const OLDEST_QEMU = 6;

export interface QmpEvent {
  event: string;
  data?: { guest?: boolean; reason?: string };
}

type Message = Partial<QmpEvent> & { id?: number; return?: unknown; error?: { desc: string } };

interface Pending {
  resolve(value: unknown): void;
  reject(error: Error): void;
}

/** A client of the QEMU Machine Protocol: JSON, one message on each line. */
export class Qmp {
  private unfinished = "";
  private lastId = 0;
  private readonly writes = new Mutex();
  private ended: Error | undefined;
  /** By a command's id, or by the name of an event. */
  private readonly pending = new Map<number | string, Pending>();
  private readonly send: (bytes: Buffer) => Promise<void>;
  private readonly onEvent: (event: QmpEvent) => void;

  constructor(send: (bytes: Buffer) => Promise<void>, onEvent: (event: QmpEvent) => void) {
    this.send = send;
    this.onEvent = onEvent;
  }

  /** QEMU escapes all that is not ASCII, so a chunk never ends inside a character. */
  receive(bytes: Buffer): void {
    const lines = (this.unfinished + bytes.toString("latin1")).split("\n");
    this.unfinished = lines.pop() ?? "";
    for (const line of lines) {
      const { id, event, data, error, return: value }: Message = JSON.parse(line);
      const waiting = this.pending.get(id ?? event ?? "");
      if (error) waiting?.reject(failure(`QEMU refused a command: ${error.desc}.`));
      else waiting?.resolve(value);
      if (event) this.onEvent({ event, data });
    }
  }

  /** With `event`, resolves only once that has come too. */
  async execute(command: string, args: object = {}, event?: string): Promise<unknown> {
    if (this.ended) throw this.ended;
    const id = ++this.lastId;
    const [value] = await Promise.all([
      this.expect(id, command),
      event && this.expect(event, command),
      this.writes.runExclusive(undefined, () =>
        this.send(Buffer.from(`${JSON.stringify({ execute: command, arguments: args, id })}\n`)),
      ),
    ]);
    return value;
  }

  /** Runs a command of the human monitor, for what QMP has no command for. */
  async monitor(line: string): Promise<string> {
    return String(await this.execute("human-monitor-command", { "command-line": line }));
  }

  /** Fails every command, now and from now on. */
  end(error: Error): void {
    this.ended = error;
    for (const { reject } of this.pending.values()) reject(error);
  }

  private expect(key: number | string, command: string): Promise<unknown> {
    let timer: NodeJS.Timeout;
    return new Promise((resolve, reject) => {
      this.pending.set(key, { resolve, reject });
      timer = setTimeout(() => reject(failure(`QEMU did not answer ${command} in ${ANSWER_MS / 1000} s.`)), ANSWER_MS);
    }).finally(() => {
      clearTimeout(timer);
      this.pending.delete(key);
    });
  }
}

function failure(message: string): BenchError {
  return new BenchError(
    "emulator_failed",
    message,
    `Check \`args\` under [qemu], and that QEMU is ${OLDEST_QEMU}.0 or later.`,
  );
}
