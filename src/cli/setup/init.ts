import { join } from "node:path";
import { createInterface } from "node:readline/promises";
import { isDeepStrictEqual } from "node:util";
import { BenchError, invalidArgument } from "../../base/errors.ts";
import { EXECUTABLE } from "../../base/package-root.ts";
import { isTable, type Table } from "../../base/table.ts";
import { Bench } from "../../bench/bench.ts";
import type { BenchOptions } from "../../bench/options.ts";
import { indented, printLines } from "../output.ts";
import { CLIENTS, type Client, SERVER_NAME } from "./clients.ts";
import { ClientConfigFile, valueAt } from "./config-file.ts";
import { withPermissions } from "./permissions.ts";

export interface InitOptions extends BenchOptions {
  print?: boolean;
  force?: boolean;
  /** Whether to add the permission rules. If undefined, `init` asks when it has a terminal. */
  permissions?: boolean;
}

function clientNamed(name = ""): Client {
  const plain = (text: string): string => text.toLowerCase().replace(/[-_ ]/g, "");
  const client = CLIENTS.find((each) => [each.name, each.title].map(plain).includes(plain(name)));
  if (client) return client;
  throw invalidArgument(
    name ? `init knows no client "${name}".` : "init needs the name of a client.",
    `Run \`benchwire init CLIENT\` with one of: ${CLIENTS.map((known) => known.name).join(", ")}.`,
  );
}

/**
 * Adds Benchwire's entry to a file's text. A different entry may carry a flag such as --read-only, so only `force`
 * replaces it.
 */
function withEntry({ path, text }: ClientConfigFile, { format, servers }: Client, entry: Table, force = false): string {
  const place = [servers, SERVER_NAME];
  const existing = valueAt(format.parse(text), place);
  if (existing === undefined) return format.add(text, place, entry);
  if (!isTable(existing) || "url" in existing) throw new Error(`its ${SERVER_NAME} entry does not start a program.`);
  const differing = ["command", "args"].filter((key) => !isDeepStrictEqual(existing[key], entry[key]));
  if (differing.length > 0 && !force) {
    const launch = ({ command, args = [] }: Table): string => JSON.stringify([command, args].flat());
    throw new BenchError(
      "already_configured",
      `${path} starts Benchwire in another way.\n  It has:     ${launch(existing)}\n  Would have: ${launch(entry)}`,
      "Nothing was changed. --force replaces the command and arguments, and keeps the rest of the entry.",
    );
  }
  let edited = differing.reduce((sofar, key) => format.set(sofar, place, key, entry[key]), text);
  // The user's own variables stay. Only `force` changes the value of one that `init` records.
  for (const [name, value] of Object.entries(isTable(entry.env) ? entry.env : {})) {
    const present = valueAt(existing, ["env", name]);
    if (present === undefined || (force && present !== value))
      edited = format.set(edited, [...place, "env"], name, value);
  }
  if (!Array.isArray(entry.env_vars)) return edited;
  const passed: unknown[] = Array.isArray(existing.env_vars) ? existing.env_vars : [];
  const lacking = entry.env_vars.filter((name) => !passed.includes(name));
  return lacking.length > 0 ? format.set(edited, place, "env_vars", [...passed, ...lacking]) : edited;
}

async function confirm(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  // Ctrl-C and Ctrl-D abort the question.
  const answer = await terminal.question(`${question} [y/N] `).catch(() => "");
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}

async function offerPermissions(path: string, accepted: boolean | undefined): Promise<void> {
  if (accepted === undefined && !(process.stdin.isTTY && process.stdout.isTTY)) {
    printLines(
      "For rules that make Claude Code ask before it writes to a device, run this again with --permissions. Add --print to see them first.",
    );
    return;
  }
  const settings = new ClientConfigFile(path);
  settings.text = settings.withPathInErrors(() => withPermissions(settings.text));
  if (!settings.changed) return printLines(`${path} has the permission rules already.`);
  if (!accepted) {
    printLines("These rules let Claude Code look freely, ask before it writes to a device, and never approve for you:");
    printLines(indented(withPermissions("")));
    if (!(await confirm(`Add them to ${path}?`))) return;
  }
  settings.save();
  printLines(`Added the permission rules to ${path}.`);
}

/** `benchwire init`. `serverFlags` become the server's arguments. */
export async function init(name: string | undefined, options: InitOptions, serverFlags: string[]): Promise<void> {
  const client = clientNamed(name);
  const takesRules = client.name === "claude-code";
  if (options.permissions && !takesRules) {
    throw invalidArgument(`The permission rules are for Claude Code, not ${client.title}.`, "Leave out --permissions.");
  }
  // A mistake in a flag or in benchwire.toml would otherwise show only in the client's log.
  const { projectDir, configError } = new Bench(options, { checkOnly: true }).workspace;
  if (configError) throw configError;
  // Use absolute paths: a client started from the desktop lacks the shell's PATH, and the package is in no registry.
  const args = [EXECUTABLE, "-C", client.projectVariable ?? projectDir, ...serverFlags];
  const entry = client.entry({ command: process.execPath, args });
  const settingsPath = join(projectDir, ".claude", "settings.json");

  if (options.print) {
    process.stderr.write(`For ${client.file(projectDir)}:\n`);
    process.stdout.write(client.format.add("", [client.servers, SERVER_NAME], entry));
    if (!options.permissions) return;
    process.stderr.write(`For ${settingsPath}:\n`);
    process.stdout.write(withPermissions(""));
    return;
  }

  const file = new ClientConfigFile(client.file(projectDir));
  file.text = file.withPathInErrors(() => withEntry(file, client, entry, options.force));
  if (file.changed) file.save();
  printLines(file.changed ? `Wrote Benchwire's entry to ${file.path}.` : `${file.path} has Benchwire already.`);
  if (takesRules && options.permissions !== false) await offerPermissions(settingsPath, options.permissions);
  printLines(client.nextStep);
}
