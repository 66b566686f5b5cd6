import type { Crash } from "../journal/crash.ts";
import type { Banner } from "./banners.ts";

const LOOP_BOOTS = 3;
/** A boot that lasts longer is no turn of a loop. ESP-IDF's hello_world restarts on purpose after 11 s. */
const LOOP_TURN_MS = 8000;

/** Tells a new boot from the next stage of the same one, and notices the crashes that show only as boots. */
export class Boots {
  #expected = false;
  #stage = Number.POSITIVE_INFINITY;
  #crash: Crash | undefined;
  #lastBootMs = Number.NEGATIVE_INFINITY;
  #turns = 0;

  expect(): void {
    this.#expected = true;
    this.#crash = undefined;
  }

  /** For firmware with no banner, whose expected boot `begin` never saw. */
  expectedBootEnded(): void {
    if (this.#expected) this.#turns = 0;
    this.#expected = false;
  }

  crashed(crash: Crash): void {
    this.#crash = crash;
  }

  /** Undefined when the banner belongs to the boot already under way. */
  begin(banner: Banner, nowMs: number): { expected: boolean; crashes: Crash[] } | undefined {
    const expected = this.#expected;
    const dumped = this.#crash;
    const isLaterStage = banner.stage > this.#stage || banner.sameBoot;
    this.#stage = banner.stage;
    if (isLaterStage && !expected && !dumped) return undefined;

    if (nowMs - this.#lastBootMs > LOOP_TURN_MS) this.#turns = 0;
    this.#turns = expected || banner.deepSleep || (banner.innocent && !dumped) ? 0 : this.#turns + 1;
    this.#lastBootMs = nowMs;
    this.#expected = false;
    this.#crash = undefined;

    const crashes: Crash[] = [];
    // After a dump, a watchdog's reset is only the way that crash ended.
    if (banner.fault && !expected && !dumped && this.#turns < LOOP_BOOTS) {
      const detail = banner.reason === banner.fault ? "" : ` (${banner.reason})`;
      crashes.push({ kind: banner.fault, reason: `Reset by ${banner.fault}${detail}`, frames: [] });
    }
    if (this.#turns === LOOP_BOOTS) crashes.push(loopOf(dumped, banner));
    return { expected, crashes };
  }
}

/** Keeps the frames of the last crash: they are what the loop is about. */
function loopOf(dumped: Crash | undefined, banner: Banner): Crash {
  const cause = dumped ? `${dumped.kind}: ${dumped.reason}` : banner.reason;
  const reason = `Booted ${LOOP_BOOTS} times in quick succession${cause ? `, last after ${cause}` : ""}`;
  return { frames: [], ...dumped, kind: "boot_loop", reason };
}
