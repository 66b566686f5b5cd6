// Runs one tier of the tests, after installing what it needs. Arguments after the tier go to vitest.
// It runs in a fresh clone, so it imports nothing from node_modules.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { lacking } from "../test/rigs/table.mjs";
import { installRigs, missingRigs } from "./install-rigs.mjs";

const RESULTS = ".rigs/results.json";

/** `projects` are those of vitest.config.ts. */
const TIERS = {
  fast: { projects: ["unit", "tools"] },
  main: { projects: ["unit", "tools", "e2e"], needsRigs: true, checksSource: true },
  long: { projects: ["long", "long-alone"], needsRigs: true },
};

function readJson(path) {
  return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : undefined;
}

function npm(command) {
  // Through a shell, because npm is a batch file on Windows.
  const { status } = spawnSync(`npm ${command}`, { stdio: "inherit", shell: true });
  if (status !== 0) process.exit(status ?? 1);
}

function dependenciesMatchLock() {
  return Object.entries(readJson("package-lock.json").packages).every(
    ([folder, { version, optional }]) => optional || readJson(`./${folder}/package.json`)?.version === version,
  );
}

function vitest(args) {
  mkdirSync(".rigs", { recursive: true });
  rmSync(RESULTS, { force: true });
  const reporters = ["--reporter=default", "--reporter=json", `--outputFile.json=${RESULTS}`];
  const command = ["node_modules/vitest/vitest.mjs", "run", ...reporters, ...args];
  return spawnSync(process.execPath, command, { stdio: "inherit" }).status ?? 1;
}

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const [tierName, ...vitestArgs] = process.argv.slice(2);
const { projects, needsRigs, checksSource } = TIERS[tierName];
if (!dependenciesMatchLock()) npm("ci --include=dev");
if (needsRigs) installRigs(tierName);
const missing = (needsRigs ? missingRigs(tierName) : []).map((name) => `  ${name}: lacks ${lacking(name).join(", ")}`);
if (missing.length > 0 && process.env.CI) {
  console.error(`CI needs every rig. Missing:\n${missing.join("\n")}`);
  process.exit(1);
}

if (checksSource) npm("run check");
// Only the full build writes the library's declarations, which takes a run of the compiler.
npm(needsRigs ? "run build" : "run bundle");
process.exitCode = vitest([...projects.map((name) => `--project=${name}`), ...vitestArgs]);

if (missing.length > 0) console.log(`Skipped the tests of these rigs (CONTRIBUTING.md):\n${missing.join("\n")}`);
const results = readJson(RESULTS);
if (results) {
  // A file that cannot load, or whose hook throws, fails without any test of its own failing.
  const brokenFiles = results.testResults.filter(
    ({ status, assertionResults }) => status === "failed" && assertionResults.every((test) => test.status !== "failed"),
  );
  const failed = results.numFailedTests + brokenFiles.length;
  console.log(`${results.numPassedTests} passed, ${failed} failed, ${results.numPendingTests} skipped`);
}
