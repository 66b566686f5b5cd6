import * as z from "zod";
import { reportOf } from "../base/errors.ts";
import { commandSchema } from "../base/shell-words.ts";
import { qemuSection } from "../board/qemu/section.ts";
import { probesSection } from "../firmware/probe-settings.ts";
import { firmwareSection } from "../firmware/section.ts";
import { irreversibleInLine } from "../guard/irreversible/commands.ts";
import { Judge, UNTOUCHED } from "../guard/judge.ts";
import { Rules } from "../guard/rules.ts";
import { guardsSection, spawnSection } from "../guard/section.ts";
import { protocolsSection } from "../protocol/framing-spec.ts";
import { resolveProtocol } from "../protocol/protocol.ts";
import { readConfigFile } from "./config-file.ts";
import { crashSection } from "./crash-section.ts";

export const CONFIG_FILE = "benchwire.toml";

/** Resolves each protocol now, so that conflicting options are reported with their line and not at first use. */
const usableProtocols = protocolsSection.superRefine((protocols, context) => {
  for (const protocol of Object.keys(protocols)) {
    try {
      resolveProtocol({ protocol }, {}, protocols);
    } catch (error) {
      const { message, hint } = reportOf(error);
      context.addIssue({ code: "custom", path: [protocol], message: `${message} ${hint}` });
    }
  }
});

/** A keep-alive line needs no approval, but it must still pass its guard's refusals. */
const usableGuards = guardsSection.superRefine(
  (guards, context) => {
    for (const [index, guard] of guards.entries()) {
      if (!guard.keep_alive) continue;
      const [irreversible] = irreversibleInLine(guard.keep_alive.line);
      if (irreversible) {
        const message = `this line needs a person each time. ${irreversible.effect}`;
        context.addIssue({ code: "custom", path: [index, "keep_alive"], message });
      }
      try {
        new Judge(new Rules([guard]), UNTOUCHED).write(Buffer.from(`${guard.keep_alive.line}\n`));
      } catch (error) {
        const message = `this guard refuses the line. ${reportOf(error).message}`;
        context.addIssue({ code: "custom", path: [index, "keep_alive"], message });
      }
    }
  },
  { when: ({ issues }) => issues.length === 0 },
);

const configSchema = z.strictObject({
  firmware: firmwareSection.optional(),
  probe: probesSection.optional(),
  qemu: qemuSection.optional(),
  power: z.record(z.string(), commandSchema).optional(),
  guard: usableGuards.optional(),
  crash: crashSection.optional(),
  spawn: spawnSection.optional(),
  protocols: usableProtocols.optional(),
});

export type Config = z.output<typeof configSchema>;

/** Reads and checks benchwire.toml. Returns undefined if the file does not exist. */
export function readConfig(path: string): Config | undefined {
  return readConfigFile(path, configSchema);
}
