#!/usr/bin/env node
// Runs the bundle from the bytecode that the build saved, since compiling it would be a third of the start.
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { Script } from "node:vm";

const load = createRequire(import.meta.url);
// `require` is faster here: importing node:fs would also load every stream class that it exports.
const { existsSync, readFileSync }: typeof import("node:fs") = load("node:fs");
const { setFlagsFromString }: typeof import("node:v8") = load("node:v8");
const filename = fileURLToPath(new URL("main.cjs", import.meta.url));

// Turn off V8's memory reducer, which would keep waking an idle server to tidy a heap that is small anyway.
setFlagsFromString("--no-memory-reducer-for-small-heaps");
// Node 20 has no mid-tier compiler, and by default leaves a call's code unoptimised for its first few thousand calls.
if (process.version.startsWith("v20.")) setFlagsFromString("--interrupt-budget=30000");

/** Bytecode is valid only for the Node version and platform that made it. */
export const cacheFile = `${filename}.${process.version}-${process.platform}-${process.arch}.cache`;

export const script = new Script(readFileSync(filename, "latin1"), {
  filename,
  cachedData: existsSync(cacheFile) ? readFileSync(cacheFile) : undefined,
});

script.runInThisContext()(load, import.meta.url);
