// A flasher or reset command is a program of its own, which restarts the chip at a moment that it does not tell.
import { stampNow } from "../base/clock.ts";
import { momentOf } from "../connection/moments.ts";
import type { PortConnection } from "../connection/port/port-connection.ts";
import { watchOpens } from "../transport/holders.ts";
import { findBootStart } from "./boot-start.ts";

/** What a tool's output says of the board. */
export interface ToolReport {
  /** Where the board is now, if it moved. */
  port?: string;
  /** A wall-clock time at which the chip was being written, and so printed nothing. */
  writingAtUs?: number;
}

export interface ExternalRun<Result> {
  result: Result;
  /** The tool had the port, so the console was closed. */
  lent: boolean;
  /** The journal offset at which the output after the restart begins. */
  bootFrom: number;
  /** Looks for that offset again, with what has arrived since. Only if the console stayed open. */
  findBoot?(): number;
}

const OPEN_CHECK_MS = 5;
/** A tool's line can be read this much later than the chip's output that followed it. */
const READ_LAG_US = 50_000;

export function lastBootOf({ journal }: PortConnection): number {
  return momentOf(journal, "boot", "since").offset;
}

/** `run` settles only when the tool and its children are gone, so the port is never taken from under them. */
export async function runWithPortLent<Result extends ToolReport>(
  connection: PortConnection,
  run: () => Promise<Result>,
): Promise<ExternalRun<Result>> {
  let result: Result | undefined;
  await connection.lend("flasher");
  const bootFrom = connection.journal.end;
  try {
    result = await run();
    return { result, lent: true, bootFrom };
  } finally {
    await connection.reclaim(result?.port);
  }
}

/**
 * Keeps the console open while the tool runs. With `mayOpenPort`, the port is lent as soon as the system reports that
 * another program has opened it. `earlierBoot` is where a boot of the same firmware begins.
 */
export async function runBesideConsole<Result extends ToolReport>(
  connection: PortConnection,
  run: () => Promise<Result>,
  { mayOpenPort, earlierBoot }: { mayOpenPort?: boolean; earlierBoot?: number },
): Promise<ExternalRun<Result>> {
  const { journal, address } = connection;
  const drain = async (): Promise<void> => {
    if (connection.state === "open") await connection.requireTransport().drainInput?.();
  };
  await drain();
  connection.expectBoot();
  const began = { offset: journal.end, wallUs: stampNow().wallUs };
  const opens = mayOpenPort && address.local ? watchOpens(address.port) : undefined;
  let loan: Promise<number> | undefined;
  const lendIfOpened = (): void => {
    if (loan || !opens?.any() || connection.state !== "open") return;
    const ended = (): number => journal.end;
    loan = connection.lend("flasher").then(ended, ended);
  };
  const timer = opens && setInterval(lendIfOpened, OPEN_CHECK_MS);
  let result: Result | undefined;
  try {
    result = await run();
    lendIfOpened();
  } finally {
    clearInterval(timer);
    opens?.close();
    if (loan) await loan.then(() => connection.reclaim(result?.port));
  }
  if (loan) return { result, lent: true, bootFrom: await loan };
  await drain();
  const halted = result.writingAtUs === undefined ? 0 : journal.offsetAt(result.writingAtUs - READ_LAG_US);
  const window = { from: Math.max(began.offset, halted), beganUs: began.wallUs, earlierBoot };
  const runFrom = lastBootOf(connection);
  const findBoot = (): number => findBootStart(journal, runFrom, window);
  return { result, lent: false, bootFrom: findBoot(), findBoot };
}
