import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { resolveInside } from "../../../src/base/paths.ts";
import { tempDir } from "../../support/scratch.ts";

describe.skipIf(process.platform === "win32")("resolveInside", () => {
  const outer = tempDir();
  const root = join(outer, "project");
  mkdirSync(join(root, "sub"), { recursive: true });
  writeFileSync(join(root, "file"), "");
  const links = { in: "sub", out: outer, dangling: join(outer, "new"), loop: "loop", "../alias": root };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(root, name));

  it.each([
    ["file", "file"],
    ["new/deep/file", "new/deep/file"],
    ["in/new", "sub/new"],
    ["sub/../..name", "..name"],
    [join(root, "file"), "file"],
  ])("allows %s", (path, real) => {
    expect(resolveInside(root, path)).toBe(join(root, real));
    expect(resolveInside(join(outer, "alias"), path)).toBe(join(root, real));
  });

  it.each(["..", "../project-2/a", "sub/../../a", join(outer, "a"), "out/new/a", "dangling", "loop", "file/a", "a\0"])(
    "refuses %j",
    (path) => {
      expect(() => resolveInside(root, path)).toThrow(expect.objectContaining({ code: "path_not_allowed" }));
    },
  );
});
