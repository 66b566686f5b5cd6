import { execFileSync } from "node:child_process";
import { readdirSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { neededByModel, textOf } from "../../src/mcp/model-text.ts";
import { startServer } from "../support/client.ts";
import { tempDir } from "../support/scratch.ts";
import { withFirmware } from "../support/stand-ins.ts";

const project = () => withFirmware({ build: [process.execPath, "-p", "'built'"] });

test("a build's log has a short path for the model and a whole one for a program, and git ignores it", async () => {
  const server = await startServer({ project: project() });
  const git = (...args) => execFileSync("git", ["-C", server.project, ...args], { encoding: "utf8" });
  git("init", "-q");
  const { content, structuredContent: built } = await server.raw("build");
  const short = join(".benchwire", "logs", "build-1.log");
  expect([JSON.parse(content[0].text).log_path, built.log_path]).toEqual([
    short,
    join(realpathSync(server.project), short),
  ]);
  expect(server.logOf(built)).toMatch(/^built$/m);
  expect(git("status", "--porcelain", "-uall")).toBe("?? benchwire.toml\n");
});

test.for(["--state-dir", "a file", "a link"])("with %s in the way, the log is in the state folder", async (cause) => {
  const [folder, outside] = [project(), tempDir()];
  if (cause === "a file") writeFileSync(join(folder, ".benchwire"), "");
  if (cause === "a link") symlinkSync(outside, join(folder, ".benchwire"), "junction");
  const { call, logOf } = await startServer({
    project: folder,
    args: cause === "--state-dir" ? [cause, tempDir()] : [],
  });
  const built = await call("build");
  expect([built.log_path.includes(".benchwire"), readdirSync(outside)]).toEqual([false, []]);
  expect(logOf(built)).toMatch(/^built$/m);
});

test("a flash loses fields only if it worked", () => {
  const flashed = { ok: true, stage: "boot", toolchain: "make", log_path: "a.log", skipped: 3, skipped_text: "old" };
  const shown = (fields) => JSON.parse(textOf(neededByModel("job", fields)));
  expect(shown({ ...flashed, reset: true })).toEqual({ ok: true, stage: "boot", skipped: 3 });
  expect(shown({ ...flashed, reset: false, diagnostics_omitted: 2 })).toMatchObject({
    reset: false,
    log_path: "a.log",
  });
  expect(shown({ ...flashed, ok: false })).toEqual({ ...flashed, ok: false });
});

test("open's text has only the name of a profile, unless something is wrong with it", () => {
  const profile = { profile_name: "gps", persistent: true, revision: 1, dirty: false, stale: false };
  const shown = (fields) => JSON.parse(textOf(neededByModel("open", fields)));
  expect(shown({ profile, profile_persistence: { state: "persisted" } })).toEqual({ profile: { profile_name: "gps" } });
  const troubles = [
    { profile, profile_persistence: { state: "failed", error: "The disk is full." } },
    { profile: { ...profile, dirty: true } },
    { profile: { ...profile, stale: true } },
    { profile: { ...profile, profile_name: "", persistent: false, candidates: ["a", "b"] } },
  ];
  expect(troubles.map(shown)).toEqual(troubles);
});

test("paths in the model's text start at the project, and a device's data stays as it came", () => {
  const root = tempDir();
  const [inside, beside] = [join(root, "main.c"), join(`${root}-2`, "main.c")];
  const shown = (fields) => JSON.parse(textOf(fields, root));
  expect(shown({ backtrace: [{ file: inside }, { file: beside }] }).backtrace).toEqual([
    { file: "main.c" },
    { file: beside },
  ]);
  expect(shown({ frames: [{ parsed: { file: inside } }] }).frames[0].parsed.file).toBe(inside);
});
