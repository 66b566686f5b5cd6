import type { Crash } from "../journal/crash.ts";
import type { Banner } from "./banners.ts";

const LOOP_BOOTS = 3;
/** A boot that lasts longer does not count towards a loop. ESP-IDF's hello_world restarts on purpose after 11 s. */
const MAX_LOOP_PERIOD_MS = 8000;

/**
 * Tells a new boot from the next stage of the same one, and notices the crashes that show only as boots. Resets by
 * Benchwire and wakes from deep sleep never count towards a boot loop.
 */
export class BootTracker {
  #expected = false;
  #stage = Number.POSITIVE_INFINITY;
  #crash: Crash | undefined;
  #lastBootMs = Number.NEGATIVE_INFINITY;
  #quickBoots = 0;

  expect(): void {
    this.#expected = true;
    this.#crash = undefined;
  }

  /** Ends an expected boot that `begin` never saw, because the firmware prints no banner. */
  expectedBootEnded(): void {
    if (this.#expected) this.#quickBoots = 0;
    this.#expected = false;
  }

  crashed(crash: Crash): void {
    this.#crash = crash;
  }

  /** Records a banner. Returns undefined if it belongs to the boot that is already under way. */
  begin(banner: Banner, nowMs: number): { expected: boolean; crashes: Crash[] } | undefined {
    const expected = this.#expected;
    const dumped = this.#crash;
    const isLaterStage = banner.stage > this.#stage || banner.sameBoot;
    this.#stage = banner.stage;
    if (isLaterStage && !expected && !dumped) return undefined;

    if (nowMs - this.#lastBootMs > MAX_LOOP_PERIOD_MS) this.#quickBoots = 0;
    this.#quickBoots = expected || banner.deepSleep || (banner.mayBeDeliberate && !dumped) ? 0 : this.#quickBoots + 1;
    this.#lastBootMs = nowMs;
    this.#expected = false;
    this.#crash = undefined;

    const crashes: Crash[] = [];
    // A watchdog reset that follows a dump is the end of that crash, and not a second one.
    if (banner.fault && !expected && !dumped && this.#quickBoots < LOOP_BOOTS) {
      const detail = banner.reason === banner.fault ? "" : ` (${banner.reason})`;
      crashes.push({ kind: banner.fault, reason: `Reset by ${banner.fault}${detail}`, frames: [] });
    }
    if (this.#quickBoots === LOOP_BOOTS) crashes.push(bootLoopCrash(dumped, banner));
    return { expected, crashes };
  }
}

/** Builds a boot loop's crash. It keeps the last crash's frames, since they show the cause. */
function bootLoopCrash(dumped: Crash | undefined, banner: Banner): Crash {
  const cause = dumped ? `${dumped.kind}: ${dumped.reason}` : banner.reason;
  const reason = `Booted ${LOOP_BOOTS} times in quick succession${cause ? `, last after ${cause}` : ""}`;
  return { frames: [], ...dumped, kind: "boot_loop", reason };
}
