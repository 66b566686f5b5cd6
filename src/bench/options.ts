import { resolve } from "node:path";
import type { DialectOptions } from "../dialects/dialect.ts";
import type { DialectName } from "../dialects/table.ts";

/** The flags that make a bench. */
export interface BenchOptions extends DialectOptions {
  dialect?: DialectName;
  /** Default: the current folder. */
  project?: string;
  config?: string;
  /**
   * A project's state follows a rename within its file system, but a copy or a fresh clone starts empty. Where the file
   * system keeps no birth times, the state goes by the path. `benchwire doctor` names the folder in use.
   */
  stateDir?: string;
  /** Segments that are being written are never removed, so a bound of a few KiB can be exceeded. */
  journalMaxBytes?: number;
  tools?: string[];
  /**
   * Opening a port still raises DTR and RTS. On a shared bench, such a client cannot close or change another's
   * connection, or cancel another's job.
   */
  readOnly?: boolean;
  /**
   * A glob must match the whole path or URL, such as `/dev/ttyUSB*` or `sim://*`. Relative paths start from the
   * project.
   */
  allowlist?: string[];
  /** It must be the absolute path of a folder that exists and is no link. */
  captureDir?: string;
  captureMaxFileBytes?: number;
  captureMaxTotalBytes?: number;
  captureMaxFiles?: number;
}

/** The flags that apply to one client of a shared bench. */
export type ClientOptions = Pick<
  BenchOptions,
  "tools" | "readOnly" | "dialect" | "maxProgramBufferedBytes" | "maxToolBufferedBytes"
>;

/** The flags that apply to every client, by flag name, with absolute paths. */
export type BenchSettings = Record<string, string>;

export function clientOptionsOf(options: BenchOptions): ClientOptions {
  const { tools, readOnly, dialect, maxProgramBufferedBytes, maxToolBufferedBytes } = options;
  return { tools, readOnly, dialect, maxProgramBufferedBytes, maxToolBufferedBytes };
}

export function benchSettingsOf(options: BenchOptions): BenchSettings {
  const path = (given: string | undefined): string | undefined => given && resolve(given);
  const flags = {
    "--config": path(options.config),
    "--journal-max-bytes": options.journalMaxBytes,
    "--allowlist": options.allowlist?.slice().sort().join(),
    "--profiles-path": path(options.profilesPath),
    "--capture-dir": path(options.captureDir),
    "--capture-max-file-bytes": options.captureMaxFileBytes,
    "--capture-max-total-bytes": options.captureMaxTotalBytes,
    "--capture-max-files": options.captureMaxFiles,
  };
  return Object.fromEntries(
    Object.entries(flags).flatMap(([flag, value]) => (value === undefined ? [] : [[flag, String(value)]])),
  );
}
