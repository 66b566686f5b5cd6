import { describe, expect, onTestFinished, test } from "vitest";
import { startServer } from "../support/client.ts";
import { requireRig, startUBoot } from "../support/rigs.ts";

async function atPrompt() {
  const board = await startUBoot();
  onTestFinished(board.stop);
  const server = await startServer();
  await server.call("open", { port: board.path });
  const stopped = await server.call("send", { repeat: " ", until: "=> ", timeout_ms: 60_000 });
  return { ...server, stopped };
}

describe.skipIf(!requireRig("u-boot"))("U-Boot in QEMU", () => {
  test("autoboot is stopped in one call, and exec runs version and crc32", async () => {
    const { call, stopped } = await atPrompt();
    expect(stopped.stop).toBe("match");
    expect(stopped.events).toBeUndefined();
    expect(stopped.text).toMatch(/Hit any key to stop autoboot: +0 *\n=> $/);

    const version = await call("exec", { command: "version" });
    expect(version).toMatchObject({
      stop: "prompt",
      text: expect.stringMatching(/\nU-Boot 20\d\d\.\d\d.*\n[\s\S]*\n=> $/),
    });
    expect(version.events).toBeUndefined();

    await call("exec", { command: "mw.b 0x40200000 0 0x10" });
    const crc = await call("exec", { command: "crc32 0x40200000 0x10", exit_code: true });
    expect(crc).toMatchObject({ stop: "prompt", exit_code: 0, text: expect.stringMatching(/==> ecbb4b55\n=> $/) });
    expect((await call("exec", { command: "false", exit_code: true })).exit_code).toBe(1);
  });

  test("the prompts that answer repeated keys do not end the next command", async () => {
    const { call } = await atPrompt();
    const stopped = await call("exec", { command: "reset", repeat: "\x03", repeat_ms: 10, timeout_ms: 60_000 });
    expect(stopped.stop).toBe("prompt");
    expect((await call("exec", { command: "echo alive" })).text).toMatch(/\nalive\n=> $/);
  });

  test.each([
    ["exec", { command: "reset" }, "prompt"],
    ["send", { data: "reset", enter: true, until: "=> " }, "match"],
  ])("one %s call types reset and stops the next autoboot", async (tool, args, stop) => {
    const { call } = await atPrompt();
    const result = await call(tool, { ...args, repeat: " ", timeout_ms: 60_000 });
    expect(result.stop).toBe(stop);
    expect(result.text).toMatch(/resetting \.\.\.[\s\S]*Hit any key to stop autoboot: +0 *\n=> +$/);
    expect(result.events).toMatchObject([{ type: "reboot" }]);
    expect((await call("exec", { command: "echo alive" })).text).toContain("\nalive\n=> ");
  });
});
