// Installs the rigs that this machine lacks, on Debian and Ubuntu.
import { spawnSync } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import {
  lacking,
  lackingPackages,
  MICROPYTHON_ENV,
  NODE_ENV,
  NPM_ENV,
  onPath,
  RIGS,
  SYSTEM_PYTHON,
  TOOLS_ENV,
} from "../test/rigs/table.mjs";

/** Only the long tier needs the rigs that are marked `long`. */
export function missingRigs(tier) {
  return Object.keys(RIGS).filter((name) => (tier === "long" || !RIGS[name].long) && lacking(name).length > 0);
}

function run(program, ...args) {
  console.log(`> ${program} ${args.join(" ")}`);
  const { status, error } = spawnSync(program, args, { stdio: "inherit" });
  if (error) console.error(error.message);
  return status === 0;
}

function installPackages(packages) {
  const sudo = process.getuid() === 0 ? [] : ["sudo"];
  run(...sudo, "sh", fileURLToPath(new URL("apt-install.sh", import.meta.url)), ...packages);
}

function createWithMicromamba(prefix, pinned) {
  return run("micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge", ...pinned);
}

function installNpmPackages(packages) {
  const quietly = ["--no-audit", "--no-fund", "--loglevel=error"];
  run("npm", "install", "--prefix", NPM_ENV, "--save-exact", "--ignore-scripts", ...quietly, ...packages);
}

function installTools(withMicromamba) {
  const tools = Object.values(RIGS).flatMap((rig) => Object.entries(rig.tools ?? {}));
  const pinned = tools.map(([name, version]) => `${name}==${version}`);
  const remove = () => rmSync(TOOLS_ENV, { recursive: true, force: true });
  remove();
  const installed = withMicromamba
    ? createWithMicromamba(TOOLS_ENV, pinned)
    : run(SYSTEM_PYTHON, "-m", "venv", TOOLS_ENV) && run(join(TOOLS_ENV, "bin/pip"), "install", "--quiet", ...pinned);
  // Half an environment would pass for a whole one next time.
  if (!installed) remove();
}

/** A step that fails is not fatal here: its rigs are still missing afterwards. */
export function installRigs(tier) {
  if (!existsSync("/etc/debian_version")) return;
  const missing = missingRigs(tier).map((name) => RIGS[name]);
  const packages = missing.flatMap((rig) => rig.apt ?? []);
  const needsTools = missing.some((rig) => rig.tools && !rig.files.every((file) => existsSync(file)));
  const withMicromamba = onPath("micromamba");
  if (needsTools && !withMicromamba) packages.push("python3-venv");
  if (packages.length > 0) installPackages(packages);
  if (needsTools) installTools(withMicromamba);
  const node = missing.find((rig) => rig.node)?.node;
  if (node && withMicromamba) createWithMicromamba(NODE_ENV, [`nodejs==${node}`]);
  const micropython = missing.find((rig) => rig.micropython)?.micropython;
  if (micropython && withMicromamba) createWithMicromamba(MICROPYTHON_ENV, [`micropython==${micropython}`]);
  const npmPackages = missing.flatMap(lackingPackages);
  if (npmPackages.length > 0) installNpmPackages(npmPackages);
  for (const { setup } of missing) if (setup) run(...setup);
}
