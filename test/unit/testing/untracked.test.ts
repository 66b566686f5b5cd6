import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { untrackedInputs } from "../../../src/testing/bisect/untracked.ts";
import { folderWith } from "../../support/stand-ins.ts";

test("logs and captures are no inputs of a bisect, which would then rebuild from nothing each time", async () => {
  const root = folderWith({
    ".gitignore": "vendor/\n",
    "vendor/hal.c": "",
    "fw/main.c": "",
    "fw/logs/.gitignore": "*\n",
    "fw/logs/serial.log": "",
    "fw/logs/serial.log.1": "",
    "fw/.benchwire/logs/.gitignore": "*\n",
    "fw/.benchwire/logs/build-1.log": "",
    "fw/.benchwire/captures/.gitignore": "*\n",
    "fw/.benchwire/captures/led.toml": "",
  });
  execFileSync("git", ["-C", root, "init", "-q"]);
  execFileSync("git", ["-C", root, "add", "."]);
  const inputs = await untrackedInputs(root, new AbortController().signal);
  expect(inputs).toEqual([join("fw", "logs", ".gitignore"), join("vendor", "hal.c")]);
});
