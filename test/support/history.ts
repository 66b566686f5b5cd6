import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { tempDir } from "./scratch.ts";

const IDENTITY = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "protocol.file.allow=always"];

const FLAKY_MAKEFILE = `build/app.elf: cm-flaky.c $(wildcard *.h */*.h)
\tmkdir -p build
\tarm-none-eabi-gcc -mcpu=cortex-m3 -mthumb -Os -g -nostdlib -T cm-demo.ld $(addprefix -include ,$(filter %.h,$^)) -o $@ $<
`;

/** A new git repository, and the ways to fill it. */
export function startRepository(root = tempDir()) {
  const git = (...args: string[]): string =>
    execFileSync("git", [...IDENTITY, ...args], { cwd: root, encoding: "utf8", stdio: "pipe" }).trim();
  const write = (files: Record<string, string>): void => {
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), text);
    }
  };
  git("init", "--quiet", "--initial-branch=main");
  return {
    root,
    git,
    write,
    commit(subject: string, files: Record<string, string> = {}): string {
      write(files);
      git("add", "--all");
      git("commit", "--quiet", "--allow-empty", "--message", subject);
      return git("rev-parse", "HEAD");
    },
  };
}

/** A make project for test/rigs/cm-flaky.c. Every header in it, or one folder down, configures that firmware. */
export function writeFlakyProject(folder = tempDir(), options = ""): string {
  mkdirSync(folder, { recursive: true });
  for (const name of ["cm-flaky.c", "cm-demo.ld"]) cpSync(join("test/rigs", name), join(folder, name));
  writeFileSync(join(folder, "Makefile"), FLAKY_MAKEFILE);
  writeFileSync(join(folder, "options.h"), options);
  writeFileSync(join(folder, ".gitignore"), "build/\nlocal.h\n.home/\n");
  return folder;
}

/** Commits 0 to `count`, whose firmware has `fault` defined from `firstBad` on. */
export function flakyHistory(count: number, firstBad: number, fault: string) {
  const repository = startRepository(writeFlakyProject());
  const commits = Array.from({ length: count + 1 }, (_, number) =>
    repository.commit(`Change ${number}`, {
      "options.h": `#define BANNER "build ${number}"\n${number >= firstBad ? `#define ${fault}\n` : ""}`,
    }),
  );
  return { ...repository, commits };
}
