import { EXAMPLE_LINES } from "../base/config-examples.ts";
// Watches a boot, and judges whether the firmware came up.
import { ABSENT_PORT_MS, type PortConnection } from "../connection/port/port-connection.ts";
import { type Condition, follow, type Outcome } from "../connection/wait/follow.ts";
import { Patterns } from "../connection/wait/patterns.ts";
import type { Wait, Waited, WaitStart } from "../connection/wait/wait.ts";
import { waitOn } from "../connection/wait/wait-on.ts";
import { FINAL_LOADER_FAILURES, loaderFailureIn } from "../crash/loader-failures.ts";
import type { CrashSighting } from "../journal/events.ts";
import { readBytes } from "../journal/read-bytes.ts";
import type { Boot } from "./driver.ts";

export const DEFAULT_SETTLE_MS = 1000;
export const NO_CONSOLE_HINT = "Name the board's serial port as `port`, or rtt:// if its firmware has RTT.";
const PORT_LOST =
  "The firmware booted, but its port then went away and has not come back. If it is meant to, as in deep sleep, pass settle_ms: 0.";
const LOADER_SEARCH_BYTES = 64 * 1024;
/** How long a crash dump that is still arriving at the end of the watch is waited for. */
export const DUMP_MS = 3000;
export const NO_BOOT =
  'No boot was seen. If DTR and RTS are not wired to this board\'s reset, exec its reboot command with the same wait arguments, or use mode "none" and ask the user to press the button.';

/** A boot's output, up to where its wait ended. */
export interface WatchedBoot {
  wait: Wait;
  waited: Waited;
  /** Why the board shows no running firmware, and what to try. */
  hint?: string;
}

export interface Verdict extends WatchedBoot {
  ok: boolean;
  /** Also one that came after the wait had ended. */
  sighting?: CrashSighting;
}

/** Ends a wait when a loader gives up, unless those very words are what the caller waits for. */
async function loaderGivesUp(connection: PortConnection, { args }: Wait, from: number): Promise<Condition | undefined> {
  const awaited = (words: string): boolean => args.until?.some((text) => text.includes(words)) ?? false;
  const patterns = await Patterns.compile({ fail_on: FINAL_LOADER_FAILURES.filter((words) => !awaited(words)) });
  return patterns?.condition(connection, from);
}

function loaderHint({ journal }: PortConnection, from: number, to: number): string | undefined {
  return loaderFailureIn(readBytes(journal, Math.max(from, to - LOADER_SEARCH_BYTES), to).toString("latin1"));
}

/** Waits for the boot that follows a reset. */
export async function watchBoot(
  connection: PortConnection,
  { mark, reset }: Boot,
  wait: Wait,
  signal: AbortSignal,
  start: Partial<WaitStart> = {},
): Promise<WatchedBoot> {
  const waited = await waitOn(connection, wait, { from: mark, signal, boot: true, ...start });
  const { stop, next } = waited;
  if (stop === "match") return { wait, waited };
  // A board that did not restart may still echo the spaces of `repeat`.
  const blank =
    readBytes(connection.journal, Math.max(mark, next - LOADER_SEARCH_BYTES), next)
      .toString()
      .trim() === "";
  const unmoved = reset && wait.args.timeout_ms !== 0 && (stop === "timeout" || stop === "idle") && blank;
  return { wait, waited, hint: unmoved ? NO_BOOT : loaderHint(connection, mark, next) };
}

function inDownloadMode({ journal }: PortConnection, mark: number): boolean {
  for (const { event, offset } of journal.eventsNewestFirst()) {
    if (offset <= mark) return false;
    if (event === "download_mode" || event === "boot") return event === "download_mode";
  }
  return false;
}

/** Emulated firmware can end, as a test does. Only code 0 is a good end. */
export function exitHint({ exitCode }: PortConnection): string | undefined {
  if (exitCode === undefined) return "The emulator stopped: see `events`.";
  return exitCode === 0 ? undefined : `The firmware exited with code ${exitCode}.`;
}

