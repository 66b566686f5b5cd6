import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const NODE_VERSION = "20.20.0";
const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const { dependencies } = JSON.parse(readFileSync(pathOf("../../package.json"), "utf8"));
const versions = createHash("sha256").update(JSON.stringify([NODE_VERSION, dependencies]));

/** Node for Windows with Benchwire's dependencies. The name changes with their versions, so a stale one is never used. */
export const WINDOWS_ENV = pathOf(`../../.rigs/windows-${versions.digest("hex").slice(0, 8)}`);
export const WINDOWS_SETUP = ["sh", pathOf("windows-node.sh"), WINDOWS_ENV, NODE_VERSION];
