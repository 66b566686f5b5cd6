import { execFile } from "node:child_process";
import { cpSync, existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify, stripVTControlCharacters } from "node:util";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { isolatedEnvironment } from "../support/client.ts";
import { brokenLinksOf, pagesIn } from "../support/manual/markdown.ts";
import { requireRig } from "../support/rigs.ts";
import { tempDir } from "../support/scratch.ts";

const manifest = JSON.parse(readFileSync("package.json", "utf8"));
const INSTALL = ["install", "--prefer-offline", "--no-audit", "--no-fund"];
// `npm test` points these at the checkout.
const env = { ...isolatedEnvironment(), BENCHWIRE_DIST: undefined, npm_config_local_prefix: undefined };

async function run(cwd, program, ...args) {
  return (await promisify(execFile)(program, args, { cwd, env })).stdout;
}

describe.skipIf(!requireRig("git"))("installed outside the checkout", () => {
  const repository = tempDir();
  const prefix = tempDir();
  const installed = join(prefix, "lib", "node_modules", "benchwire");

  // Packing rebuilds, so it happens in a copy of the working tree.
  beforeAll(async () => {
    const files = await run(".", "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard");
    for (const file of files.split("\0").filter(existsSync)) cpSync(file, join(repository, file));
    const author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
    await run(repository, "git", "init", "--quiet");
    await run(repository, "git", "add", ".");
    await run(repository, "git", ...author, "commit", "--quiet", "--message", "Copy");
    symlinkSync(resolve("node_modules"), join(repository, "node_modules"));
    await run(repository, "npm", "pack");
    await run(repository, "npm", ...INSTALL, "--global", "--prefix", prefix, `./benchwire-${manifest.version}.tgz`);
  });

  it("runs the demo from a tarball", async () => {
    expect(await run(prefix, join(prefix, "bin", "benchwire"), "demo")).toContain("The loop works");
  });

  it("has the schema of benchwire.toml where the reference says", () => {
    const schema = JSON.parse(readFileSync(join(installed, "docs/reference/benchwire.schema.json"), "utf8"));
    expect(schema.properties).toHaveProperty("firmware");
  });

  it("runs the demo from a git URL", async () => {
    const project = tempDir();
    writeFileSync(join(project, "package.json"), "{}");
    await run(project, "npm", ...INSTALL, `git+${pathToFileURL(repository)}`);
    expect(await run(project, join(project, "node_modules", ".bin", "benchwire"), "demo")).toContain("The loop works");
  }, 300_000);

  it("has the parts that load on first use", async () => {
    const client = new Client({ name: "tests", version: "1" });
    await client.connect(new StdioClientTransport({ command: join(prefix, "bin", "benchwire"), cwd: prefix, env }));
    onTestFinished(() => client.close());
    const call = async (name, args) => {
      const result = await client.callTool({ name, arguments: args });
      expect(result.isError, result.content[0].text).toBeFalsy();
      return { ...result.structuredContent, content: result.content };
    };
    expect((await call("checksum", { data: "123456789", algorithm: "CRC-16/DNP" })).value).toBe(0xea82);
    await call("spawn", { command: `sh -c 'for n in 1 2 3; do echo t=$n; done; echo "my> "; cat'` });
    expect((await call("read", { until: ["m.>"], match: "regex", format: "screen" })).text).toContain("t=3");
    const framing = { type: "line", parser: { type: "shell_prompt", custom_prompt: "my> " } };
    expect((await call("read", { from: "start", format: "frames", framing })).frames).toHaveLength(4);
    expect((await call("telemetry", { plot: true })).content.map(({ type }) => type)).toContain("image");
  });

  describe("as a library", () => {
    const examples = join(tempDir(), "examples");
    const consumer = join(examples, "board-tests");
    const node = (...args) => run(consumer, process.execPath, ...args);

    /** Compiles one file strictly, with the package's declarations checked too and no others to lean on. */
    function compile(source) {
      writeFileSync(join(consumer, "typed.ts"), source);
      const flags = "--noEmit --strict --skipLibCheck false --module nodenext --target es2022".split(" ");
      return node(resolve("node_modules/typescript/bin/tsc"), ...flags, "typed.ts").catch(({ stdout }) => stdout);
    }

    beforeAll(async () => {
      cpSync(join(installed, "examples"), examples, { recursive: true });
      await run(consumer, "npm", ...INSTALL, join(repository, `benchwire-${manifest.version}.tgz`));
      symlinkSync(resolve("node_modules/vitest"), join(consumer, "node_modules", "vitest"));
      symlinkSync(resolve("node_modules/.bin/vitest"), join(consumer, "node_modules", ".bin", "vitest"));
    });

    it("exports nothing but connect and its error", async () => {
      const listing = 'console.log(...Object.keys(await import("benchwire")))';
      expect(await node("--input-type=module", "--eval", listing)).toBe("BenchwireError connect\n");
      await expect(node("--eval", 'import("benchwire/dist/library.cjs")')).rejects.toThrow(
        "ERR_PACKAGE_PATH_NOT_EXPORTED",
      );
    });

    it("has declarations that take right arguments and refuse wrong ones", async () => {
      expect(await compile(readFileSync("test/long/consumer/typed.ts", "utf8"))).toBe("");
    });

    it.skipIf(!requireRig("lrzsz"))("finds its workers and assets, and returns only what it declares", async () => {
      cpSync("test/long/consumer/every-tool.js", join(consumer, "every-tool.js"));
      const results = JSON.parse(await node("every-tool.js"));
      const first = (tool) => results.find(([name]) => name === tool)[1];
      expect(first("checksum").value).toBe(0xea82);
      expect(first("flash")).toMatchObject({ ok: true, text: expect.stringContaining("Hello from the Uno") });
      expect(Buffer.from(first("telemetry").png, "base64").toString("latin1", 1, 4)).toBe("PNG");
      // The compiler refuses a field of a literal that its type does not have.
      const literals = results.map(([tool, result]) => `(${JSON.stringify(result)}) satisfies Result<"${tool}">;`);
      expect(await compile(['import type { Result } from "benchwire";', ...literals].join("\n"))).toBe("");
    });

    it.skipIf(!requireRig("qemu")).each([
      ["test:node", /pass 2\b/],
      ["test:vitest", /Tests +2 passed/],
    ])("runs the example's %s", async (script, passed) => {
      expect(stripVTControlCharacters(await run(consumer, "npm", "run", script))).toMatch(passed);
    });
  });

  it("has all that the README, the index and the guides link to", () => {
    const folders = [".", "docs/start", "docs/guides", "docs/reference"].map((folder) => join(installed, folder));
    const pages = [
      ...folders.flatMap(pagesIn),
      join(installed, "docs/README.md"),
      join(installed, "docs/troubleshooting.md"),
    ];
    expect(pages.flatMap(brokenLinksOf)).toEqual([]);
  });

  it("installs only the native modules, and has the licences of the rest", () => {
    expect(Object.keys(manifest.dependencies)).toEqual(["@serialport/bindings-cpp", "koffi", "node-pty"]);
    expect(readdirSync(join(installed, "node_modules"))).not.toContain("zod");
    const notices = readFileSync(join(installed, "dist", "THIRD-PARTY-NOTICES.txt"), "utf8");
    for (const name of [
      "zod",
      "re2js",
      "avr8js",
      "@xterm/headless",
      "@xterm/xterm",
      "uplot",
      "ws",
      "@resvg/resvg-wasm",
      "dejavu-fonts-ttf",
    ]) {
      expect(notices).toContain(`\n${name} ${manifest.devDependencies[name]} (`);
    }
    expect(notices).toContain("Permission is hereby granted");
    expect(notices).toContain("Bitstream");
  });
});

it("describes this version to the MCP registry", () => {
  const { version, packages } = JSON.parse(readFileSync("server.json", "utf8"));
  expect([version, packages[0].version]).toEqual([manifest.version, manifest.version]);
});
