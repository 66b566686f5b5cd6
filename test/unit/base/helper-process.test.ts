import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import { describe, expect, it } from "vitest";
import { startHelper } from "../../../src/base/helper-process.ts";
import { listProcesses } from "../../../src/base/process-table.ts";
import { startProcess, tempDir } from "../../support/scratch.ts";

const cwd = tempDir();
const alive = (pid) => listProcesses().some((entry) => entry.pid === Number(pid));
const sh = (script, options = {}) => startHelper({ command: ["sh", "-c", script], cwd, ...options });

describe.skipIf(process.platform === "win32")("startHelper", () => {
  it("carries extra pipes both ways, and reports the exit after the output", async () => {
    const helper = await sh('read word <&4; echo "got $word" >&3; echo oops >&2; exit 3', { extraPipes: 2 });
    helper.stdout.resume();
    helper.pipes[1].resume().write("this\n");
    expect(String(await once(helper.pipes[0], "data"))).toBe("got this\n");
    expect(await helper.exited).toEqual({ code: 3 });
    expect(helper.stderrTail()).toBe("oops\n");
  });

  it("asks before it kills, and ends the program's children", async () => {
    const polite = await sh('trap "exit 7" TERM; (trap "" TERM; exec sleep 60) & echo $!; wait', { graceMs: 60_000 });
    const child = String(await once(polite.stdout, "data"));
    expect(await polite.stop()).toEqual({ code: 7 });
    await expect.poll(() => alive(child)).toBe(false);

    const deaf = await sh('trap "" TERM; echo ready; exec sleep 60');
    await once(deaf.stdout, "data");
    expect(await deaf.stop(20)).toEqual({ code: null, signal: "SIGKILL" });
  });

  it("ends helpers after kill -9 of their owner: by SIGTERM before end of input, then by force", async () => {
    const owner = join(cwd, "owner.cjs");
    const source = fileURLToPath(new URL("../../../src/base/helper-process.ts", import.meta.url));
    const contents = `import { startHelper } from ${JSON.stringify(source)};
      for (const [script, graceMs] of [
        ['trap "echo asked >ending; exit" TERM; echo $$; read _; echo eof >ending', 60000],
        ['trap "" TERM; echo $$; exec sleep 60', 100],
      ]) startHelper({ command: ["sh", "-c", script], cwd: ${JSON.stringify(cwd)}, graceMs })
        .then(({ stdout }) => stdout.pipe(process.stdout));`;
    buildSync({
      stdin: { contents, resolveDir: cwd },
      bundle: true,
      platform: "node",
      // The source finds its native modules from this URL.
      define: { "import.meta.url": JSON.stringify(import.meta.url) },
      outfile: owner,
      logLevel: "error",
    });
    const { child, until } = startProcess([process.execPath, owner]);
    await until((output) => /^\d+\n\d+\n$/.test(output));
    const children = listProcesses().filter(({ parent }) => parent === child.pid);
    expect(children).toHaveLength(4);

    child.kill("SIGKILL");
    await expect.poll(() => children.filter(({ pid }) => alive(pid)), { timeout: 20_000 }).toEqual([]);
    expect(readFileSync(join(cwd, "ending"), "utf8")).toBe("asked\n");
  });

  it("names a missing program", async () => {
    await expect(sh("", { command: ["no-such-helper"] })).rejects.toMatchObject({ code: "toolchain_missing" });
  });
});
