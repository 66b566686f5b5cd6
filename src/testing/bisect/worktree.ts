// A private working tree in the state folder. It reads the user's objects, and writes nothing to their repository.
// `git worktree add` would register itself there, run hooks, and leave that behind after a kill.
import { createHash } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { copyFile, lstat, mkdir, readFile, realpath, rm, utimes, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { BenchError } from "../../base/errors.ts";
import { type FileLock, tryLockFile } from "../../base/file-lock.ts";
import { makeFolder, resolveInside } from "../../base/paths.ts";
import { readText } from "../../firmware/toolchains/project-files.ts";
import { entriesIn, git, gitIfItCan } from "./git.ts";
import { untrackedInputs } from "./untracked.ts";

/** Copied files get this time, so that a build still regenerates any that it has a rule for. */
const LONG_AGO = new Date("2000-01-01");
/** Kconfig rewrites these, and drops the options that an old commit does not know. */
const REWRITTEN_BY_BUILDS = /^(?:sdkconfig|\.config)/;

/** One of the user's repositories: the project's own, or a submodule's. */
interface Source {
  gitDir: string;
  /** Where its files are, or would be. */
  folder: string;
}

const gitDirOf = async (folder: string, signal: AbortSignal): Promise<string> =>
  git(folder, ["rev-parse", "--absolute-git-dir"], signal);

/** The submodules in a repository's index, with their commits. */
async function submodulesOf(folder: string, signal: AbortSignal): Promise<Map<string, string>> {
  const links = entriesIn(await git(folder, ["ls-files", "-z", "--stage"], signal)).flatMap((entry) => {
    const [, commit, path] = /^160000 (\w+) \d\t(.+)$/s.exec(entry) ?? [];
    return commit && path ? [[path, commit] as const] : [];
  });
  return new Map(links);
}

/** The checkout fetches nothing. Its folder, `bisect` in the state folder, can be deleted between bisects. */
export class Worktree {
  /** It has the name of the user's folder, since an Arduino sketch is named after its own. */
  readonly folder: string;
  private readonly root: string;
  private readonly lock: FileLock;
  private readonly linked = new Set<string>();
  private readonly stamp: string;
  private inputs: { file: string; size: number; changedMs: number }[] = [];

  private constructor(root: string, home: string, lock: FileLock) {
    this.root = root;
    this.folder = join(home, "tree", basename(root));
    this.stamp = join(home, "inputs.json");
    this.lock = lock;
  }

  /** What the last bisect of this repository built is kept, unless an untracked input has changed since. */
  static async open(root: string, stateDir: string, signal: AbortSignal): Promise<Worktree> {
    const home = join(stateDir, "bisect", createHash("sha256").update(root).digest("hex").slice(0, 8));
    makeFolder(home, 0o700);
    const lock = tryLockFile(join(home, "lock"));
    if (!lock)
      throw new BenchError("busy", "Another bisect of this repository is running.", "Wait for it, or cancel its job.");
    try {
      const worktree = new Worktree(root, await realpath(home), lock);
      const { folder, stamp } = worktree;
      worktree.inputs = (await untrackedInputs(root, signal)).flatMap((file) => {
        const stat = statSync(join(root, file), { throwIfNoEntry: false });
        return stat?.isFile() ? [{ file, size: stat.size, changedMs: stat.mtimeMs }] : [];
      });
      if (readText(stamp) !== JSON.stringify(worktree.inputs)) await rm(folder, { recursive: true, force: true });
      // A kill can leave a lock file, or half an object that looks up to date. So only `close` writes the stamp.
      await rm(stamp, { force: true });
      return worktree;
    } catch (error) {
      lock.release();
      throw error;
    }
  }

  /** Changes only the files that differ, so that the next build is incremental. */
  async checkOut(commit: string, signal: AbortSignal): Promise<void> {
    const source = { gitDir: await gitDirOf(this.root, signal), folder: this.root };
    await this.checkOutIn(this.folder, source, commit, signal);
    const tracked = new Set(entriesIn(await git(this.folder, ["ls-files", "-z"], signal)).map((path) => join(path)));
    for (const { file } of this.inputs) if (!tracked.has(join(file))) await this.copyInput(file);
  }

  /** `reusable` is false if a build may have been cut short. */
  async close(reusable: boolean): Promise<void> {
    try {
      if (reusable) await writeFile(this.stamp, JSON.stringify(this.inputs));
    } finally {
      this.lock.release();
    }
  }

  private async checkOutIn(folder: string, source: Source, commit: string, signal: AbortSignal): Promise<void> {
    await this.link(folder, source, signal);
    const before = await submodulesOf(folder, signal);
    const now = entriesIn(await git(folder, ["ls-tree", "-r", "-z", commit], signal));
    const kept = new Set(now.filter((entry) => entry.startsWith("160000")).map((entry) => entry.replace(/^.*?\t/, "")));
    for (const path of before.keys()) if (!kept.has(path)) await this.remove(join(folder, path));
    await git(folder, ["read-tree", "--reset", "-u", commit], signal);
    await writeFile(join(folder, ".git", "HEAD"), `${commit}\n`);

    for (const [path, pinned] of await submodulesOf(folder, signal)) {
      const submodule = await findSubmodule(folder, source, path, signal);
      // A submodule that the user never fetched is one that their build does without.
      if (submodule) await this.checkOutIn(resolveInside(this.folder, join(folder, path)), submodule, pinned, signal);
    }
  }

  private async remove(folder: string): Promise<void> {
    for (const each of this.linked) if (each.startsWith(folder)) this.linked.delete(each);
    await rm(resolveInside(this.folder, folder), { recursive: true, force: true });
  }

  /** Makes `folder` a repository that borrows the source's objects, and has its tags for `git describe`. */
  private async link(folder: string, { gitDir }: Source, signal: AbortSignal): Promise<void> {
    if (this.linked.has(folder)) return;
    await mkdir(folder, { recursive: true });
    const ask = (...args: string[]): Promise<string> =>
      git(folder, [`--git-dir=${gitDir}`, "--work-tree=.", ...args], signal);
    const common = resolve(folder, await ask("rev-parse", "--git-common-dir"));
    const format = await ask("rev-parse", "--show-object-format");
    const tags = await ask("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags");
    await git(folder, ["init", "--quiet", "--template=", `--object-format=${format}`], signal);
    const own = join(folder, ".git");
    await writeFile(join(own, "objects", "info", "alternates"), `${join(common, "objects")}\n`);
    await writeFile(join(own, "packed-refs"), tags && `${tags}\n`);
    await rm(join(own, "shallow"), { force: true });
    if (existsSync(join(common, "shallow"))) await copyFile(join(common, "shallow"), join(own, "shallow"));
    this.linked.add(folder);
  }

  private async copyInput(file: string): Promise<void> {
    const from = join(this.root, file);
    const present = await lstat(join(this.folder, file)).catch(() => undefined);
    if (!existsSync(from) || (present && !(present.isFile() && REWRITTEN_BY_BUILDS.test(basename(file))))) return;
    // A commit may have a link where the file's folder is, and that could lead back to the user's files.
    const to = resolveInside(this.folder, file);
    if (present && (await readFile(from)).equals(await readFile(to))) return;
    await mkdir(dirname(to), { recursive: true });
    await copyFile(from, to);
    if (!present) await utimes(to, LONG_AGO, LONG_AGO);
  }
}

/** The user's copy of a submodule: checked out at its path, or left in .git/modules by one that has since gone. */
async function findSubmodule(
  checkout: string,
  parent: Source,
  path: string,
  signal: AbortSignal,
): Promise<Source | undefined> {
  const folder = join(parent.folder, path);
  if (existsSync(join(folder, ".git"))) return { gitDir: await gitDirOf(folder, signal), folder };
  const paths = await gitIfItCan(
    checkout,
    ["config", "-z", "--file", ".gitmodules", "--get-regexp", "\\.path$"],
    signal,
  );
  const name = entriesIn(paths)
    .map((entry) => /^submodule\.(.+)\.path\n(.*)$/s.exec(entry))
    .find((match) => match?.[2] === path)?.[1];
  const gitDir = name && join(parent.gitDir, "modules", name);
  return gitDir && existsSync(gitDir) ? { gitDir, folder } : undefined;
}
