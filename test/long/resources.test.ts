import { describe, expect, it, onTestFinished, vi } from "vitest";
import { PROTOCOL_VERSIONS, startServer } from "../support/client.ts";
import { startDevice } from "../support/device.ts";
import { startHttpServer } from "../support/http.ts";
import { FakeSysfs } from "../support/sysfs.ts";

const PORTS = "serial://ports";
const CONNECTIONS = "serial://connections";
const BOARD = `${CONNECTIONS}/board`;
const ADAPTER = { name: "ttyUSB0", vid: 0x10c4, pid: 0xea60, location: "1-1" };

function fakeSysfs() {
  const sysfs = new FakeSysfs();
  onTestFinished(() => sysfs.remove());
  return sysfs;
}

const contentOf = async (client, uri) => (await client.readResource({ uri })).contents[0];
const jsonOf = async (client, uri) => JSON.parse((await contentOf(client, uri)).text);

async function overHttp({ version, env }) {
  const server = await startHttpServer({ env });
  onTestFinished(server.stop);
  return server.connect({ version });
}

/** Returns the way to stop. */
async function subscribe(client, version, uri) {
  if (version === "2025-11-25") {
    await client.subscribeResource({ uri });
    return () => client.unsubscribeResource({ uri });
  }
  const subscription = await client.listen({ resourceSubscriptions: [uri] });
  return () => subscription.close();
}

describe.each(PROTOCOL_VERSIONS)("subscriptions in %s", (version) => {
  it.each([
    ["stdio", startServer],
    ["HTTP", overHttp],
  ])("tell of connections, output, writes and hot-plug over %s, until they end", async (_, start) => {
    const sysfs = fakeSysfs();
    const { client, call } = await start({ version, env: sysfs.env });
    const heard = [];
    client.setNotificationHandler("notifications/resources/updated", ({ params }) => void heard.push(params.uri));
    client.setNotificationHandler("notifications/resources/list_changed", () => void heard.push("list"));
    async function hears(...uris) {
      await vi.waitFor(() => expect(new Set(heard)).toEqual(new Set(uris)), { timeout: 20_000 });
      return heard.splice(0).length;
    }
    const stop = {};
    for (const uri of [PORTS, CONNECTIONS, `${BOARD}/raw`, `${BOARD}/log`]) {
      stop[uri] = await subscribe(client, version, uri);
    }
    await (version === "2025-11-25" ? client.listResources() : client.listen({ resourcesListChanged: true }));

    sysfs.plug(ADAPTER);
    await hears(PORTS);
    await stop[PORTS]();
    const device = startDevice();
    await call("open", { port: device.path, name: "board" });
    await hears("list", CONNECTIONS, `${BOARD}/raw`, `${BOARD}/log`);
    await call("send", { data: "?" });
    await hears(`${BOARD}/log`);
    await device.write("!");
    await hears(`${BOARD}/raw`, `${BOARD}/log`);

    await stop[`${BOARD}/raw`]();
    await stop[`${BOARD}/log`]();
    await device.write("unheard");
    await call("read", { until: "unheard" });
    device.unplug();
    await hears(CONNECTIONS);
    await call("close");
    await hears("list", CONNECTIONS);
  });
});

describe("resources", () => {
  it("show ports, connections, bytes and events, and consume nothing", async () => {
    const sysfs = fakeSysfs();
    const { client, call } = await startServer({ env: sysfs.env });
    expect(await jsonOf(client, PORTS)).toMatchObject({ count: 0, ports: [] });
    expect(await jsonOf(client, CONNECTIONS)).toEqual({ count: 0, connections: [] });
    const port = sysfs.plug(ADAPTER);
    expect((await jsonOf(client, PORTS)).ports).toMatchObject([{ port, vid: "10c4" }]);

    const device = startDevice();
    await call("open", { port: device.path, name: "board", baud: 9600 });
    await call("send", { data: "password" });
    const printed = Buffer.from(Array.from({ length: 300 }, (_, index) => 0x80 + (index % 128)));
    await device.write(printed);
    await vi.waitFor(async () => expect((await jsonOf(client, BOARD)).received_bytes).toBe(300), { timeout: 20_000 });
    device.unplug();
    await vi.waitFor(async () => expect((await jsonOf(client, BOARD)).state).toBe("reconnecting"), { timeout: 20_000 });

    const templates = (await client.listResourceTemplates()).resourceTemplates.map(({ uriTemplate }) => uriTemplate);
    expect(templates).toEqual(["", "/raw", "/log"].map((view) => `${CONNECTIONS}/{id}${view}`));
    const listed = (await client.listResources()).resources.map(({ uri }) => uri);
    expect(listed.filter((uri) => uri.startsWith("serial:"))).toEqual([
      PORTS,
      CONNECTIONS,
      BOARD,
      `${BOARD}/raw`,
      `${BOARD}/log`,
    ]);
    expect((await jsonOf(client, CONNECTIONS)).connections).toEqual([
      { connection: "board", state: "reconnecting", port: device.path, baud: 9600 },
    ]);
    const { text } = await contentOf(client, `${BOARD}/log`);
    expect(text).not.toContain("password");
    const lines = text.trimEnd().split("\n").map(JSON.parse);
    expect(lines[1]).toEqual({
      timestamp_ms: expect.any(Number),
      direction: "tx",
      offset: 0,
      event: { event: "tx_data", bytes: 8 },
    });
    expect([...new Set(lines.map(({ event }) => event.event))]).toEqual(["open", "tx_data", "rx_data", "disconnect"]);
    const tail = printed.subarray(-256).toString("base64");
    expect((await contentOf(client, `${BOARD}/raw`)).blob).toBe(tail);

    expect(await call("read", { format: "base64" })).toMatchObject({
      text: printed.toString("base64"),
      events: [{ type: "disconnect" }],
    });
    await call("close");
    expect((await contentOf(client, `${BOARD}/raw`)).blob).toBe(tail);
    await expect(contentOf(client, BOARD)).rejects.toThrow('No connection named "board" is open');
    for (const uri of [`${BOARD}/screen`, `${CONNECTIONS}/../raw`, "constructor"]) {
      await expect(contentOf(client, uri)).rejects.toMatchObject({ code: -32602, data: { uri } });
      await expect(client.subscribeResource({ uri })).rejects.toThrow("There are: serial://ports");
    }
  });

  it("keep the log to its newest lines, and gather a flood into few notifications", async () => {
    const { client, call } = await startServer();
    let heard = 0;
    client.setNotificationHandler("notifications/resources/updated", () => void heard++);
    const device = startDevice();
    await call("open", { port: device.path, name: "board" });
    const began = performance.now();
    await client.subscribeResource({ uri: BOARD });
    device.onData(() => device.write("12345678"));
    for (let count = 0; count < 600; count++) await call("send", { data: "?", until: "8" });
    const lines = (await contentOf(client, `${BOARD}/log`)).text.trimEnd().split("\n").map(JSON.parse);
    expect(lines).toHaveLength(1024);
    expect(lines.at(-1).offset + lines.at(-1).event.bytes).toBe(600 * 8);
    expect(heard).toBeGreaterThan(0);
    expect(heard).toBeLessThan((performance.now() - began) / 90);
  });
});

