import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { startServer } from "../support/client.ts";
import { condaBin, requireRig, startEsp, startPtyPort, tempDir } from "../support/rigs.ts";
import { startSer2net } from "../support/ser2net.ts";

async function lab(starting, { project, ...options } = {}) {
  const [board, server] = await Promise.all([starting, startServer({ project })]);
  onTestFinished(board.stop);
  const ser2net = await startSer2net(board.path, options);
  onTestFinished(ser2net.stop);
  const opened = await server.call("open", { port: ser2net.url });
  return { ...server, board, ser2net, opened };
}

async function expectEcho(call) {
  const every = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
  const data = Buffer.concat([every, Buffer.from("\r\0\r\n"), Buffer.alloc(301, 0xff), Buffer.from("END")]);
  const wait = { until: "ff454e44", match: "hex", format: "base64" };
  const { text } = await call("send", { data: data.toString("base64"), encoding: "base64", ...wait });
  expect(text).toBe(data.toString("base64"));
}

describe.skipIf(!requireRig("pty") || !requireRig("ser2net"))("through ser2net", () => {
  test("binary data, a baud change and BREAK arrive, and a restart is waited through", async () => {
    const { call, board, ser2net } = await lab(startPtyPort(["cat"]));
    await expectEcho(call);
    expect((await call("open", { port: `${ser2net.url}?ign_set_control` })).already_open).toBe(true);
    // 0xFF is part of this number.
    await call("control", { baud: 65280, break_ms: 10 });
    await board.waitFor((line) => line.baud === 65280 && line.break);

    await ser2net.stop();
    const gone = await call("read", { timeout_ms: 300 });
    expect(gone).toMatchObject({ stop: "disconnect", events: [{ type: "disconnect" }] });
    const before = board.transitions.length;
    await ser2net.start();
    await expect.poll(async () => (await call("status")).connections[0].state, { timeout: 20_000 }).toBe("open");
    await board.waitFor(({ baud, dtr }) => baud === 65280 && dtr, before);
    await expectEcho(call);
    expect((await call("status")).connections[0]).toMatchObject({ baud: 65280, reconnects: 1 });
  });

  test("a raw port carries bytes, and says that it can do no more", async () => {
    const { call, refused, opened } = await lab(startPtyPort(["cat"]), { accepter: "raw" });
    expect(opened.state).toBe("open");
    await expectEcho(call);
    for (const change of [{ baud: 9600 }, { dtr: false }, { detect_baud: true }]) {
      expect(await refused("control", change)).toMatchObject({
        code: "unsupported",
        hint: expect.stringContaining("rfc2217://"),
      });
    }
    const noise = await call("send", { data: "f8".repeat(40), encoding: "hex", until: "f8".repeat(40), match: "hex" });
    expect(noise.hint).toMatch(/wrong baud rate.*server/);
  });

  test.skipIf(!requireRig("esptool"))("esptool flashes, and reset returns the boot", async () => {
    const project = tempDir();
    const flash = [condaBin("esptool"), "-c", "esp32c3", "-p", "{port}", "--no-stub", "write-flash", "0x10000", "app"];
    writeFileSync(join(project, "benchwire.toml"), `[firmware]\nflash = ${JSON.stringify(flash)}\n`);
    // The stand-in boots whatever starts with an image's magic byte.
    writeFileSync(join(project, "app"), Buffer.alloc(2000, "e9ff00c0", "hex"));
    writeFileSync(join(project, "boot.txt"), "app is up\r\n");
    const { call } = await lab(startEsp({ log: join(project, "boot.txt"), env: { EN_RISE_MS: "125" } }), { project });

    const flashed = await call("flash", { until: "app is up", wait_ms: 100_000 });
    expect(flashed).toMatchObject({ ok: true, stage: "boot", reset: true, stop: "match" });
    expect(await call("reset", { until: "app is up" })).toMatchObject({
      stop: "match",
      text: expect.stringContaining("rst:"),
    });
  });
});
