import { cpSync } from "node:fs";
import { basename } from "node:path";
import type { RIGS } from "../../rigs/table.mjs";
import type { Reader } from "./reader.ts";

/** What a page's examples meet. */
export interface Scene {
  /** The server's flags. */
  args?: string[];
  /** Added to the environment of the server and the shell. */
  env?: Record<string, string>;
  /** Text in the page, such as "/dev/ttyUSB0", and the text that takes its place in calls, commands and files. */
  standIns?: Record<string, string>;
  /** Global patterns for what else differs between runs, such as a tick count. */
  varying?: RegExp[];
  /** What happens off the page before each call or command that starts with the key, such as an unplug. */
  before?: Record<string, (reader: Reader) => unknown>;
}

/** The set-up of a page, or of the part from one of its headings on. It runs inside the test. */
export interface Fixture {
  rigs?: (keyof typeof RIGS)[];
  setUp?(folders: { project: string; home: string }): Scene | undefined | Promise<Scene | undefined>;
}

/** Copies a folder of examples/, without what an earlier build or server left in it. */
export function copyExample(name: string, project: string): undefined {
  const filter = (path: string): boolean => !["build", "logs", "node_modules"].includes(basename(path));
  cpSync(`examples/${name}`, project, { recursive: true, filter });
}