describe("prompts", () => {
  it("are filled in, name only tools that exist, and refuse bad arguments", async () => {
    const { client } = await startServer({ version: "2026-07-28" });
    const textOf = async (name, args) => (await client.getPrompt({ name, arguments: args })).messages[0].content.text;
    const { prompts } = await client.listPrompts();
    const names = prompts.map(({ name }) => name);
    expect(names).toEqual(["diagnose_port", "interactive_terminal", "firmware_loop", "tune_controller"]);

    const texts = [
      await textOf("diagnose_port", { port: 'COM"3\n', baud_rate: "" }),
      await textOf("interactive_terminal", { connection_id: "board" }),
      await textOf("firmware_loop", { goal: "blink", port: "sim://uno" }),
    ];
    expect(texts[0]).toContain(String.raw`port "COM\"3\n" and baud 115200`);
    expect(texts[1]).toContain('eol "crlf"');
    expect(texts[2]).toContain('`flash` with port "sim://uno", until');
    const tools = (await client.listTools()).tools.map(({ name }) => name);
    for (const [, tool] of texts.join().matchAll(/`(\w+)`/g)) expect(tools).toContain(tool);
    for (const line_ending of ["\n", "\\n", "LF"]) {
      expect(await textOf("interactive_terminal", { connection_id: "a", line_ending })).toContain('eol "lf"');
    }

    await expect(textOf("diagnose_port", {})).rejects.toThrow("needs port");
    await expect(textOf("diagnose_port", { port: "a", baud: "1" })).rejects.toThrow('nearest is "baud_rate"');
    await expect(textOf("diagnose_port", { port: "a", baud_rate: "fast" })).rejects.toThrow("whole number");
    await expect(textOf("interactive_terminal", { connection_id: "a", line_ending: "x" })).rejects.toThrow("crlf");
    await expect(textOf("diagnose", {})).rejects.toThrow("It has: diagnose_port");
  });

  it("complete allowed ports and open connections, and are offered only with their tools", async () => {
    const sysfs = fakeSysfs();
    const usb = sysfs.plug(ADAPTER);
    const acm = sysfs.plug({ ...ADAPTER, name: "ttyACM0", location: "1-2" });
    sysfs.plug({ ...ADAPTER, name: "ttyUSB1", location: "1-3" });
    const tools = "list_ports,open,control,read,reset,send,profile,close,spawn,exec";
    const args = ["--allowlist", `${usb},${acm}`, "--tools", tools];
    const { client, call } = await startServer({ env: sysfs.env, args });
    const offers = async (ref, name, value) =>
      (await client.complete({ ref, argument: { name, value } })).completion.values;
    const prompt = (name) => ({ type: "ref/prompt", name });
    await call("spawn", { command: "cat", name: "tomcat" });
    await call("spawn", { command: "cat", name: "cat" });

    expect((await client.listPrompts()).prompts).toHaveLength(2);
    expect(await offers(prompt("diagnose_port"), "port", "")).toEqual([acm, usb]);
    expect(await offers(prompt("diagnose_port"), "port", "ttyusb")).toEqual([usb]);
    expect(await offers(prompt("diagnose_port"), "baud_rate", "11")).toEqual(["115200"]);
    expect(await offers(prompt("interactive_terminal"), "connection_id", "c")).toEqual(["cat", "tomcat"]);
    expect(await offers(prompt("interactive_terminal"), "device_prompt", "")).toEqual([]);
    expect(await offers({ type: "ref/resource", uri: `${CONNECTIONS}/{id}/log` }, "id", "tom")).toEqual(["tomcat"]);
  });
});
