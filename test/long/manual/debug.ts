import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { flashToQemu, replaceIn } from "../../support/manual/cortex-m.ts";
import { copyExample, type Fixture } from "../../support/manual/fixture.ts";
import type { Reader } from "../../support/manual/reader.ts";
import { RIG_SVD } from "../../support/svd.ts";

/** It overruns a name, and then waits for a PLL that QEMU lacks. So each call of the page stops on a known line. */
const MAIN = `#include "console.h"

#define RCC_CR REG(0x40021000)
#define PLL_READY (1 << 25)

volatile uint32_t ticks;
struct { char name[4]; int limit; } config = {"fan", 80};

void SysTick_Handler(void) {}

static void set_name(const char *name) {
  for (int i = 0; name[i]; i++) config.name[i] = name[i];
}

int main(void) {
  console_init();
  console_print("fan ready\\n> ");
  set_name("pump2");
  while (!(RCC_CR & PLL_READY)) {}
}
`;

async function runToTheHang(reader: Reader): Promise<void> {
  const { call } = await reader.server();
  expect(await call("debug", { reset: true, break: ["main.c:19"] })).toMatchObject({ stop: "break" });
}

export default {
  rigs: ["qemu", "probe"],
  setUp({ project }) {
    copyExample("cortex-m", project);
    replaceIn(project, "Makefile", "-Os", "-O0");
    writeFileSync(join(project, "main.c"), MAIN);
    writeFileSync(join(project, "STM32F100.svd"), RIG_SVD);
    const start = (reader: Reader) => flashToQemu(reader).then(() => runToTheHang(reader));
    return { before: { 'debug {"print"': start, 'debug {"set"': runToTheHang }, varying: [/(?<="name":")0x\w+/g] };
  },
} satisfies Fixture;
