import { flashToQemu, replaceIn } from "../../support/manual/cortex-m.ts";
import { copyExample, type Fixture } from "../../support/manual/fixture.ts";

const CALIBRATE = `__attribute__((noipa)) static void die(const char *reason) {
  console_print("FATAL: "), console_print(reason), console_print(" at 0x");
  uint32_t call = (uint32_t)__builtin_return_address(0) - 3;
  for (int shift = 28; shift >= 0; shift -= 4) console_put("0123456789abcdef"[call >> shift & 15]);
  console_print("\\n");
  for (;;) __asm volatile("wfi");
}

__attribute__((noipa)) static void calibrate(void) { die("no sensor"), ticks = 0; }

static void run(const char *command) {
  if (equals(command, "calibrate")) calibrate();`;

export default {
  rigs: ["qemu", "probe"],
  setUp({ project }) {
    copyExample("cortex-m", project);
    return { before: { exec: flashToQemu } };
  },
} satisfies Fixture;

export const sections = {
  "Your own crash messages": {
    rigs: ["qemu"],
    setUp({ project }) {
      copyExample("cortex-m", project);
      replaceIn(project, "main.c", "static void run(const char *command) {", CALIBRATE);
      return { before: { exec: flashToQemu }, varying: [/(?<= at )0x\w+/g] };
    },
  },
} satisfies Record<string, Fixture>;
