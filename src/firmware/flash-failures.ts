export interface FlashFailure {
  cause: string;
  hint: string;
}

/** Known failures, most specific first, because a flasher often follows the real cause with vaguer messages. */
const KNOWN: (FlashFailure & { pattern: RegExp })[] = [
  {
    // esptool 5 calls such a port "not readable", in a box that may break the line anywhere after "Path".
    pattern:
      /(?:could not open|(?:can't|cannot|unable to) open (?:device|port)).*Permission denied|Invalid value for '--port' \/ '-p': Path/i,
    cause: "This user may not open the port.",
    hint: "On Linux, ask the user to join the port's group (`sudo usermod -aG dialout $USER`; `uucp` on Arch) and log in again.",
  },
  {
    pattern: /Could not exclusively lock port|(?:open|port).*(?:resource busy|Access is denied)/i,
    cause: "Another program holds the port.",
    hint: "Ask the user to close any serial monitor or IDE that uses it; `list_ports` names the holder.",
  },
  {
    pattern:
      /(?:could not open port|(?:can't|cannot|unable to) open (?:device|port)).*(?:No such file|cannot find the file)/i,
    cause: "The port does not exist.",
    hint: "Check the cable, and look in `list_ports` for the board's present path.",
  },
  {
    pattern: /(?:could not open port|(?:cannot|unable to) connect).*Connection refused/i,
    cause: "Nothing listens on that network port.",
    hint: "Start the serial server, and check the host and port number.",
  },
  {
    pattern: /This chip is \S+ not /,
    cause: "The firmware was built for another chip than the one on the board.",
    hint: "Flash again with `target` set to the chip that the flasher found (see `tail`), or choose the other board's port.",
  },
  {
    pattern: /Expected signature for/i,
    cause: "The chip's signature is not that of the part the firmware is for.",
    hint: "Choose the `target` (or avrdude's -p) that matches the board. A signature of all 00 or ff means bad wiring or power.",
  },
  {
    pattern: /Wrong boot mode detected/,
    cause: "The chip restarted into its application, not its bootloader: automatic reset does not work on this board.",
    hint: "Ask the user to hold BOOT, tap RESET (EN) and release BOOT, then flash again.",
  },
  {
    pattern: /getting no sync reply/,
    cause: "The chip is in its bootloader but does not hear this computer.",
    hint: "Check the wire from the adapter's TX to the chip's RX, and that nothing else drives that pin.",
  },
  {
    pattern: /No serial data received/,
    cause: "Nothing answered on the port.",
    hint: "Check that this is the board's port and that it has power. If so, ask the user to hold BOOT, tap RESET (EN) and release BOOT, then flash again.",
  },
  {
    pattern:
      /Invalid head of packet|Serial data stream stopped|Packet content transfer stopped|chip stopped responding/,
    cause: "The link to the chip is noisy or broke off.",
    hint: "Try a shorter cable, a better power supply or a lower flashing speed (ESPBAUD=115200 for ESP-IDF). Check that no other program reads the port.",
  },
  {
    pattern: /will not fit in \d+ bytes of flash|address 0x[\da-f]+ out of range/i,
    cause: "The image does not fit in the chip's flash.",
    hint: "Check the target and its flash size, or make the firmware smaller.",
  },
  {
    pattern: /MD5 of file does not match|verification (?:error|mismatch)/i,
    cause: "What was read back differs from what was written.",
    hint: "Flash again. If it repeats, check the power supply and that nothing is wired to the flash pins.",
  },
  {
    pattern: /not in sync|programmer is not responding|stk500v2_\w+\(\).*timeout/i,
    cause: "The bootloader did not answer.",
    hint: "Check the port and the board type (older Nanos flash at 57600 baud), and free pins 0 and 1. Without automatic reset, ask the user to press RESET as flashing starts.",
  },
  {
    pattern: /protocol expects (?:OK|sync) byte/,
    cause: "The bootloader's answers were out of step.",
    hint: "Flash again. If it repeats, check that no other program reads the port and nothing else is wired to pins 0 and 1.",
  },
  {
    pattern: /device reports readiness to read but returned no data|Input\/output error|Device not configured/,
    cause: "The port went away during the flash.",
    hint: "Check the cable and the power supply, and that no other program reads the port, then flash again.",
  },
  {
    pattern: /Could not open .*busy or doesn't exist|(?:can't|cannot|unable to) open (?:device|port)/i,
    cause: "The flasher could not open the port.",
    hint: "Look in `list_ports` for the board's present path and for a program that holds it.",
  },
];

/** Watches a flasher's output for the failures whose remedy is known. */
export class FlashFailureWatch {
  private rank = KNOWN.length;

  read(line: string): void {
    const rank = KNOWN.findIndex(({ pattern }) => pattern.test(line));
    if (rank !== -1) this.rank = Math.min(this.rank, rank);
  }

  failure(): FlashFailure | undefined {
    const known = KNOWN[this.rank];
    return known && { cause: known.cause, hint: known.hint };
  }
}
