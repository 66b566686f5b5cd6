import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, relative, resolve, sep } from "node:path";
import { codeOf } from "../base/errors.ts";
import { withFileLock } from "../base/file-lock.ts";
import { replaceFile } from "../base/replace-file.ts";
import { type BoardIdentity, sameBoard } from "../devices/identity.ts";

const FORMAT_VERSION = 1;

export interface FirmwareChoice {
  /** The project that was last flashed to it. */
  project: string;
  /** The target of that flash. */
  target?: string;
}

interface Entry {
  name: string;
  board: BoardIdentity;
  firmware?: FirmwareChoice;
  /** Where the server's project was when this was stored. 0.1.0 did not say. */
  project_dir?: string;
}

/** The name and firmware that each recognisable board last had in this project, so that both stay its own. */
export class BoardNames {
  private readonly path: string;
  private readonly projectDir: string;
  private readonly firstProjectDir: string;

  constructor(path: string, projectDir: string, firstProjectDir: string) {
    this.path = path;
    this.projectDir = projectDir;
    this.firstProjectDir = firstProjectDir;
  }

  recall(board: BoardIdentity): Entry | undefined {
    const entry = this.read()?.find((each) => sameBoard(each.board, board));
    if (!entry?.firmware) return entry;
    // A firmware folder inside the project has moved with it. One outside may have stayed.
    const { project } = entry.firmware;
    const path = relative(entry.project_dir ?? this.firstProjectDir, project);
    const stayed = path.split(sep)[0] === ".." && existsSync(project);
    return { ...entry, firmware: { ...entry.firmware, project: stayed ? project : resolve(this.projectDir, path) } };
  }

  taken(): Set<string> {
    return new Set(this.read()?.map(({ name }) => name));
  }

  /** This is a convenience: failing to store it stops neither an open nor a flash. */
  async remember({ name, board, firmware }: Entry): Promise<void> {
    try {
      mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
      await withFileLock(`${this.path}.lock`, () => {
        const others = this.read()?.filter((entry) => entry.name !== name && !sameBoard(entry.board, board));
        if (!others) return;
        const text = JSON.stringify(
          { version: FORMAT_VERSION, boards: [...others, { name, board, firmware, project_dir: this.projectDir }] },
          null,
          2,
        );
        replaceFile(this.path, text, 0o600);
      });
    } catch {
      // The journal reports a disk that cannot be written.
    }
  }

  /** Undefined for a file that is damaged or newer, which is left as it is. */
  private read(): Entry[] | undefined {
    try {
      const { version, boards } = JSON.parse(readFileSync(this.path, "utf8"));
      return version === FORMAT_VERSION && Array.isArray(boards) ? boards : undefined;
    } catch (error) {
      return codeOf(error) === "ENOENT" ? [] : undefined;
    }
  }
}
