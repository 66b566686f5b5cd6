import { createHash } from "node:crypto";
import { chmodSync, lstatSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { flakyHistory, startRepository, writeFlakyProject } from "../support/history.ts";
import { requireRig } from "../support/rigs.ts";

const BOOTS = {
  port: "qemu://mps2-an385",
  until: "ready",
  fail_on: "timeout",
  settle_ms: 0,
  timeout_ms: 30_000,
  wait_ms: 100_000,
};

/** Every file with its time and content, .git included, but for what an ordinary flash makes. */
function snapshot(root: string): string[] {
  return readdirSync(root, { recursive: true, encoding: "utf8" })
    .filter((path) => !/(?:^|\/)(?:build|logs)(?:\/|$)/.test(path) || path.startsWith(".git/"))
    .filter((path) => lstatSync(join(root, path)).isFile())
    .map((path) => {
      const digest = createHash("sha1").update(readFileSync(join(root, path)));
      return `${path} ${lstatSync(join(root, path)).mtimeMs} ${digest.digest("hex")}`;
    });
}

const bannerOf = async (call): Promise<string> => (await call("reset", { until: "\n", timeout_ms: 30_000 })).text;

describe.runIf(requireRig("qemu") && requireRig("git"))("bisect", () => {
  test("follows a submodule from a subfolder, with untracked configuration, and touches nothing of the user's", async () => {
    const driver = startRepository();
    const [works, breaks] = ["", "#define EVERY 1\n"].map((text) => driver.commit("Driver", { "driver.h": text }));
    const { root, git, commit, write } = startRepository();
    const project = writeFlakyProject(join(root, "firmware"), '#include "local.h"\n');
    git("submodule", "--quiet", "add", driver.root, "firmware/driver");
    const pin = (hash: string): string => git("-C", "firmware/driver", "checkout", "--quiet", hash);
    pin(works);
    const good = commit("Start");
    commit("Break the build", { "firmware/broken.h": "#error half done\n" });
    commit("Mend the build", { "firmware/broken.h": "" });
    commit("Explain", { README: "text" });
    pin(breaks);
    const culprit = commit("Update the driver");
    commit("Explain more", { README: "more" });

    write({ README: "stashed" });
    git("stash", "--quiet");
    write({ README: "staged" });
    git("add", "README");
    write({
      "firmware/options.h": '#undef BANNER\n#define BANNER "working tree"\n',
      "firmware/local.h": "#pragma once\n",
      "firmware/benchwire.toml": `[firmware]\nbuild = ["make", "-C", ${JSON.stringify(project)}]\nelf = "build/app.elf"\n`,
      ".git/hooks/post-checkout": `#!/bin/sh\ntouch ${root}/hook-ran\n`,
    });
    chmodSync(join(root, ".git/hooks/post-checkout"), 0o755);
    const before = snapshot(root);

    const { call, refused } = await startServer({ project, env: { GIT_INDEX_FILE: join(root, ".git/index") } });
    const result = await call("test", { ...BOOTS, good });
    expect(result).toMatchObject({ first_bad: { commit: culprit, subject: "Update the driver" }, restored: true });
    expect(result.confidence).toBeGreaterThan(0.99);
    expect(await bannerOf(call)).toBe("working tree\n");

    const range = await call("test", { ...BOOTS, good: "HEAD~4", times: 1 });
    expect(range).toMatchObject({ stage: "build", cause: expect.stringContaining("good does not build") });
    expect((await call("test", { ...BOOTS, good: "HEAD~1", times: 1 })).cause).toContain("good fails too");
    expect((await call("test", { ...BOOTS, good, bad: "HEAD~2", times: 2 })).cause).toContain("passed all its 2 runs");
    for (const name of ["--output=x", "nowhere", "HEAD"])
      expect((await refused("test", { ...BOOTS, good: name })).code).toBe("invalid_argument");
    expect(snapshot(root)).toEqual(before);
  });

  test("leaves a range beside a commit that does not build, and asks for each image on a guarded board", async () => {
    const { root, commit } = startRepository(writeFlakyProject());
    const good = commit("Start");
    commit("Half of it", { "options.h": "#error half done\n" });
    commit("The rest", { "options.h": "#define EVERY 2\n" });
    writeFileSync(join(root, "benchwire.toml"), `[[guard]]\nport = "${BOOTS.port}"\napproval = "token"\n`);
    const { call } = await startServer({ project: root });
    const previews: string[] = [];
    let result = await call("test", { ...BOOTS, good, times: 4 });
    for (; result.dry_run; result = await call("test", { ...BOOTS, good, times: 4, token: result.token }))
      previews.push(result.would_send);
    expect(previews.map((preview) => preview.match(/SHA-256/g).length)).toEqual([1, 1, 1]);
    expect(result).toMatchObject({
      suspects: [{ subject: "Half of it" }, { subject: "The rest" }],
      tried: [{ runs: 4, failed: 2 }, { runs: 4, failed: 0 }, { skipped: "does not build: #error half done" }],
      restored: true,
    });
  });

  test("a cancel restores the board, and a kill -9 leaves the repository as it was", async () => {
    const { root, commits } = flakyHistory(2, 2, "EVERY 1");
    writeFileSync(join(root, "options.h"), '#define BANNER "working tree"\n');
    const before = snapshot(root);
    const server = await startServer({ project: root });
    const startEndless = async (): Promise<string> => {
      const { job } = await server.call("test", { ...BOOTS, good: commits[0], times: 100_000, wait_ms: 0 });
      const progress = async () => (await server.call("job", { job, wait_ms: 0 })).progress;
      await expect.poll(progress, { timeout: 60_000 }).toMatch(/: run \d\d/);
      return job;
    };
    const cancelled = await server.call("job", { job: await startEndless(), cancel: true });
    expect(cancelled).toMatchObject({ state: "cancelled", restored: true, tried: [{ failed: expect.any(Number) }] });
    expect(await bannerOf(server.call)).toBe("working tree\n");

    await startEndless();
    await server.kill();
    expect(snapshot(root)).toEqual(before);
    const { call } = await startServer({ project: root, home: server.home });
    expect((await call("test", { ...BOOTS, good: commits[0], times: 1 })).first_bad.commit).toBe(commits[2]);
  });
});
