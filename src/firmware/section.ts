import * as z from "zod";
import { commandSchema } from "../base/shell-words.ts";

const DAY_MS = 86_400_000;
const text = z.string().min(1);

/** The `[firmware]` section of benchwire.toml. */
export const firmwareSection = z.strictObject({
  /** Builds the firmware, in the project folder. Default: the detected toolchain. */
  build: commandSchema.optional(),
  /**
   * Writes it to the board. `{port}`, `{serial_number}` and `{elf}` are replaced. For avrdude, esptool and idf.py, a
   * network port is spelt as they need it. A command without `{port}` chooses its board itself, so every guard applies
   * to it. With two probes of one kind attached, a probe's flasher needs `{serial_number}`. Default: the toolchain or
   * the probe.
   */
  flash: commandSchema.optional(),
  /** Removes what the build made. Default: the toolchain. */
  clean: commandSchema.optional(),
  /**
   * Restarts the board, for `reset` and after each flash. `{port}` and `{serial_number}` are replaced. Default: the
   * control lines or the probe.
   */
  reset: commandSchema.optional(),
  /** The ELF, for probes, QEMU and backtraces. Default: the one that the build makes. */
  elf: text.optional(),
  /** The HEX file that the virtual board loads. Default: the one beside the ELF. */
  image: text.optional(),
  /** The program that resolves backtraces. Default: found by the ELF's architecture. */
  addr2line: text.optional(),
  /** The chip's SVD file, so that `debug` takes register names. */
  svd: text.optional(),
  /** The console's baud rate, unless `open` was given one. Default: the toolchain's. */
  baud: z.int().min(1).optional(),
  /** The target of a call that names none. */
  target: text.optional(),
  /** A flasher still running after this long is ended. Default: 600000. */
  flash_timeout_ms: z.int().min(1).max(DAY_MS).optional(),
});

export type FirmwareSection = z.infer<typeof firmwareSection>;
