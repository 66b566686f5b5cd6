import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { afterEach, describe, expect, it, vi } from "vitest";
import { listProcesses } from "../../src/base/process-table.ts";
import { killAllChildrenNow } from "../../src/base/process-tree.ts";
import { openPty } from "../../src/transport/pty/open-pty.ts";

const linux = process.platform === "linux";
const MAX_LINE = linux ? 4095 : 1023;
const opened = [];

async function start(command, options = {}) {
  const events = new EventEmitter();
  const chunks = [];
  const ends = [];
  const ended = once(events, "ended").then(([reason]) => reason);
  const text = () => Buffer.concat(chunks).toString();
  const pty = await openPty(
    { command, cwd: tmpdir(), env: {}, size: { rows: 40, cols: 120 }, ...options },
    {
      data(bytes) {
        if (ends.length === 0) chunks.push(bytes);
        events.emit("data");
      },
      ended(reason) {
        ends.push(reason);
        events.emit("ended", reason);
      },
    },
  );
  opened.push(pty);
  const until = async (pattern) => {
    while (!pattern.test(text())) await once(events, "data");
    return pattern.exec(text());
  };
  return { pty, text, ended, ends, until, type: (keys) => pty.write(Buffer.from(keys)) };
}

const sh = (script, options) => start(["sh", "-c", script], options);
const alive = (pid) => listProcesses().some((entry) => entry.pid === Number(pid));
const sha1 = (bytes) => createHash("sha1").update(bytes).digest("hex");

afterEach(async () => {
  vi.unstubAllEnvs();
  await Promise.all(opened.splice(0).map((pty) => pty.close()));
});

