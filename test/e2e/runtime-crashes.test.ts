import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { projectWith } from "../support/guarded.ts";
import { requireRig, rigFile } from "../support/rigs.ts";

const PATIENT = { timeout_ms: 30_000 };

test.runIf(requireRig("newlib"))(
  "a firmware's own fault handler and newlib's assert point at their lines",
  async () => {
    const file = rigFile("cm-handler.c");
    const at = (text: string) => ({
      file,
      line:
        readFileSync(file, "utf8")
          .split("\n")
          .findIndex((line) => line.includes(text)) + 1,
    });
    const compiler = ["arm-none-eabi-gcc", "-mcpu=cortex-m3", "-mthumb", "-Og", "-g", "-nostartfiles"];
    const libraries = ["--specs=nano.specs", "--specs=nosys.specs"];
    const build = [...compiler, ...libraries, "-Wl,-e,Reset_Handler,--section-start=.vectors=0", file, "-o", "app.elf"];
    const { call } = await startServer({
      project: projectWith(`[firmware]\nbuild = ${JSON.stringify(build)}\nelf = "app.elf"\n`),
    });
    const booted = { until: ["boot\n"], ...PATIENT };
    expect(await call("flash", { port: "qemu://mps2-an385", settle_ms: 0, ...booted })).toMatchObject({ ok: true });

    const faulted = await call("send", { data: "f", until: ["never printed"], ...PATIENT });
    expect(faulted).toMatchObject({
      stop: "crash",
      crash: { reason: "HardFault: bus error on a data access (PRECISERR)", fault_address: "0x7000f000" },
    });
    expect(faulted.crash.backtrace).toMatchObject([at("// the load"), at("// the call")]);

    await call("reset", booted);
    expect(await call("send", { data: "a", until: ["never printed"], ...PATIENT })).toMatchObject({
      stop: "crash",
      crash: { kind: "assert", backtrace: [{ function: "Reset_Handler", ...at("// the assert") }] },
    });
    expect((await call("log", { crashes: true })).crash_count).toBe(2);
  },
);

test.runIf(requireRig("cargo"))("a panic of Rust's own has its message and place", async () => {
  const { call, project } = await startServer();
  writeFileSync(join(project, "main.rs"), 'fn main() {\n    assert_eq!(1, 2, "no sensor");\n}\n');
  execFileSync("rustc", ["main.rs"], { cwd: project });
  await call("spawn", { command: join(project, "main") });
  const { crash } = await call("read", { until: ["never printed"], on_crash: "stop", ...PATIENT });
  expect(crash).toMatchObject({ kind: "panic", reason: expect.stringContaining("no sensor"), task: "main" });
  expect(crash.backtrace[0]).toMatchObject({ file: "main.rs", line: 2 });
});
