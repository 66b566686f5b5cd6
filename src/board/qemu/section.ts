import * as z from "zod";
import { commandSchema } from "../../base/shell-words.ts";

/** The `[qemu]` section of benchwire.toml. */
export const qemuSection = z.strictObject({
  program: z.string().min(1).optional(),
  args: z.preprocess(
    (args) => (args === "" || (Array.isArray(args) && args.length === 0) ? undefined : args),
    commandSchema.optional(),
  ),
});

export type QemuSettings = Partial<z.output<typeof qemuSection>>;