describe.skipIf(process.platform === "win32")("a program on a terminal", () => {
  describe("starting", () => {
    it.each([
      [["benchwire-no-such-program"], {}, "program_not_found", /benchwire-no-such-program/],
      [["sh"], { cwd: "/no/such/folder" }, "program_not_found", /no folder \/no\/such\/folder/],
      [[], {}, "invalid_argument", /empty/],
      [["echo", "a\0b"], {}, "invalid_argument", /NUL/],
      [["sh"], { env: { "A=B": "c" } }, "invalid_argument", /A=B/],
    ])("refuses %j with %j", async (command, options, code, message) => {
      await expect(start(command, options)).rejects.toMatchObject({ code, message: expect.stringMatching(message) });
    });

    it("layers the environment and follows a resize", async () => {
      vi.stubEnv("COLUMNS", "7").stubEnv("LINES", "7").stubEnv("TERM", "dumb").stubEnv("A", "1").stubEnv("B", "1");
      const run = await sh('echo "$TERM $A $B [$COLUMNS$LINES]"; stty size; read x; stty size', { env: { B: "2" } });
      await run.until(/40 120\r\n/);
      run.pty.resize({ rows: 10, cols: 50 });
      await run.type("\r");
      await run.ended;
      expect(run.text()).toBe("xterm-256color 1 2 []\r\n40 120\r\n\r\n10 50\r\n");
    });

    it("erases a whole UTF-8 character", async () => {
      const run = await sh('read x; echo "<$x>"');
      await run.type("a°\x7fb\r");
      await run.ended;
      expect(run.text()).toContain("<ab>");
    });

    it.runIf(linux)("keeps the terminal from other children", async () => {
      await start(["cat"]);
      expect(execFileSync("ls", ["-l", "/proc/self/fd/"], { encoding: "utf8" })).not.toMatch(/ptmx|pts/);
    });
  });

  describe("ending", () => {
    it("delivers every line before the exit, 100 times", async () => {
      const expected = Array.from({ length: 20000 }, (_, index) => `${index + 1}\r\n`).join("");
      for (let round = 0; round < 100; round++) {
        const run = await start(["seq", "20000"]);
        expect(await run.ended).toEqual({ type: "exit", code: 0 });
        expect(run.text() === expected).toBe(true);
      }
    });

    it("gives the exit code or the signal", async () => {
      const failed = await sh("echo nope >&2; exit 3");
      expect(await failed.ended).toEqual({ type: "exit", code: 3 });
      expect(failed.text()).toBe("nope\r\n");
      expect(await (await sh("kill -9 $$")).ended).toEqual({ type: "exit", code: 137, signal: "SIGKILL" });
    });

    it("interrupts on Ctrl-C", async () => {
      const run = await sh("echo up; exec sleep 99");
      await run.until(/up/);
      await run.type("\x03");
      expect(await run.ended).toEqual({ type: "exit", code: 130, signal: "SIGINT" });
    });

    it("neither hangs up on nor stops reading a program that closes its streams", async () => {
      const run = await sh("exec <&- >&- 2>&-; sleep 0.1; echo back >/dev/tty; read x </dev/tty; exit 5");
      await run.until(/back/);
      await run.type("\r");
      expect(await run.ended).toEqual({ type: "exit", code: 5 });
    });

    it("reports the exit while a child holds the terminal, and close ends that child", async () => {
      const run = await sh("trap '' HUP; sleep 999 & echo $!");
      await run.ended;
      const pid = run.text().trim();
      expect(alive(pid)).toBe(true);
      await run.pty.close();
      expect(alive(pid)).toBe(false);
    });

    it("reports the exit while a child floods the terminal", async () => {
      expect(await (await sh("trap '' HUP; yes & sleep 0.05; exit 4")).ended).toEqual({ type: "exit", code: 4 });
    });

    it("closes jobs that are stopped, disowned or deaf to signals, and spares other programs", async () => {
      const other = await start(["cat"]);
      const run = await start(["bash", "--norc"]);
      await run.type("sleep 999 & a=$!; kill -STOP $a; (trap '' HUP TERM; exec sleep 999) & b=$!; disown\r");
      await run.type("echo pids $$ $a $b $(env -i nohup sleep 999 >/dev/null 2>&1 & echo $!) end\r");
      const pids = (await run.until(/pids (\d+) (\d+) (\d+) (\d+) end/)).slice(1);
      expect(pids.filter(alive)).toEqual(pids);
      await Promise.all([run.pty.close(), run.pty.close()]);
      expect(pids.filter(alive)).toEqual([]);
      expect(run.ends).toEqual([]);
      expect(alive(other.pty.pid)).toBe(true);
    });

    it.runIf(linux)("closes a daemon that left the session", async () => {
      const run = await sh("setsid -f sh -c 'echo pid $$ end; exec sleep 999'; read x");
      const [, pid] = await run.until(/pid (\d+) end/);
      await run.type("\r");
      await run.ended;
      expect(alive(pid)).toBe(true);
      await run.pty.close();
      expect(alive(pid)).toBe(false);
    });

    it("signals nothing once the program and its children are gone", async () => {
      const run = await start(["true"]);
      await run.ended;
      const kill = vi.spyOn(process, "kill");
      await run.pty.close();
      expect(kill).not.toHaveBeenCalled();
      kill.mockRestore();
    });

    it("is covered by killAllChildrenNow", async () => {
      const run = await sh("trap '' HUP TERM; sleep 999 & echo $! end; wait");
      const [, pid] = await run.until(/(\d+) end/);
      killAllChildrenNow();
      expect(await run.ended).toMatchObject({ signal: "SIGKILL" });
      await expect.poll(() => alive(pid), { timeout: 30_000 }).toBe(false);
    });

    it.runIf(linux)("leaves no descriptor, thread or process after 1,000 spawns", async () => {
      const held = () => ({
        descriptors: readdirSync("/proc/self/fd").length,
        threads: readdirSync("/proc/self/task").length,
        children: readFileSync(`/proc/self/task/${process.pid}/children`, "utf8").split(" ").length,
      });
      await (await start(["true"])).ended;
      const before = held();
      for (let round = 0; round < 500; round++) {
        const [exiting, closed] = [await start(["true"]), await start(["cat"])];
        await Promise.all([exiting.ended, closed.pty.close()]);
      }
      // The first program's thread may still have been ending when `before` was counted.
      const grown = () => Object.keys(before).filter((what) => held()[what] > before[what]);
      await expect.poll(grown, { timeout: 30_000 }).toEqual([]);
    });
  });

  describe("input", () => {
    async function hashing(mode, length) {
      const run = await sh(`stty -echo ${mode}; echo ready; head -c ${length} | shasum`);
      await run.until(/ready/);
      return { ...run, hash: async () => (await run.until(/[0-9a-f]{40}/))[0] };
    }

    it("arrives whole in raw mode", async () => {
      const bytes = Buffer.from(Array.from({ length: 500_000 }, (_, index) => index % 256)).fill(65, 0, 50_000);
      const run = await hashing("raw -iexten", bytes.length);
      await run.pty.write(bytes);
      expect(await run.hash()).toBe(sha1(bytes));
    });

    it("arrives whole as many lines in canonical mode, up to the longest", async () => {
      const text = `${"short\n".repeat(20_000)}${`${"x".repeat(MAX_LINE)}\n`.repeat(5)}`;
      const run = await hashing("", text.length);
      await run.type(text.replaceAll("\n", "\r"));
      expect(await run.hash()).toBe(sha1(text));
    });

    it("is refused whole when the driver would cut a line, also one sent in pieces", async () => {
      const run = await hashing("", MAX_LINE + 1);
      const refusal = { code: "limit_exceeded", message: expect.stringContaining(`${MAX_LINE + 1} bytes`) };
      await expect(run.type(`first\n${"x".repeat(MAX_LINE + 1)}\n`)).rejects.toMatchObject(refusal);
      await run.type(`${"z".repeat(MAX_LINE)}\x15`);
      await run.type("y".repeat(MAX_LINE - 1));
      await expect(run.type("yy\n")).rejects.toMatchObject(refusal);
      await expect(run.type("y\x16\n")).rejects.toMatchObject(refusal);
      await run.type("z\x7fy\n");
      expect(await run.hash()).toBe(sha1(`${"y".repeat(MAX_LINE)}\n`));
    });

    it("says how much went when the program does not read, without spinning", async () => {
      const run = await sh("stty raw -echo; echo ready; exec sleep 999");
      await run.until(/ready/);
      const bytes = Buffer.alloc(1_000_000, "x");
      const before = performance.eventLoopUtilization();
      const stalled = await run.pty.write(bytes).catch((error) => error);
      expect(performance.eventLoopUtilization(before).utilization).toBeLessThan(0.5);
      expect(stalled.code).toBe("write_timeout");
      expect(stalled.written).toBeGreaterThan(0);
      expect(stalled.written).toBeLessThan(bytes.length);

      await expect(run.pty.write(bytes, AbortSignal.timeout(10))).rejects.toMatchObject({ code: "cancelled" });
      const pending = run.pty.write(bytes).catch((error) => error);
      await run.pty.close();
      expect(await pending).toMatchObject({ code: "disconnected" });
      await expect(run.type("x")).rejects.toMatchObject({ code: "disconnected", written: 0 });
    });
  });
});
