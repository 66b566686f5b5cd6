import { EXAMPLE_TABLES } from "../base/config-examples.ts";

/** What a client is told before the tool list. Claude Code cuts it at 2 kB. */
export const INSTRUCTIONS = `Benchwire keeps serial ports and terminals open and records all they print. Nothing is consumed. connection is the name that open, spawn or flash returned: omit it while there is only one.

Firmware: edit, then flash with until set to a line that proves it works. That builds, flashes, resets and returns the boot, diagnostics, or a crash with file and line. Never close the port first, or run a flasher or monitor yourself. If it hangs or a value is wrong, debug before adding prints. With no hardware, use port "sim://uno" (an AVR with a shell: exec help) or "qemu://MACHINE".

Consoles: open a port, or spawn a program. exec is for prompts, send for raw bytes and keys. To stop a bootloader, call reset (or exec its reboot) with repeat " " and until its prompt. For an AT modem, send with protocol "at_command".

Waiting: give until, fail_on or idle_ms; never sleep or poll. Patterns are literal unless match says otherwise. stop says why a wait ended. timeout_ms starts after any build and flash. After 45 s a call returns a job: call job.

Replies say what they leave out: remaining (read again), omitted and skipped (read with from). Always look at events: crashes, reboots, disconnects and exits since your last call. Paths start at the project, which status names. Give token only when a dry run returns one.

benchwire.toml in the project is optional, and edits apply at once. Errors give the lines to add. It has [firmware] (build, flash, elf), [probe], [qemu], [power], [protocols.NAME] and the user's [[guard]]. ESP, Zephyr and Cortex-M crashes are recognised; for your own format add:
${EXAMPLE_TABLES.crash}

To keep your calls since the last flash as a test, export to NAME.toml; \`benchwire run FILE\` replays the steps.

The manual is in resources: benchwire://docs/reference/configuration.md, benchwire://docs/troubleshooting.md, benchwire://docs/guides/flash.md (or crashes, steps, emulators, probes, protocols, safety).`;
