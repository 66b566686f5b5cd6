// Set-up for the pages that show examples/cortex-m.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import type { Reader } from "./reader.ts";

/** Changes the copied example off the page. */
export function replaceIn(project: string, file: string, old: string, text: string): void {
  const source = readFileSync(join(project, file), "utf8");
  expect(source).toContain(old);
  writeFileSync(join(project, file), source.replace(old, text));
}

/** Flashes the example to QEMU, for a page that begins with it running. */
export async function flashToQemu(reader: Reader): Promise<void> {
  const { call } = await reader.server();
  const args = { port: "qemu://stm32vldiscovery", until: "> ", settle_ms: 0, timeout_ms: 60_000 };
  expect(await call("flash", args)).toMatchObject({ ok: true });
}
