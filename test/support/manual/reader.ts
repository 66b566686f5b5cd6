import { appendFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { expect, onTestFinished } from "vitest";
import { EXECUTABLE, isolatedEnvironment, startServer } from "../client.ts";
import { startDesk } from "../command-line.ts";
import { startProcess, tempDir } from "../scratch.ts";
import type { Fixture, Scene } from "./fixture.ts";
import { callOf, tidied } from "./transcript.ts";

const SHOWN_HOME = "/home/me";
const END_OF_COMMAND = "<end of command>\n";

/** One bash for all of a page's commands, so that `cd`, variables and `$?` carry over. */
function startShell(project: string, env: NodeJS.ProcessEnv): (command: string) => Promise<string> {
  const bin = tempDir();
  const launcher = `#!/bin/sh\nexec "${process.execPath}" "${EXECUTABLE}" "$@"\n`;
  writeFileSync(join(bin, "benchwire"), launcher, { mode: 0o755 });
  const shell = startProcess(["bash", "--norc"], { ...env, PATH: `${bin}:${env.PATH}`, NO_COLOR: "1" });
  onTestFinished(shell.stop);
  shell.child.stdin.write(`cd "${project}"\n`);
  let commands = 0;
  return async (command) => {
    const finish = `last=$?; printf '${END_OF_COMMAND}'; (exit $last)`;
    shell.child.stdin.write(`{ ${command}\n} </dev/null 2>&1; ${finish}\n`);
    let outputs: string[];
    await shell.until((output) => {
      outputs = output.split(END_OF_COMMAND);
      return outputs.length > commands + 1;
    });
    return outputs[commands++];
  };
}

export type Reader = Awaited<ReturnType<typeof startReader>>;

/** Someone who follows a page in a new project, with an MCP client and a shell. Each starts at its first use. */
export async function startReader(fixture: Fixture) {
  const home = tempDir();
  const project = join(home, "firmware");
  mkdirSync(project);
  // Scripts in the project can import "benchwire".
  mkdirSync(join(home, "node_modules"));
  symlinkSync(resolve("."), join(home, "node_modules", "benchwire"));
  const scene: Scene = (await fixture.setUp?.({ project, home })) ?? {};
  // Compilers choose their language and quotation marks by the locale.
  const env = { LC_ALL: "C.UTF-8", ...scene.env };
  const desk = startDesk({ project, home });
  const standIns = Object.entries({
    ...scene.standIns,
    [`${SHOWN_HOME}/.local/state`]: join(home, "state"),
    [`${SHOWN_HOME}/.config`]: join(home, "config"),
    [SHOWN_HOME]: home,
  });
  let server: ReturnType<typeof startServer>;
  let shell: ReturnType<typeof startShell>;
  let newestToken: string | undefined;

  const real = (text: string): string => standIns.reduce((all, [shown, used]) => all.replaceAll(shown, used), text);
  const asShown = (text: string): string =>
    tidied(standIns.reduce((all, [shown, used]) => all.replaceAll(used, shown), text));
  async function prepared(request: string): Promise<string> {
    for (const [start, act] of Object.entries(scene.before ?? {})) if (request.startsWith(start)) await act(reader);
    expect(real(request), "Give this port a stand-in").not.toMatch(/(?<![\w-])\/dev\/(tty|cu\.|serial)/);
    return real(request);
  }

  const reader = {
    desk,
    varying: scene.varying,
    server() {
      server ??= startServer({ project, home, args: scene.args, env, ownProcess: true });
      return server;
    },

    /** Makes a call such as `read {"from": "start"}`, and returns the text that a model is shown. */
    async call(request: string): Promise<string> {
      const { tool, args } = callOf(await prepared(request));
      // A token on the page stands for that of the newest dry run.
      if ("token" in args) args.token = newestToken;
      const { content, structuredContent } = await (await reader.server()).raw(tool, args);
      newestToken = structuredContent?.token ?? newestToken;
      return asShown(content.map((part) => part.text ?? `[${part.type}]`).join("\n"));
    },

    /** Runs a shell command, and returns its standard output and standard error. */
    async type(command: string): Promise<string> {
      shell ??= startShell(project, { ...isolatedEnvironment(home), HOME: home, ...env });
      return asShown(await shell(await prepared(command)));
    },

    save(file: string, text: string, append = false): void {
      const path = join(project, file);
      mkdirSync(dirname(path), { recursive: true });
      (append ? appendFileSync : writeFileSync)(path, real(text));
    },

    /** Applies a diff of one hunk, whose first line is `--- FILE`. */
    edit(diff: string): void {
      const [head, ...lines] = diff.trimEnd().split("\n");
      const path = join(project, head.replace("--- ", ""));
      const without = (sign: string): string =>
        real(lines.flatMap((line) => (line.startsWith(sign) ? [] : [line.slice(1)])).join("\n"));
      const parts = readFileSync(path, "utf8").split(without("+"));
      expect(parts, "The diff's old text must be in the file once").toHaveLength(2);
      writeFileSync(path, parts.join(without("-")));
    },
  };
  return reader;
}
