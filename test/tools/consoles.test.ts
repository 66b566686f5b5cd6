import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { startDevice } from "../support/device.ts";
import { ZephyrShell } from "../support/zephyr-shell.ts";

async function opened(settings = {}) {
  const device = startDevice();
  const server = await startServer();
  await server.call("open", { port: device.path, ...settings });
  let sent = 0;
  const received = async () => (await server.call("status")).connections[0].received_bytes;
  /** The device prints each piece once the server has the one before, so that a wait sees every state. */
  const arrive = async (...pieces) => {
    for (const piece of pieces) {
      await device.write(piece);
      sent += piece.length;
      while ((await received()) < sent) await sleep(1);
    }
  };
  /** Starts a call, and has the device print `script()` once the call has written. */
  const exchange = async (tool, args, script) => {
    const before = device.received().length;
    const reply = server.call(tool, args);
    while (device.received().length === before) await sleep(1);
    await arrive(...script());
    return reply;
  };
  return { ...server, device, arrive, exchange };
}

describe("exec on a shell that logs", () => {
  const LONG = `kernel ${"0123456789".repeat(9)} end`;
  const uptime = (shell) => shell.enter("Uptime: 1010 ms");
  const scripts = {
    "before the echo": (shell, command) => [...shell.log(), ...shell.log(), ...shell.type(command), ...uptime(shell)],
    "inside the echo": (shell, command) => [
      ...shell.type(command.slice(0, 4)),
      ...shell.log(),
      ...shell.type(command.slice(4)),
      ...uptime(shell),
    ],
    "between the echo and Enter": (shell, command) => [...shell.type(command), ...shell.log(), ...uptime(shell)],
    "as plain text": (shell, command) => [...shell.print("link is up"), ...shell.type(command), ...uptime(shell)],
    "after the prompt": (shell, command) => [...shell.type(command), [...uptime(shell), ...shell.log()].join("")],
  };

  test.each(Object.keys(scripts))("gets its answer when a log line comes %s", async (name) => {
    const { arrive, exchange } = await opened();
    const shell = new ZephyrShell();
    await arrive(...shell.prompt());
    for (const command of ["kernel uptime", "kernel uptime", LONG]) {
      const reply = await exchange("exec", { command }, () => scripts[name](shell, command));
      expect(reply).toMatchObject({ stop: "prompt", text: expect.stringContaining("Uptime: 1010 ms\nuart:~$ ") });
    }
  });

  test("also when it writes at any point of a log line, and with the echo turned off", async () => {
    const { arrive, exchange } = await opened();
    const shell = new ZephyrShell();
    await arrive(...shell.prompt());
    for (const cut of [0, 1, 2, 3, 4, 0, 1, 2, 3, 4]) {
      const log = shell.log();
      await arrive(...log.slice(0, cut));
      const script = () => [...log.slice(cut), ...shell.log(), ...shell.type("kernel uptime"), ...uptime(shell)];
      expect((await exchange("exec", { command: "kernel uptime" }, script)).text).toContain("Uptime");
      if (cut === 4) shell.echo = false;
    }
  });

  test("a shell that only logs has not answered", async () => {
    const { arrive, exchange } = await opened();
    const shell = new ZephyrShell();
    await arrive(...shell.prompt());
    await exchange("exec", { command: "a" }, () => [...shell.type("a"), ...shell.enter("1")]);
    expect((await exchange("exec", { command: "a", timeout_ms: 200 }, () => shell.log())).stop).toBe("timeout");
  });

  test("ESP-IDF's line editor redraws the prompt for each character, after a log line too", async () => {
    const { arrive, exchange } = await opened();
    await arrive("esp> ");
    const redraws = ["f", "fr", "fre", "free"].flatMap((typed) => [
      "\r\x1b[0Kesp> ",
      `${typed}\r\x1b[${5 + typed.length}C`,
    ]);
    const script = () => ["I (312) wifi: connected\r\n", ...redraws, "\r\n", "180000\r\n", "esp> "];
    expect((await exchange("exec", { command: "free" }, script)).text).toContain("180000");
  });

  test.each(["42\r\n", "\r\n42\r\n", "I (42) app: on\r\n", "\r\x1b[K42\r\n", "get: 42\r\n", "42 is no get\r\n"])(
    "a console without echo that answers %j needs no silence once it is known",
    async (answer) => {
      const { arrive, call, device } = await opened();
      await arrive("mon> ");
      device.onLine(() => device.write(`${answer}mon> `));
      expect((await call("exec", { command: "get" })).text).toContain("42");
      expect(await call("exec", { command: "get", timeout_ms: 400 })).toMatchObject({ stop: "prompt" });
    },
  );

  test("a prompt that returns before until says how to wait on", async () => {
    const { arrive, call, exchange } = await opened();
    await arrive("uart:~$ ");
    const reply = await exchange("exec", { command: "wifi scan", until: "done" }, () => ["wifi scan\r\nuart:~$ "]);
    expect(reply).toMatchObject({ stop: "prompt", hint: expect.stringContaining("read with the same until") });
    await arrive("Scan request done\r\n");
    expect((await call("read", { until: "done" })).stop).toBe("match");
  });
});

