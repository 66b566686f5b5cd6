import { defineConfig } from "vitest/config";

const setupFiles = ["test/support/seed.ts"];
const servers = { setupFiles, testTimeout: 120_000, hookTimeout: 120_000, expect: { poll: { timeout: 30_000 } } };

/** Files that race a bootloader or a protocol's deadline against an emulator, which takes most of a core. */
const alone = ["flash-esp", "flash-uno", "manual", "remote", "reset", "u-boot", "xmodem"].map(
  (name) => `test/long/${name}.test.ts`,
);

const project = (name: string, folder: string, groupOrder: number, options: object) => ({
  test: { name, include: [`test/${folder}/**/*.test.ts`], maxWorkers: 2, sequence: { groupOrder }, ...options },
});

export default defineConfig({
  test: {
    projects: [
      project("unit", "unit", 0, { setupFiles, testTimeout: 30_000, isolate: false }),
      project("tools", "tools", 0, { ...servers, isolate: false, unstubEnvs: true, env: { SERVERS_IN_PROCESS: "1" } }),
      project("e2e", "e2e", 1, servers),
      project("long", "long", 2, { ...servers, exclude: alone }),
      project("long-alone", "long", 3, { ...servers, include: alone, maxWorkers: 1 }),
    ],
  },
});
