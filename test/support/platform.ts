import { TestRunner } from "vitest";

function skipIf(lacking: boolean, need: string): void {
  if (lacking) TestRunner.getCurrentTest()?.context.skip(`needs ${need}`);
}

/** Skips the running test on Windows. A test or its helper names what it needs, such as "a pty". */
export const skipOnWindows = (need: string): void => skipIf(process.platform === "win32", need);

export const skipUnlessLinux = (need: string): void => skipIf(process.platform !== "linux", need);
