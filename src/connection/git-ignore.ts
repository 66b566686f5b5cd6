import { spawnSync } from "node:child_process";
import { appendFileSync, lstatSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { makeFolder } from "../base/paths.ts";

const HEADER = "# Benchwire's logs. Other files in this folder are not ignored.\n/.gitignore\n";
const GIT_TIMEOUT_MS = 2000;

/** The lines that ignore a log and its rotated copy. */
function patternsFor(path: string): string {
  const pattern = `/${path.replace(/[\\*?[\]]/g, "\\$&").replace(/[\r\n]/g, "?")}`;
  return `${pattern}\n${pattern}.1\n`;
}

function appendOnce(file: string, lines: string): void {
  const present = readFileSync(file, { encoding: "utf8", flag: "a+" });
  if (!present.includes(lines)) appendFileSync(file, present === "" || present.endsWith("\n") ? lines : `\n${lines}`);
}

/** The repository's own list of excluded files is not tracked, so adding to it changes none of the user's files. */
function excludeInRepository(log: string): void {
  const git = (...args: string[]): { status: number | null; stdout: string } =>
    spawnSync("git", args, { cwd: dirname(log), encoding: "utf8", timeout: GIT_TIMEOUT_MS, windowsHide: true });
  // Status 0 means that the log is ignored already, and 128 that there is no repository.
  if (git("check-ignore", "--quiet", "--no-index", "--", basename(log)).status !== 1) return;
  const [exclude, folder = ""] = git("rev-parse", "--git-path", "info/exclude", "--show-prefix").stdout.split("\n");
  if (!exclude) return;
  const file = resolve(dirname(log), exclude);
  makeFolder(dirname(file));
  appendOnce(file, patternsFor(folder + basename(log)));
}

/** Makes git ignore one log file, and nothing else in its folder. A `.gitignore` of the user's is left as it is. */
export function keepOutOfGit(log: string): void {
  const file = join(dirname(log), ".gitignore");
  const patterns = patternsFor(basename(log));
  const existing = lstatSync(file, { throwIfNoEntry: false });
  if (!existing) writeFileSync(file, HEADER + patterns, { flag: "wx" });
  else if (existing.isFile() && readFileSync(file, "utf8").startsWith(HEADER)) appendOnce(file, patterns);
  else excludeInRepository(log);
}