describe("rest_of_line", () => {
  test.each([
    [{ until: "+QIOPEN:" }, "+QIOPEN: 0,566\r\nRING\r\n", " 0,566"],
    [{ fail_on: "ERROR" }, "ERROR \x1b[31m12\x1b[0m\r\n", " 12"],
    [{ until: "ip=\\d+", match: "regex" }, "ip=10.0.0.2\r", ".0.0.2"],
    [{ until: "count" }, "count 7", " 7"],
    [{ until: "OK" }, "OK\r\nmore\r\n", undefined],
    [{ until: "OK\n" }, "OK\r\nmore\r\n", undefined],
    [{ until: "login:" }, "login: ", undefined],
    [{ until: "~$ " }, "uart:~$ \x1b[8D\x1b[Jtick\r\n", undefined],
    [{ until: "41", match: "hex" }, "ABC\r\n", undefined],
  ])("of %j in %j is %j", async (args, output, rest) => {
    const { arrive, call } = await opened();
    await arrive(output);
    expect((await call("read", args)).rest_of_line).toBe(rest);
  });

  test("stays unread, and is bounded", async () => {
    const { arrive, call } = await opened();
    await arrive(`id:${"x".repeat(5000)}\r\n`);
    expect(await call("read", { until: "id:" })).toMatchObject({
      text: "id:",
      next: 3,
      rest_of_line: "x".repeat(1024),
    });
  });
});

describe("what a write skips", () => {
  const ping = { data: "ping", until: "pong" };

  test("is shown when it is short, without the prompt", async () => {
    const { arrive, exchange } = await opened();
    await arrive('\r\n+CMTI: "SM",3\r\n');
    expect(await exchange("send", ping, () => ["pong\r\nuart:~$ "])).toMatchObject({
      skipped: 17,
      skipped_text: '+CMTI: "SM",3',
    });
    await arrive(...new ZephyrShell().print("[00:00:02.000,000] <err> i2c: nack"));
    const reply = await exchange("exec", { command: "a" }, () => ["a\r\nuart:~$ "]);
    expect(reply.skipped_text).toBe("[00:00:02.000,000] <err> i2c: nack");
  });

  test("leaves out what rest_of_line has shown", async () => {
    const { arrive, call, exchange } = await opened();
    for (const [later, expected] of [
      ["", undefined],
      ["RING\r\n", "RING"],
    ]) {
      await arrive(`+QIOPEN: 0,566\r\n${later}`);
      expect((await call("read", { until: "QIOPEN:" })).rest_of_line).toBe(" 0,566");
      expect((await exchange("send", ping, () => ["pong"])).skipped_text).toBe(expected);
    }
  });

  test("has its newest error lines shown when it is long", async () => {
    const { arrive, exchange, call } = await opened();
    const filler = "I (1) app: no error\r\n".repeat(1000);
    await arrive(`E (7) i2c: timeout\r\n${filler}+CME ERROR: 10\r\n${filler}`);
    const reply = await exchange("send", ping, () => ["pong"]);
    expect(reply.skipped_errors).toEqual(["E (7) i2c: timeout", "+CME ERROR: 10"]);
    expect([reply.skipped_text, reply.skipped_errors_truncated]).toEqual([undefined, undefined]);
    await arrive(`\r\n${Array.from({ length: 50 }, (_, n) => `E (${n}) i2c: timeout\r\n`).join("")}`);
    const many = await exchange("send", ping, () => ["pong"]);
    expect([many.skipped_errors.at(-1), many.skipped_errors_truncated]).toEqual(["E (49) i2c: timeout", true]);
    await arrive("stale\r\n");
    expect(await call("control", { flush: "input" })).not.toHaveProperty("skipped_text");
  });

  test("a lone line ending is counted, but is not in the text that a model reads", async () => {
    const { device, raw, arrive } = await opened();
    await arrive("\r\n");
    device.onData(() => device.write("pong\r\n"));
    const { content, structuredContent } = await raw("send", ping);
    expect(structuredContent).toMatchObject({ skipped: 2, remaining: 2 });
    expect(content[0].text).not.toMatch(/skipped|remaining/);
  });
});

test.each([
  [{}, "+CME ERROR: 10", "fail"],
  [{ format: "text" }, "ERROR", "fail"],
  [{ until: "+QIOPEN:" }, "ERROR", "fail"],
  [{ until: "ERROR" }, "ERROR", "match"],
  [{}, "OK", "match"],
])("an AT command with %j that gets %j stops with %s", async (args, result, stop) => {
  const { exchange } = await opened({ protocol: "at_command" });
  expect((await exchange("send", { data: "AT+CPIN?", ...args }, () => [`\r\n${result}\r\n`])).stop).toBe(stop);
});

test("repeat is not taken for a count", async () => {
  const { refused, device, exchange } = await opened();
  for (const [tool, repeat] of [
    ["reset", 60],
    ["reset", "60"],
    ["flash", 5],
    ["send", true],
    ["exec", 3],
  ])
    expect((await refused(tool, { repeat })).hint).toContain("test with times");
  expect(device.received()).toHaveLength(0);
  await exchange("send", { repeat: "60", repeat_ms: 50, until: "menu" }, () => ["menu"]);
  expect(device.received().toString()).toMatch(/^60/);
});

test("log and read show the last state of a progress display", async () => {
  const { arrive, call } = await opened();
  await arrive("Writing 10%\r", "Writing 55%\r", "Writing 100%\r\n", "a 1\r\nb 1\r\n", "\x1b[2Aa 2\r\nb 2\r\n");
  expect((await call("log")).text).toBe("Writing 100%\na 2\nb 2");
  expect((await call("log", { timestamps: true })).text).not.toMatch(/55%|a 1/);
  expect((await call("read", { until: "55%" })).stop).toBe("match");
  expect((await call("read", { from: "start" })).text).toBe("Writing 100%\na 2\nb 2\n");
});
