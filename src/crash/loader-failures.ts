// What boot ROMs and bootloaders print when they find no firmware to start.

interface LoaderFailure {
  loader: string;
  /** Messages after which the loader hangs or starts over. */
  final?: string[];
  /** Messages after which the loader may retry or try another source. It has succeeded if `recovered` follows. */
  retryable?: string[];
  recovered?: RegExp;
  advice: string;
}

const FAILURES: LoaderFailure[] = [
  {
    loader: "The ESP's boot ROM",
    final: ["invalid header: 0x", "Invalid image block, can't boot"],
    retryable: ["flash read err, 1000", "csum err", "Checksum failure. Calculated"],
    recovered: /entry 0x|2nd stage bootloader|~ld/,
    advice:
      "Check the bootloader's flash offset, the flash mode, flash encryption, and that nothing holds a strapping or flash pin.",
  },
  {
    loader: "ESP-IDF's bootloader",
    final: ["No bootable app partitions", "load partition table error!"],
    advice: "Check the offsets of the partition table and the app, the flash size and mode, and flash encryption.",
  },
  {
    loader: "The bootloader",
    final: ["Unable to find bootable image", "No bootable image found. Aborting boot", "No good rom available"],
    advice: "Check that the image is in the bootloader's slot, has its header, and is signed with the key it expects.",
  },
  {
    loader: "U-Boot's SPL",
    final: ["failed to boot from all boot devices"],
    advice: "Check where U-Boot itself was written, and the board's boot switches.",
  },
  {
    loader: "The bootloader",
    retryable: [
      "can't get kernel image!",
      "Bad Linux ARM zImage magic!",
      "Bad Linux ARM64 Image magic!",
      "Bad Linux RISCV Image magic!",
      "Nothing bootable found",
    ],
    recovered: /Starting kernel|Booting Linux|Linux version/,
    advice: "Check where the kernel was written and its format, against the boot command.",
  },
];

export const FINAL_LOADER_FAILURES: string[] = FAILURES.flatMap(({ final = [] }) => final);

/** Says what to check, if a loader in this text found nothing to run and did not recover. */
export function loaderFailureIn(text: string): string | undefined {
  for (const { loader, final = [], retryable = [], recovered, advice } of FAILURES) {
    const isUnrecovered = (words: string): boolean =>
      text.includes(words) && (final.includes(words) || !recovered?.test(text.slice(text.lastIndexOf(words))));
    if ([...final, ...retryable].some(isUnrecovered)) return `${loader} found no valid image to run. ${advice}`;
  }
  return undefined;
}
