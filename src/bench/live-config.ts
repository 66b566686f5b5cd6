import { type FSWatcher, lstatSync, readFileSync, realpathSync, type Stats, statSync, watch } from "node:fs";
import { dirname } from "node:path";
import { BenchError, invalidArgument } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import { type Config, readConfig } from "./config.ts";
import { misnamedFile } from "./config-file.ts";

/** An editor saves in several steps, so the watcher waits this long before it reads the file. */
const SETTLE_MS = 100;

function statOf(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** Undefined if there is no regular file that can be read. `readConfig` then says why. */
function contentOf(path: string, stats: Stats | undefined): string | undefined {
  try {
    return stats?.isFile() && stats.size <= LIMITS.configBytes ? readFileSync(path, "latin1") : undefined;
  } catch {
    return undefined;
  }
}

const isStream = (stats: Stats | undefined): boolean => Boolean(stats && !stats.isFile() && !stats.isDirectory());

/** benchwire.toml as it is now. */
export class LiveConfig {
  readonly path: string;
  /** The last version that had no mistake. */
  current: Config = {};
  /** The version that the server started with. If that was broken, it is the first valid one. */
  atStart: Config;
  /** What is wrong with the file now. */
  error: BenchError | undefined;
  private content: string | undefined;
  private stale = false;
  private watchers: FSWatcher[] = [];
  private settling: NodeJS.Timeout | undefined;
  /** True if --config named the file, so it must exist. */
  private readonly required: boolean;
  /** True for a pipe or a device, such as /dev/null, which can be read only once. */
  private readonly readOnce: boolean;
  private awaitsFirstValid: boolean;
  private onChange: (() => void) | undefined;

  constructor(path: string, required: boolean) {
    const stats = statOf(path);
    if (required && !stats) throw invalidArgument(`${path} does not exist.`, "Check --config.");
    this.path = path;
    this.required = required;
    this.readOnce = isStream(stats);
    this.load(stats, contentOf(path, stats));
    this.atStart = this.current;
    this.awaitsFirstValid = this.error !== undefined;
  }

  /** Calls `onChange` whenever the file has changed, whether `reload` or a change in its folder shows that. */
  watch(onChange: () => void): void {
    this.onChange = onChange;
    if (!this.readOnce) this.watchFolders();
  }

  /** Compares the content, because two edits can have the same size and the same timestamp. */
  reload(): void {
    if (this.readOnce || this.isStillAbsent()) return;
    const stats = statOf(this.path);
    const content = contentOf(this.path, stats);
    if (content !== undefined && content === this.content && !this.stale) return;
    const [contentBefore, errorBefore] = [this.content, this.error?.message];
    this.load(stats, content);
    if (content === undefined && contentBefore === undefined && this.error?.message === errorBefore) return;
    // An editor can leave the file empty or missing for a moment. That must not pass for the mended file.
    if (this.awaitsFirstValid && Object.keys(this.current).length > 0) {
      this.awaitsFirstValid = false;
      this.atStart = this.current;
    }
    if (!this.onChange) return;
    this.watchFolders();
    this.onChange();
  }

  close(): void {
    clearTimeout(this.settling);
    this.onChange = undefined;
    for (const watcher of this.watchers.splice(0)) watcher.close();
  }

  /** Most projects have no file, and this runs before every call, so that case takes only two system calls. */
  private isStillAbsent(): boolean {
    if (this.content !== undefined || this.error || this.stale) return false;
    try {
      return !lstatSync(this.path, { throwIfNoEntry: false }) && misnamedFile(this.path) === undefined;
    } catch {
      return false;
    }
  }

  private load(stats: Stats | undefined, content: string | undefined): void {
    const { path } = this;
    try {
      if (isStream(stats) && !this.readOnce)
        throw new BenchError("invalid_config", `${path} is not a regular file.`, "Put the file back.");
      const config = readConfig(path);
      if (!config && this.required)
        throw new BenchError("invalid_config", `${path}, which --config names, is gone.`, "Put the file back.");
      this.current = config ?? {};
      this.error = undefined;
    } catch (error) {
      if (!(error instanceof BenchError)) throw error;
      this.error = error;
    }
    this.content = content;
    // If the file changed while it was parsed, `current` may belong to either version.
    this.stale = contentOf(path, stats) !== content;
  }

  /** Watches folders, since a watch on the file ends when an editor replaces it. Calls never rely on this. */
  private watchFolders(): void {
    for (const watcher of this.watchers.splice(0)) watcher.close();
    const changed = (): void => {
      this.settling ??= setTimeout(() => {
        this.settling = undefined;
        this.reload();
      }, SETTLE_MS).unref();
    };
    try {
      const target = this.content === undefined ? this.path : realpathSync.native(this.path);
      for (const folder of new Set([dirname(this.path), dirname(target)]))
        this.watchers.push(watch(folder, { persistent: false }, changed).on("error", () => {}));
    } catch {
      // The folder is gone, or the system has no watches left. The next call still finds any edit.
    }
  }
}
