import * as z from "zod";
import { commandSchema } from "../../base/shell-words.ts";

/** The `[qemu]` section of benchwire.toml. */
export const qemuSection = z.strictObject({
  /** QEMU's executable. Default: found on `PATH`. */
  program: z.string().min(1).optional(),
  /**
   * More arguments. `-semihosting` lets firmware print and exit that way, but also use this computer's files and shell.
   * `-no-reboot` takes a reset for an exit. What QEMU itself prints is in the console too.
   */
  args: z.preprocess(
    (args) => (args === "" || (Array.isArray(args) && args.length === 0) ? undefined : args),
    commandSchema.optional(),
  ),
});

export type QemuSettings = Partial<z.output<typeof qemuSection>>;
