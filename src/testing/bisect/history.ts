import { realpathSync } from "node:fs";
import { invalidArgument, limitExceeded } from "../../base/errors.ts";
import { git, gitIfItCan } from "./git.ts";

export interface Commit {
  commit: string;
  subject: string;
}

/** The commits from `good` to `bad`, parents first. */
export interface History {
  /** The top of the user's working tree. */
  root: string;
  commits: Commit[];
  /** Each commit's parents, by their places in `commits`. `good` stands for all that lie before the range. */
  parents: number[][];
}

/** @limit Commits between `good` and `bad`. @past Refused. */
const MAX_COMMITS = 10_000;

export async function readHistory(
  folder: string,
  names: { good: string; bad: string },
  signal: AbortSignal,
): Promise<History> {
  const top = await gitIfItCan(folder, ["rev-parse", "--show-toplevel"], signal);
  if (!top)
    throw invalidArgument(`${folder} is not in a git repository.`, "Leave out `good`, which asks for a bisect.");
  const root = realpathSync(top);
  const resolveName = async (argument: "good" | "bad"): Promise<string> => {
    const name = names[argument];
    const found = await gitIfItCan(root, ["rev-parse", "--verify", "--end-of-options", `${name}^{commit}`], signal);
    if (found && /^[\da-f]+$/.test(found)) return found;
    throw invalidArgument(
      `${argument} is "${name}", which names no commit.`,
      "Give a hash, a tag or a branch. A shallow clone needs `git fetch --unshallow` first.",
    );
  };
  const [good, bad] = [await resolveName("good"), await resolveName("bad")];
  if (good === bad || (await gitIfItCan(root, ["merge-base", good, bad], signal)) !== good) {
    throw invalidArgument(
      `${names.good} is not an earlier commit in the history of ${names.bad}.`,
      "Give as `good` a commit that `bad` descends from, such as their `git merge-base`.",
    );
  }
  const list = async (...args: string[]): Promise<string[][]> =>
    (await git(root, ["rev-list", "--format=%H%x00%P%x00%s", ...args, "--"], signal))
      .split("\n")
      .map((line) => line.split("\0"))
      .filter((fields) => fields.length > 1);
  const range = await list("--topo-order", `--max-count=${MAX_COMMITS + 1}`, bad, `^${good}`);
  if (range.length > MAX_COMMITS)
    throw limitExceeded(`More than ${MAX_COMMITS} commits lie between good and bad.`, "Give a later `good`.");
  const rows = [...(await list("--max-count=1", good)), ...range.reverse()];
  const places = new Map(rows.map(([commit], place) => [commit, place]));
  return {
    root,
    commits: rows.map(([commit = "", , subject = ""]) => ({ commit, subject })),
    parents: rows.map(([, parents = ""], place) =>
      place === 0 ? [] : parents.split(" ").map((parent) => places.get(parent) ?? 0),
    ),
  };
}
