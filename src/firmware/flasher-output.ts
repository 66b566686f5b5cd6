import { stampNow } from "../base/clock.ts";
import { FlashFailureWatch } from "./flash-failures.ts";

/** arduino-cli prints this when a board with native USB comes back under another name. */
const MOVED_PORT = /^New upload port: (\S+) \(serial\)$/;
/** What gdb, OpenOCD, st-flash, STM32CubeProgrammer, J-Link, pyOCD and nrfjprog print once they have halted the chip. */
const WRITING =
  /^Loading section |\*\* (?:Programming|Verify) Started|Attempting to write|Download in Progress|Downloading file \[|\b(?:Erasing|Programming)\.\.\.|^Programming device/;
/** What a serial flasher says when another program holds or reads its port. */
const PORT_REFUSED =
  /resource busy|Access is denied|exclusively lock|(?:could not|can't|cannot|unable to) open (?:serial )?(?:device|port)|not in sync|No serial data received|multiple access on port/i;
/** esptool's first line, also where make or a script runs it. */
const ESPTOOL = /^esptool(?:\.py)? v\d/;
const ESPTOOL_RESTART = /^Hard resetting /;
/** Lines closer together than this may have come in one read. */
const SAME_READ_US = 5000;

/** What a flasher's output says about the board and its port. */
export class FlasherOutput {
  readonly failures = new FlashFailureWatch();
  movedTo: string | undefined;
  portRefused = false;
  esptool: { restarted: boolean } | undefined;
  /** A wall-clock time at which the chip was halted for writing. */
  writingAtUs: number | undefined;
  private unconfirmedUs: number | undefined;

  read(line: string): void {
    this.failures.read(line);
    if (!line) return;
    this.movedTo = MOVED_PORT.exec(line)?.[1] ?? this.movedTo;
    if (ESPTOOL.test(line)) this.esptool = { restarted: false };
    if (ESPTOOL_RESTART.test(line)) this.esptool = { restarted: true };
    this.portRefused ||= PORT_REFUSED.test(line);
    // A flasher that buffers its output prints all of it as it exits, so a line's time counts only if a later one follows.
    const { wallUs } = stampNow();
    if (this.unconfirmedUs && wallUs - this.unconfirmedUs > SAME_READ_US) this.writingAtUs = this.unconfirmedUs;
    if (WRITING.test(line)) this.unconfirmedUs = wallUs;
  }
}
