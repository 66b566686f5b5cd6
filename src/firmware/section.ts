import * as z from "zod";
import { commandSchema } from "../base/shell-words.ts";

const DAY_MS = 86_400_000;
const text = z.string().min(1);

/** The `[firmware]` section of benchwire.toml. */
export const firmwareSection = z.strictObject({
  build: commandSchema.optional(),
  flash: commandSchema.optional(),
  clean: commandSchema.optional(),
  reset: commandSchema.optional(),
  elf: text.optional(),
  image: text.optional(),
  addr2line: text.optional(),
  svd: text.optional(),
  baud: z.int().min(1).optional(),
  target: text.optional(),
  flash_timeout_ms: z.int().min(1).max(DAY_MS).optional(),
});

export type FirmwareSection = z.infer<typeof firmwareSection>;