/** What the wait alone says of the firmware. */
function judgeWait(connection: PortConnection, boot: Boot, wait: Wait, waited: Waited): { ok: boolean; hint?: string } {
  const { stop, next } = waited;
  const awaited = Boolean(wait.args.until?.length);
  if (stop === "match") return { ok: true };
  const nothingToRun = loaderHint(connection, boot.mark, next);
  if (nothingToRun || stop === "crash" || stop === "fail") return { ok: false, hint: nothingToRun };
  if (stop === "exit") {
    const hint = exitHint(connection) ?? (awaited ? "The firmware exited before anything matched `until`." : undefined);
    return { ok: !hint, hint };
  }
  if (stop === "disconnect") {
    return {
      ok: false,
      hint: "The firmware was written, but the port has not come back. With native USB, the firmware must start its USB serial port. The connection returns by itself.",
    };
  }
  if (inDownloadMode(connection, boot.mark))
    return { ok: false, hint: "The firmware was written, but the chip stays in its ROM loader: see `events`." };
  if (next > boot.mark) {
    const hint = "The firmware was written and prints, but nothing matched `until`. `read` waits on.";
    return awaited ? { ok: false, hint } : { ok: true };
  }
  const advice = boot.reset
    ? "Check that its console is on this port."
    : `Benchwire could not reset the board. If the flasher does not start it, set ${EXAMPLE_LINES.reset}, or call reset with mode "none" and press the button.`;
  return { ok: !awaited, hint: `The firmware was written, but has printed nothing. ${advice}` };
}

async function comesBack(connection: PortConnection, signal: AbortSignal): Promise<boolean> {
  await connection.whenOpen(ABSENT_PORT_MS, signal).catch(() => signal.throwIfAborted());
  return connection.state === "open";
}

/** Watches for a crash or a loader that gives up. With a timeout of 0 it still checks what has arrived. */
async function settle(
  connection: PortConnection,
  wait: Wait,
  from: number,
  timeoutMs: number,
  signal: AbortSignal,
): Promise<Outcome> {
  const stopOnCrash = wait.args.on_crash !== "ignore";
  const loader = await loaderGivesUp(connection, wait, from);
  const settled = await follow(connection, {
    from,
    conditions: loader ? [loader] : [],
    timeoutMs,
    stopOnCrash,
    signal,
  });
  // Firmware may set up its USB port anew after its first lines. What it prints then is watched too.
  if (settled.stop === "disconnect" && timeoutMs > 0 && (await comesBack(connection, signal)))
    return follow(connection, { from: settled.next, conditions: [], timeoutMs, stopOnCrash, signal });
  if (settled.stop !== "timeout" || !stopOnCrash || !connection.inCrashDump) return settled;
  return follow(connection, { from, conditions: [], timeoutMs: DUMP_MS, stopOnCrash, signal });
}

/** Waits for freshly flashed firmware's boot, and then for `settleMs` more. */
export async function judgeBoot(
  connection: PortConnection,
  boot: Boot,
  wait: Wait,
  settleMs: number | undefined,
  signal: AbortSignal,
  typed?: WaitStart["typed"],
): Promise<Verdict> {
  const also = await loaderGivesUp(connection, wait, boot.mark);
  const waited = await waitOn(connection, wait, { from: boot.mark, signal, boot: true, also, typed });
  const first = { wait, waited, sighting: waited.sighting, ...judgeWait(connection, boot, wait, waited) };
  if (!first.ok) return first;
  // With `repeat` the caller has caught a bootloader, which may not wait long for its next command.
  const watchMs = settleMs ?? (wait.args.repeat ? 0 : DEFAULT_SETTLE_MS);
  const { stop, next, sighting } = await settle(connection, wait, waited.next, watchMs, signal);
  const lost = stop === "disconnect" && watchMs > 0 ? PORT_LOST : undefined;
  const hint = loaderHint(connection, waited.next, next) ?? (stop === "exit" ? exitHint(connection) : lost);
  return hint || stop === "crash" || stop === "fail" ? { ...first, ok: false, sighting, hint } : first;
}
