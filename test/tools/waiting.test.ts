import { describe, expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { pause, startDevice } from "../support/device.ts";

async function opened(options = {}) {
  const device = startDevice();
  const server = await startServer(options);
  await server.call("open", { port: device.path });
  let sent = 0;
  /** The device prints, and the server has it, before the next call. */
  const arrive = async (data) => {
    await device.write(data);
    sent += data.length;
    await expect
      .poll(async () => (await server.call("status")).connections[0].received_bytes, { interval: 5, timeout: 30_000 })
      .toBeGreaterThanOrEqual(sent);
  };
  return { ...server, device, arrive };
}

describe("nothing is consumed", () => {
  test("a wait ends at its match, and what it passed can be searched and read again", async () => {
    const { call, device } = await opened();
    await device.write("id=7\ndone\nlater\n");
    expect(await call("read", { until: "done" })).toMatchObject({
      stop: "match",
      matched: "done",
      text: "id=7\ndone",
      from: 0,
      next: 9,
    });
    expect(await call("log", { grep: "id=" })).toMatchObject({ text: "id=7", matches: 1 });
    expect((await call("read", { until: "later\n" })).text).toBe("\nlater\n");
    expect((await call("read", { from: "start" })).text).toBe("id=7\ndone\nlater\n");
    expect((await call("read", { from: 3 })).text).toBe("7\ndone\nlater\n");
  });

  test("a marker that came before the wait matches, also with 300 kB after it", async () => {
    const { call, arrive } = await opened();
    await arrive(`MARK\n${"x".repeat(300_000)}`);
    expect(await call("read", { until: "MARK", timeout_ms: 0 })).toMatchObject({
      stop: "match",
      next: 4,
      remaining: 300_001,
    });
  });

  test("a cancelled wait moves no cursor", async () => {
    const { call, device, arrive } = await opened();
    const controller = new AbortController();
    const waiting = call("read", { until: "never" }, { signal: controller.signal });
    await arrive("before\n");
    controller.abort();
    await expect(waiting).rejects.toThrow();
    await device.write("after\n");
    expect((await call("read", { until: "after" })).text).toBe("before\nafter");
  });

  test("a write reports what it passed over, and a send that does not wait passes over nothing", async () => {
    const { call, device, arrive } = await opened();
    device.onLine((line) => device.write(`got ${line}\n`));
    await arrive("unread\n");
    expect(await call("send", { data: "a", enter: true })).toMatchObject({ stop: "data", sent_bytes: 2, next: 0 });
    expect((await call("read", { until: "got" })).text).toBe("unread\ngot");
    expect(await call("send", { data: "b", enter: true, until: "got b" })).toMatchObject({
      text: "got b",
      skipped: 3,
      from: 13,
    });
  });

  test("a job's result that is fetched late does not move the cursor back", async () => {
    const { call, arrive } = await opened();
    const { job } = await call("read", { until: "late", wait_ms: 0 });
    await arrive("late\nmore\n");
    expect((await call("read")).text).toBe("late\nmore\n");
    expect((await call("job", { job })).text).toBe("late");
    expect((await call("read")).text).toBe("");
    await call("read", { from: 0, max_bytes: 5 });
    expect((await call("read")).text).toBe("more\n");
  });

  test("a named cursor is separate from the caller's", async () => {
    const { call, arrive } = await opened();
    await arrive("one\n");
    expect((await call("read", { cursor: "night" })).text).toBe("one\n");
    await arrive("two\n");
    expect((await call("read", { cursor: "night" })).text).toBe("two\n");
    expect((await call("read")).text).toBe("one\ntwo\n");
  });
});

describe("matching", () => {
  test("patterns are literal, and an unfinished line is readable and matchable", async () => {
    const { call, arrive } = await opened();
    await arrive("[net] up\n");
    expect((await call("read", { until: "[net] up" })).stop).toBe("match");
    await arrive("esp> ");
    expect((await call("read")).text).toBe("\nesp> ");
    expect((await call("read", { from: "start", until: "esp> " })).stop).toBe("match");
    expect((await call("read", { from: "start", until: "^esp> $", match: "regex" })).stop).toBe("match");
  });

  test("the match that ends first wins, then fail_on, then list order", async () => {
    const { call, arrive } = await opened();
    await arrive("boot error\nready\n");
    const first = (args) => call("read", { from: 0, ...args });
    expect(await first({ until: ["ready", "boot"], fail_on: "error" })).toMatchObject({
      stop: "match",
      matched: "boot",
    });
    expect(await first({ until: "boot error", fail_on: "error" })).toMatchObject({ stop: "fail", matched: "error" });
    expect(await first({ until: ["rror", "boot error"] })).toMatchObject({ matched: "rror" });
    expect(await first({ until: ["rea*", "boot"], match: "glob" })).toMatchObject({ matched: "rea*" });
    expect(await first({ until: "0a 72", match: "hex", format: "hex" })).toMatchObject({
      text: "626f6f74206572726f720a72",
    });
    expect(await first({ until: "(e+)(x)?rror\\r?\\n", match: "regex" })).toMatchObject({ groups: ["e", null] });
  });

  test("a marker is found once when the read before ended in the middle of it", async () => {
    const { call, arrive } = await opened();
    for (const [before, after, wait, found] of [
      ["ready, rea", "dy\n", { until: "ready" }, { text: "dy" }],
      ["te", "mp=21\n", { until: "^temp=(\\d+)", match: "regex" }, { groups: ["21"] }],
      ["\xaa\x55..\xaa", "\x55\n", { until: "aa55", match: "hex", format: "hex" }, { text: "55" }],
      ["..", "..\n", { until: "..." }, { text: "." }],
    ]) {
      await arrive(before);
      await call("read");
      await arrive(after);
      expect(await call("read", { ...wait, timeout_ms: 0 })).toMatchObject({ stop: "match", ...found });
      expect((await call("read", { ...wait, timeout_ms: 0 })).stop).toBe("timeout");
    }
  });

  test("a regex that was taken as plain text is pointed out, and a broken one is quoted as given", async () => {
    const { call, refused, arrive } = await opened();
    await arrive("tick=3\n");
    const missed = async (until) => (await call("read", { from: 0, until, timeout_ms: 0 })).hint;
    expect(await missed("tick=\\d+")).toContain('match: "regex"');
    expect([await missed("tock=\\d+"), await missed("a|(")]).toEqual([undefined, undefined]);
    expect((await refused("log", { grep: "(", ignore_case: true })).message).toMatch(/: `\(`$/);
    expect((await refused("log", { since: 5, before: 2 })).hint).toContain("Swap");
  });

  test("a hostile regex gets its answer", async () => {
    const { call, arrive } = await opened();
    await arrive(`${"a".repeat(40)}!\n`);
    expect((await call("read", { until: "(a+)+$", match: "regex", timeout_ms: 50 })).stop).toBe("timeout");
    expect((await call("log", { grep: "(a+)+$" })).matches).toBe(0);
  });

  test("a character, an escape and a CRLF may be split between reads", async () => {
    const { call, arrive } = await opened();
    const texts = [];
    for (const part of ["21\xc2", "\xb0C\x1b[3", "1m!\r", "\nok"]) {
      await arrive(part);
      const { text, binary } = await call("read");
      texts.push(text);
      expect(binary).toBeUndefined();
    }
    expect(texts).toEqual(["21", "°C", "!\n", "ok"]);
  });

  test("junk that ends in ESC does not hide a login prompt, and is flagged", async () => {
    const { call, device } = await opened();
    await device.write("\xff\x00\x1b]\x9b\x1bP\xfe\x1b\r\nlogin: ");
    expect(await call("read", { until: "login: " })).toMatchObject({ stop: "match", binary: true });
  });

  test("silence, time and nothing to wait for each have their stop", async () => {
    const { call, arrive } = await opened();
    await arrive("a\n");
    expect(await call("read", { idle_ms: 50 })).toMatchObject({ stop: "idle", text: "a\n" });
    expect(await call("read", { timeout_ms: 50 })).toMatchObject({ stop: "timeout", text: "" });
    expect(await call("read")).toEqual({
      connection: "serial",
      stop: "data",
      text: "",
      from: 2,
      next: 2,
      elapsed_ms: expect.any(Number),
    });
  });
});

describe("bounded replies", () => {
  test("a long wait has its head and tail, and the middle can be fetched", async () => {
    const { call, device } = await opened();
    const all = `${Array.from({ length: 5000 }, (_, n) => `line ${n}\n`).join("")}END`;
    await device.write(all);
    const { text, omitted, next } = await call("read", { until: "END", max_bytes: 1000 });
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(1000);
    expect(text).toBe(`${all.slice(0, omitted.from)}[... bytes omitted: see "omitted" ...]\n${all.slice(omitted.to)}`);
    expect(next).toBe(all.length);
    expect((await call("read", { from: omitted.from, max_bytes: omitted.to - omitted.from })).text).toBe(
      all.slice(omitted.from, omitted.to),
    );
    expect((await call("read", { from: "start", until: "END", max_bytes: 80 })).text).toContain("\n[...]\n");
  });

  test("a screen is cut between rows", async () => {
    const { call, arrive } = await opened();
    await arrive("one\r\ntwo\r\nthree\r\nx");
    expect(await call("read", { format: "screen", max_bytes: 10 })).toMatchObject({
      text: "one\ntwo",
      rows_omitted: 2,
    });
  });

  test.each(["text", "hex", "base64"])("pages of %s add up to the whole", async (format) => {
    const { call, arrive } = await opened();
    const bytes = Buffer.from("é€😀x".repeat(40));
    await arrive(bytes);
    const pages = [];
    for (let remaining = 1; remaining; ) {
      const page = await call("read", { format, max_bytes: 25 });
      expect(Buffer.byteLength(page.text)).toBeLessThanOrEqual(25);
      pages.push(Buffer.from(page.text, format === "text" ? "utf8" : format));
      ({ remaining } = page);
    }
    expect(Buffer.concat(pages)).toEqual(bytes);
  });
});

describe("exec on a device", () => {
  /** A console that prints `prompt`, and runs `respond` for each line. */
  async function console(prompt, respond) {
    const bench = await opened();
    bench.device.onLine((line) => respond(bench.device, line));
    await bench.arrive(prompt);
    return bench;
  }

  test("only the real prompt ends it", async () => {
    const { call } = await console("# ", async (device, line) => {
      await device.write(`${line}\r\n## Loading\r\n`);
      await pause();
      await device.write("# ");
    });
    expect(await call("exec", { command: "load" })).toMatchObject({ stop: "prompt", text: "load\n## Loading\n# " });
  });

  test("a slow line that looks like a request can be waited through", async () => {
    const { call, device } = await console("=> ", (device, line) => device.write(`${line}\r\nErasing: `));
    expect((await call("exec", { command: "erase" })).stop).toBe("input");
    expect(await call("exec", { timeout_ms: 10 })).toMatchObject({
      stop: "timeout",
      hint: expect.stringContaining("Answer"),
    });
    await device.write("done\r\n=> ");
    expect(await call("exec")).toMatchObject({ stop: "prompt", text: "done\n=> " });
  });

  test("a device that does not echo has its first line matched", async () => {
    const { call } = await console("> ", (device) => device.write("OK\r\n> "));
    expect(await call("exec", { command: "set mode OK", until: "OK" })).toMatchObject({ stop: "match", text: "OK" });
  });

  test.each([
    ["on its line", "esp> I (900) wifi: up\r\n"],
    ["below it", "esp> \r\n[  12.500000] eth0: up\r\n"],
    ["of the kind the device keeps printing", "esp> tick=2\r\n"],
  ])("the prompt is found with a log line %s", async (_, ending) => {
    const { call } = await console("tick=1\r\nesp> ", (device, line) => device.write(`${line}\r\nok\r\n${ending}`));
    for (const command of ["first", "second"]) {
      expect(await call("exec", { command })).toMatchObject({ stop: "prompt", text: `${command}\nok\nesp> ` });
    }
  });

  test("a line editor that redraws at every key reads as a person saw it", async () => {
    const { call } = await console("esp> ", async (device, line) => {
      for (let typed = 1; typed <= line.length; typed++) {
        await device.write("\r\x1b[32mesp> \x1b[0m");
        await pause(2);
        await device.write(`${line.slice(0, typed)}\x1b[0K\r\x1b[${5 + typed}C`);
      }
      await device.write("\r\n4096 free\r\n\x1b[32mesp> \x1b[0m");
    });
    expect(await call("exec", { command: "free" })).toMatchObject({ stop: "prompt", text: "free\n4096 free\nesp> " });
    expect(await call("exec", { command: "free", until: "free" })).toMatchObject({
      stop: "match",
      text: "free\n4096 free",
    });
  });

  test("a prompt that was never seen is learned from the first reply, with nothing sent to learn it", async () => {
    const { call, device } = await opened();
    device.onLine((line) => device.write(`${line}\r\nfine\r\nboot> `));
    expect(await call("exec", { command: "a" })).toMatchObject({ stop: "prompt", prompt: "boot> " });
    expect((await call("exec", { command: "b" })).stop).toBe("prompt");
    expect(device.received().toString()).toBe("a\rb\r");
  });

  test("a given prompt is used, and a timeout with no reply names the line ending", async () => {
    const { call, device } = await opened();
    device.onData((bytes) => bytes.includes("\n") && device.write("42\nREADY."));
    expect(await call("exec", { command: "x", timeout_ms: 100 })).toMatchObject({
      stop: "timeout",
      hint: expect.stringContaining("CR"),
    });
    await call("control", { eol: "lf", prompt: "READY\\." });
    expect(await call("exec", { command: "x" })).toMatchObject({ stop: "prompt", text: "42\nREADY." });
  });

  test("repeat reaches a bootloader that takes keys only 200 to 500 ms after its banner", async () => {
    const { call, device } = await opened();
    let listening = false;
    device.onData(() => {
      if (listening) device.write("\r\n=> ");
      listening = false;
    });
    const waiting = call("send", { repeat: " ", until: "=> " });
    await device.sees(" ");
    await device.write("banner\r\n");
    await pause(200);
    listening = true;
    expect((await waiting).stop).toBe("match");
  });

  test.each([
    [" ", " "],
    ["x", "x"],
    ["\r", "\r\nboot> "],
  ])("a new prompt is recognised while it answers the repeated %j", async (repeat, answer) => {
    const { call, device } = await opened();
    let keys = 0;
    device.onData(() => device.write(keys++ === 0 ? "banner\r\nboot> " : answer));
    const { stop, prompt } = await call("exec", { repeat, timeout_ms: 30_000 });
    expect([stop, prompt.trimEnd()]).toEqual(["prompt", "boot>"]);
  });

  test("repeat goes on through a boot line that stalls", async () => {
    const { call, device } = await console("=> ", () => {});
    const stopped = call("exec", { command: "reset", repeat: " ", timeout_ms: 30_000 });
    await device.sees("reset");
    await device.write("reset\r\nNet:   ");
    await pause(700);
    await device.write("eth0\r\n=> ");
    expect((await stopped).stop).toBe("prompt");
  });

  test("Ctrl-C is one byte, and does not queue behind an exchange", async () => {
    const { call, device } = await console("$ ", () => {});
    device.onData((bytes) => bytes.includes(3) && device.write("^C\r\n$ "));
    const sleeping = call("exec", { command: "sleep 99" });
    await device.sees("\r");
    await call("send", { keys: ["ctrl-c"] });
    expect((await sleeping).stop).toBe("prompt");
    expect(device.received().toString()).toBe("sleep 99\r\x03");
  });

  test("a device's cursor query is answered only once someone has typed at it", async () => {
    const { call, device, arrive } = await opened();
    await arrive("\x1b[6nab");
    await call("send", { enter: true });
    await device.write("c\x1b[6n");
    await device.sees("R");
    expect(device.received().toString()).toBe("\r\x1b[1;4R");
  });
});

describe("unplug and replug", () => {
  test("the connection comes back with its name, settings and journal, and a pending wait carries on", async () => {
    const device = startDevice();
    const { call, refused } = await startServer();
    await call("open", { port: device.path, name: "dut", baud: 9600 });
    await device.write("before\n");
    await call("read", { until: "before\n" });
    const waiting = call("read", { until: "after", idle_ms: 20_000, timeout_ms: 30_000 });
    device.unplug();
    const events = [];
    const state = async () => {
      const [connection] = (await call("status")).connections;
      events.push(...(connection.events ?? []));
      return connection.state;
    };
    await expect.poll(state).toBe("reconnecting");
    expect((await refused("send", { data: "x" })).code).toBe("disconnected");
    expect((await call("read", { until: "x", timeout_ms: 50 })).stop).toBe("disconnect");

    const again = startDevice({ link: device.path });
    await expect.poll(state, { timeout: 10_000 }).toBe("open");
    await again.write("after\n");
    expect(await waiting).toMatchObject({ stop: "match", text: "after", from: 7 });
    expect(events).toMatchObject([{ type: "disconnect" }, { type: "reconnect", gone_ms: expect.any(Number) }]);
    expect((await call("status")).connections).toMatchObject([{ connection: "dut", baud: 9600, reconnects: 1 }]);
    expect((await call("log", { events: true })).text).toMatch(/before\n-- disconnect .*\n-- reconnect .*\nafter$/);
  });

  test("a pty named by its number is not reopened, since the number goes to the next terminal", async () => {
    const device = startDevice();
    const { call } = await startServer();
    await call("open", { port: device.pty });
    device.unplug();
    expect((await call("read", { timeout_ms: 500 })).stop).toBe("disconnect");
    expect((await call("status")).connections[0].last_error).toContain("not reopened");
  });
});
