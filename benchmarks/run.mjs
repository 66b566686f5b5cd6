// `npm run bench [-- NAME...]`. Node 20 cannot run TypeScript, so the benchmarks are bundled first.
import { build } from "esbuild";

const outfile = `.rigs/bench/${process.env.BENCHWIRE_DIST ?? "dist"}.mjs`;

await build({
  entryPoints: ["benchmarks/main.ts"],
  outfile,
  bundle: true,
  packages: "external",
  format: "esm",
  platform: "node",
});
await import(`../${outfile}`);
