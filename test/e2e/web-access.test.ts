import { on, once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { startDesk } from "../support/command-line.ts";
import { startUi, startWatched } from "../support/page.ts";

const UPGRADE = {
  connection: "upgrade",
  upgrade: "websocket",
  "sec-websocket-version": "13",
  "sec-websocket-key": Buffer.alloc(16).toString("base64"),
};

function responseTo(url, options) {
  return new Promise((resolve, reject) => {
    const take = (response) => {
      response.socket.destroy();
      resolve(response);
    };
    request(url, { agent: false, ...options })
      .on("response", take)
      .on("upgrade", take)
      .on("error", reject)
      .end();
  });
}

/** One of the page's sockets, without a browser. */
function openSocket(url, route) {
  const socket = new WebSocket(`${url.replace("http", "ws")}${route}`);
  onTestFinished(() => socket.terminate());
  const messages = on(socket, "message");
  const send = (message) => socket.send(JSON.stringify(message));
  /** The next message that `wanted` accepts. Updates are answered as a page does. */
  async function next(wanted) {
    for (;;) {
      const news = JSON.parse((await messages.next()).value[0]);
      if ("output" in news) send({ shown: true });
      if (wanted(news)) return news;
    }
  }
  return { socket, send, next };
}

async function openBoard(url) {
  const servers = openSocket(url, "servers");
  const { server } = await servers.next(({ overview }) => overview?.connections.length);
  return { servers, server, board: openSocket(url, `connection?server=${server}&name=board`) };
}

const outputOf = ({ output = "" }) => Buffer.from(output, "base64").toString();

test("no token, a wrong one, the MCP token, a foreign Origin and a foreign Host are refused everywhere", async () => {
  const desk = startDesk();
  const tokenFile = join(desk.home, "token");
  const mcp = desk.start("serve", "--transport", "http", "--bind", "127.0.0.1:0", "--token-file", tokenFile);
  const [{ url }] = await Promise.all([startUi(desk), mcp.stderr.sees("http://")]);
  const mcpToken = readFileSync(tokenFile, "utf8").trim();
  const { origin, port, pathname } = new URL(url);
  const routes = [
    ...["", "main.js", "style.css", "icon.svg"].map((route) => [200, route, {}]),
    [200, "", { method: "HEAD" }],
    [405, "", { method: "POST" }],
    [405, "", { method: "OPTIONS" }],
    [404, "../benchwire.js", {}],
    [404, "servers", {}],
    [101, "servers", { headers: UPGRADE }],
    [101, "connection?server=none&name=none", { headers: UPGRADE }],
    [101, "log", { headers: UPGRADE }],
    [101, "charts?name=none", { headers: UPGRADE }],
    [404, "log", {}],
    [404, "other", { headers: UPGRADE }],
  ];
  const faults = [
    [401, "/", {}],
    [401, `${pathname.slice(0, -2)}/`, {}],
    [401, `${pathname.slice(0, -1)}x/`, {}],
    [401, `/${mcpToken}/`, {}],
    [401, "/", { authorization: `Bearer ${mcpToken}` }],
    [403, pathname, { host: `other.test:${port}` }],
    [403, pathname, { origin: `http://other.test:${port}` }],
    [403, pathname, { origin: "http://127.0.0.1:1" }],
    [403, pathname, { origin: "null" }],
  ];
  for (const [admitted, route, options] of routes) {
    for (const [status, start, headers] of [...faults, [admitted, pathname, { origin }]]) {
      const asked = { ...options, path: start + route, headers: { ...options.headers, ...headers } };
      expect((await responseTo(origin, asked)).statusCode, JSON.stringify(asked)).toBe(status);
    }
  }
  const policy = (await responseTo(url)).headers["content-security-policy"].split("; ");
  expect(policy).toEqual(expect.arrayContaining(["default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"]));

  for (const taken of [port, "http"]) {
    const { code, stderr } = await desk.run("ui", "--port", taken);
    expect([code, stderr]).toEqual([2, expect.stringContaining("--port")]);
  }
});

test("an address that was printed into a pipe, or with --read-only, can neither type nor approve", async () => {
  const { desk, device, agent } = await startWatched({ guarded: true });
  const piped = desk.start("ui");
  const [readOnly] = await Promise.all([startUi(desk, "--read-only"), piped.stdout.sees("\n")]);
  const write = { data: "CAL 1\n" };
  const { token, approval_id: id } = await agent.call("send", write);
  for (const url of [piped.stdout.text().trim(), readOnly.url]) {
    const { servers, server, board } = await openBoard(url);
    await board.next(({ entries }) => entries);
    servers.send({ server, id, approved: true });
    board.send({ typed: "STATUS\r" });
    const closes = await Promise.all([servers, board].map(({ socket }) => once(socket, "close")));
    expect(closes.map(([code]) => code)).toEqual([1008, 1008]);
  }
  expect((await agent.refused("send", { ...write, token })).code).toBe("approval_pending");
  await agent.call("send", { data: "MARK 1\n" });
  await device.sees("MARK 1\n");
  expect(device.received().toString()).toBe("MARK 1\n");
});

test("nothing piles up for a page that stops reading, and the others go on", async () => {
  const { device, agent, ui } = await startWatched();
  const [{ board: stalled }, { board: live }] = await Promise.all([openBoard(ui.url), openBoard(ui.url)]);
  await stalled.next(({ entries }) => entries);
  stalled.socket.pause();

  const flood = `${`${"x".repeat(126)}\r\n`.repeat(140 * 1024)}the end\r\n`;
  const reachesEnd = (news) => outputOf(news).endsWith("end\r\n");
  await Promise.all([device.write(flood), live.next(reachesEnd)]);
  expect((await agent.call("log", { lines: 1 })).text).toBe("the end");
  stalled.send({ typed: "stop\r" });
  await device.sees("stop\r");

  // All that any process held for it comes now.
  let [held, passedOver] = [0, 0];
  stalled.socket.resume();
  await stalled.next((news) => {
    held += outputOf(news).length;
    passedOver += news.skipped;
    return reachesEnd(news);
  });
  expect(held + passedOver).toBe(flood.length);
  expect(held).toBeLessThan(3 * 1024 * 1024);

  // A page that comes after the flood still gets the events from before it, and a line's keys as one write.
  for (const typed of "ok\r") live.send({ typed });
  await device.sees("ok\r");
  const late = await (await openBoard(ui.url)).board.next(({ entries }) => entries);
  expect(late).toMatchObject({
    entriesOmitted: true,
    entries: [{ event: "open" }, { sent: "stop\r" }, { sent: "ok\r", by: "web" }],
  });
});
