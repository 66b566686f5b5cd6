import { cpSync, mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startServer } from "../support/client.ts";
import { startProbeBench } from "../support/probe-bench.ts";
import { linesShim, requireRig, startEsp, tempDir } from "../support/rigs.ts";
import { heartbeatProject, idfStandIn } from "../support/stand-ins.ts";

const PATIENT = { settle_ms: 0, timeout_ms: 60_000, wait_ms: 100_000 };
const example = (name) => new URL(`../../examples/${name}`, import.meta.url);

function deepProject(source?) {
  const project = join(tempDir(), "customers", "a-long-name-".repeat(8), "firmware-of-the-second-revision");
  mkdirSync(project, { recursive: true });
  if (source) cpSync(source, project, { recursive: true });
  return project;
}

async function expectShortFlash({ raw, logOf, project }, args) {
  const { content, structuredContent: fields } = await raw("flash", { ...args, ...PATIENT });
  expect(fields).toMatchObject({ ok: true, stage: "boot", reset: true, toolchain: expect.any(String) });
  expect(fields.text.trim().split("\n")).toHaveLength(2);
  expect(content[0].text.endsWith(`\n${fields.text}`)).toBe(true);
  expect(logOf(fields)).not.toBe("");
  // Only a program gets the project's folder in the log's path.
  const forProgram = { ...fields, log_path: relative(realpathSync(project), fields.log_path) };
  for (const shown of [content[0].text, JSON.stringify(forProgram)])
    expect(Buffer.byteLength(shown), shown).toBeLessThanOrEqual(400);
}

test.skipIf(!requireRig("uno"))("a flash of sim://uno takes at most 400 bytes", async () => {
  const server = await startServer({ project: deepProject(example("uno-hello")) });
  await expectShortFlash(server, { port: "sim://uno", until: "uno>" });
});

test.skipIf(!requireRig("probe"))("a flash of qemu:// takes at most 400 bytes", async () => {
  const server = await startServer({ project: deepProject(example("cortex-m")) });
  await expectShortFlash(server, { port: "qemu://stm32vldiscovery", until: "> " });
});

test.skipIf(!requireRig("probe"))("a flash through a probe takes at most 400 bytes", async () => {
  const server = await startProbeBench({ project: deepProject() });
  await expectShortFlash(server, { port: server.rig.uart, until: "beat 1" });
});

test.skipIf(!requireRig("esptool") || !requireRig("cross-compilers"))(
  "a flash of a serial ESP takes at most 400 bytes",
  async () => {
    const log = join(tempDir(), "boot.log");
    writeFileSync(log, "");
    const board = await startEsp({ log });
    onTestFinished(board.stop);
    const env = { ...idfStandIn("activated").env, ...linesShim() };
    const server = await startServer({ project: deepProject(heartbeatProject()), env });
    await server.call("build", { target: "esp32c3", wait_ms: PATIENT.wait_ms });
    await expectShortFlash(server, { port: board.path, until: "FLASH_BOOT)" });
  },
);
