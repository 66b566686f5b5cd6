import { execFile } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { NEWER_NODE, NPM_ENV } from "../rigs/table.mjs";
import { EXECUTABLE, isolatedEnvironment, PROTOCOL_VERSIONS } from "../support/client.ts";
import { startHttpServer } from "../support/http.ts";
import { requireRig, tempDir } from "../support/rigs.ts";

const IN_BOTH = [
  "tools-list",
  "resources-list",
  "prompts-list",
  "server-sse-multiple-streams",
  "dns-rebinding-protection",
];
const APPLICABLE = {
  "2025-11-25": [...IN_BOTH, "server-initialize", "server-session-lifecycle", "ping"],
  "2026-07-28": [
    ...IN_BOTH,
    "server-stateless",
    "caching",
    "http-header-validation",
    "sep-2164-resource-not-found",
    "input-required-result-unsupported-methods",
  ],
};

/** The scenarios that are not run, by the reason. Fixtures are the suite's own tools, resources and prompts. */
const NOT_APPLICABLE = {
  "calls a fixture tool": /^(tools-call-|elicitation-|json-schema-2020-12$|input-required-result-)/,
  "reads a fixture resource": /^resources-(read-|templates-read$|subscribe$|unsubscribe$)/,
  "gets a fixture prompt": /^(prompts-get-|completion-complete$)/,
  "tests an optional feature": /^(logging-set-level|server-sse-polling|http-custom-header-server-validation)$/,
};

/** The checks within server-stateless that call fixture tools. */
const FIXTURE_CHECKS = [
  "sep-2575-server-rejects-undeclared-capability",
  "sep-2575-missing-capability-http-400",
  "sep-2575-http-server-no-independent-requests-on-stream",
  "sep-2575-server-no-log-without-loglevel",
  "sep-2575-server-sends-tools-list-changed-on-subscription",
];

let server: Awaited<ReturnType<typeof startHttpServer>>;

beforeAll(async () => {
  server = await startHttpServer();
});
afterAll(() => server.stop());

function run(program, args) {
  const home = tempDir();
  const options = { cwd: home, env: { ...isolatedEnvironment(home), HOME: home }, timeout: 110_000 };
  return promisify(execFile)(NEWER_NODE, [join(NPM_ENV, "node_modules/.bin", program), ...args], options);
}

/** The suite cannot send a token. This adds it, and passes on all else as it came, Host and Origin included. */
async function urlWithToken() {
  const proxy = createServer((incoming, outgoing) => {
    const headers = { ...incoming.headers, authorization: `Bearer ${server.token}` };
    const onward = request(server.url, { method: incoming.method, path: incoming.url, headers }, (response) => {
      outgoing.writeHead(response.statusCode, response.headers).flushHeaders();
      response.pipe(outgoing);
    });
    outgoing.on("close", () => onward.destroy());
    incoming.pipe(onward).on("error", () => outgoing.destroy());
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => proxy.close().closeAllConnections());
  return `http://127.0.0.1:${proxy.address().port}/mcp`;
}

describe.skipIf(!requireRig("conformance"))("the official conformance suite", () => {
  it.each(PROTOCOL_VERSIONS)("passes every scenario that applies in %s", async (version) => {
    const folder = tempDir();
    const args = ["server", "--url", await urlWithToken(), "--suite", "all", "--spec-version", version, "-o", folder];
    // Scenarios that do not apply fail, so the verdict is in the files.
    await expect(run("conformance", args)).rejects.toMatchObject({ code: 1 });
    const results = new Map(
      readdirSync(folder).map((name) => [
        /^server-(.+)-\d{4}-\d\d-\d\dT/.exec(name)[1],
        JSON.parse(readFileSync(join(folder, name, "checks.json"), "utf8")),
      ]),
    );

    for (const scenario of APPLICABLE[version]) {
      const checks = results.get(scenario).filter(({ id }) => !FIXTURE_CHECKS.includes(id));
      const failed = checks.filter(({ status }) => status === "FAILURE" || status === "WARNING");
      expect(failed, scenario).toEqual([]);
      expect(
        checks.map(({ status }) => status),
        scenario,
      ).toContain("SUCCESS");
      results.delete(scenario);
    }
    const excused = (scenario) => Object.values(NOT_APPLICABLE).some((names) => names.test(scenario));
    expect([...results.keys()].filter((scenario) => !excused(scenario))).toEqual([]);
  });
});

describe.skipIf(!requireRig("inspector"))("the Inspector's command line", () => {
  const inspect = async (...args) => JSON.parse((await run("mcp-inspector", ["--cli", ...args])).stdout);

  /** The Inspector passes on little of its own environment, and the server must not see this machine's ports. */
  function overStdio() {
    const isolation = Object.entries(isolatedEnvironment()).filter(([name]) => /^(XDG|BENCHWIRE)_/.test(name));
    return [process.execPath, EXECUTABLE, ...isolation.flatMap(([name, value]) => ["-e", `${name}=${value}`])];
  }
  const overHttp = (era) => [server.url, "--header", `Authorization: Bearer ${server.token}`, "--protocol-era", era];

  it.each([
    ["stdio", overStdio],
    ["HTTP in 2025-11-25", () => overHttp("legacy")],
    ["HTTP in 2026-07-28", () => overHttp("modern")],
  ])("lists and calls tools over %s", async (_, target) => {
    const call = ["--tool-name", "checksum", "--tool-arg", "data=ab", "algorithm=xor"];
    const [{ tools }, { structuredContent }] = await Promise.all([
      inspect(...target(), "--method", "tools/list", "--strict"),
      inspect(...target(), "--method", "tools/call", ...call),
    ]);
    expect(tools.map(({ name }) => name)).toEqual(expect.arrayContaining(["open", "exec", "flash"]));
    expect(structuredContent.value).toBe(3);
  });
});
