// Bundles the executable. One file to read instead of hundreds is most of a quick start.
import { chmodSync, copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { saveCodeCache } from "./code-cache.mjs";
import { noticesFor } from "./notices.mjs";

const outdir = process.env.BENCHWIRE_DIST ?? "dist";

/** Only the native modules are installed with the package. All else must end up in the build. */
const NATIVE = Object.keys(JSON.parse(readFileSync("package.json", "utf8")).dependencies);

/** Copied beside the bundles, where `new URL("./NAME", import.meta.url)` finds them. */
const ASSETS = {
  "resvg.wasm": "node_modules/@resvg/resvg-wasm/index_bg.wasm",
  "DejaVuSans.ttf": "node_modules/dejavu-fonts-ttf/ttf/DejaVuSans.ttf",
};

const FOR_NODE = {
  outdir,
  bundle: true,
  platform: "node",
  target: "node20",
  minifyWhitespace: true,
  minifySyntax: true,
  external: NATIVE,
  alias: {
    // Its CommonJS form hides its require() calls from a bundler.
    "jsonc-parser": "jsonc-parser/lib/esm/main.js",
    // The SDK's default for Node runs all of ajv at the start, for a kind of validation that we never ask for.
    "@modelcontextprotocol/server/_shims": "./node_modules/@modelcontextprotocol/server/dist/shimsBrowser.mjs",
  },
  metafile: true,
  logLevel: "warning",
};
const COMMON_JS = { format: "cjs", outExtension: { ".js": ".cjs" } };

/** Large libraries that most runs never use. Each is a file of its own, so that it costs nothing until then. */
const LATE = [
  "re2js",
  "js-crc/models",
  "@rgrove/parse-xml",
  "@xterm/headless",
  "ws",
  "@modelcontextprotocol/client",
  "@modelcontextprotocol/client/stdio",
];
const fileOf = (library) => library.replace("@", "").replaceAll("/", "-");

const loadLate = {
  name: "load-late",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: new RegExp(`^(${LATE.join("|")})$`) }, ({ path }) => ({
      path: `./${fileOf(path)}.cjs`,
      external: true,
    }));
    // Synchronous code loads a library on first use with createRequire, which esbuild does not follow.
    onLoad({ filter: /\.ts$/ }, ({ path }) => ({
      loader: "ts",
      contents: readFileSync(path, "utf8").replaceAll("createRequire(import.meta.url)(", "require("),
    }));
  },
};

rmSync(outdir, { recursive: true, force: true });
const bundles = await Promise.all([
  build({
    ...FOR_NODE,
    entryPoints: {
      benchwire: "src/cli/launch.ts",
      "sim-worker": "src/transport/sim/board-thread.ts",
      "chart-worker": "src/telemetry/chart-worker.ts",
    },
    format: "esm",
  }),
  // One function, which launch.ts calls. What the source loads with import() is still first run then.
  build({
    ...FOR_NODE,
    ...COMMON_JS,
    entryPoints: ["src/cli/main.ts"],
    plugins: [loadLate],
    banner: { js: '(function (require, executableUrl) { "use strict";' },
    footer: { js: "})" },
    define: { "import.meta.url": "executableUrl" },
    // Without template literals, only regexes can hold characters that esbuild does not escape.
    supported: { "dynamic-import": false, "template-literal": false },
  }),
  // The library is a bundle of its own, so that it adds nothing to the server's start.
  build({
    ...FOR_NODE,
    ...COMMON_JS,
    entryPoints: { library: "src/api/index.ts" },
    // Node prints the source line of an uncaught error, which would otherwise be kilobytes long.
    lineLimit: 120,
    plugins: [loadLate],
    banner: { js: '"use strict"; const libraryUrl = require("node:url").pathToFileURL(__filename).href;' },
    define: { "import.meta.url": "libraryUrl" },
    supported: { "dynamic-import": false },
  }),
  build({ ...FOR_NODE, ...COMMON_JS, entryPoints: Object.fromEntries(LATE.map((name) => [fileOf(name), name])) }),
  build({
    entryPoints: ["index.html", "main.ts", "style.css", "icon.svg"].map((name) => `src/web/page/${name}`),
    outdir: join(outdir, "page"),
    loader: { ".html": "copy", ".svg": "copy" },
    bundle: true,
    format: "esm",
    target: "es2023",
    minify: true,
    metafile: true,
    logLevel: "warning",
  }),
]);
// The bundle must be ASCII, since launch.ts reads it without decoding. V8 then keeps it at one byte a character.
const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
const main = join(outdir, "main.cjs");
writeFileSync(main, readFileSync(main, "utf8").replace(/[\u0080-\uffff]/g, escaped));
chmodSync(join(outdir, "benchwire.js"), 0o755);
// The bundle is CommonJS, because an ES module would load the LATE libraries as soon as it is imported.
writeFileSync(join(outdir, "library.js"), 'export { BenchwireError, connect } from "./library.cjs";\n');

for (const [name, source] of Object.entries(ASSETS)) copyFileSync(source, join(outdir, name));
const bundled = bundles.flatMap(({ metafile }) => Object.keys(metafile.inputs));
writeFileSync(join(outdir, "THIRD-PARTY-NOTICES.txt"), noticesFor([...bundled, ...Object.values(ASSETS)]));
await saveCodeCache(join(outdir, "benchwire.js"));
