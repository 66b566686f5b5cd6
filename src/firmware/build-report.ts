import { existsSync, realpathSync } from "node:fs";
import { isAbsolute, relative, resolve, sep } from "node:path";
import { type Diagnostic, DiagnosticReader } from "./diagnostic-reader.ts";
import { type Size, sizeIn } from "./sizes.ts";

const MAX_DIAGNOSTICS = 20;
/** Past this many different diagnostics, a repeat may be counted twice among the omitted. */
const MAX_SEEN = 10_000;
const MAX_SIZES = 12;
const MAX_ENTERED = 32;
const ENTERING = /^(?:g?make(?:\[\d+\])?|ninja): Entering directory [`'](.+)'$/;

export interface BuildSummary {
  diagnostics: Diagnostic[];
  diagnostics_omitted?: number;
  sizes?: Size[];
}

/** Collects diagnostics and sizes from a build's output, line by line. */
export class BuildReport {
  private readonly roots: string[];
  private readonly readers: DiagnosticReader[] = [];
  private readonly kept: Record<Diagnostic["severity"], Diagnostic[]> = { error: [], warning: [] };
  private readonly seen = new Set<string>();
  private readonly sizes = new Map<string, Size>();
  private entered: string[] = [];
  private count = 0;

  constructor(directory: string) {
    // Tools print the real path of a project that is reached through a link.
    this.roots = [directory, realpathSync(directory)];
  }

  newReader(compilesIn?: string): (line: string) => void {
    const reader = new DiagnosticReader((diagnostic) => this.add(diagnostic, compilesIn));
    this.readers.push(reader);
    return (line) => {
      reader.read(line);
      this.followDirectory(line);
      const size = sizeIn(line);
      if (size?.used_bytes && (this.sizes.size < MAX_SIZES || this.sizes.has(size.region))) {
        this.sizes.set(size.region, size);
      }
    };
  }

  finish(): BuildSummary {
    for (const reader of this.readers) reader.end();
    const diagnostics = [...this.kept.error, ...this.kept.warning].slice(0, MAX_DIAGNOSTICS);
    const omitted = this.count - diagnostics.length;
    return {
      diagnostics,
      ...(omitted > 0 && { diagnostics_omitted: omitted }),
      ...(this.sizes.size > 0 && { sizes: [...this.sizes.values()] }),
    };
  }

  /** Notes each folder that make enters, and keeps it after make leaves: stderr may be read later than stdout. */
  private followDirectory(line: string): void {
    const path = ENTERING.exec(line)?.[1];
    if (!path) return;
    this.entered = [path, ...this.entered.filter((other) => other !== path)].slice(0, MAX_ENTERED);
  }

  private add(diagnostic: Diagnostic, compilesIn: string | undefined): void {
    const kept = this.kept[diagnostic.severity];
    if (!this.isNew(diagnostic, "as printed")) return;
    if (kept.length < MAX_DIAGNOSTICS) {
      if (diagnostic.file) diagnostic.file = this.openablePath(diagnostic.file, compilesIn);
      // Check for a repeat again: one header is often included by several paths.
      if (!this.isNew(diagnostic, "resolved")) return;
      kept.push(diagnostic);
    }
    this.count++;
  }

  private isNew(diagnostic: Diagnostic, form: string): boolean {
    const key = form + JSON.stringify(diagnostic);
    if (this.seen.has(key)) return false;
    if (this.seen.size < MAX_SEEN || form === "resolved") this.seen.add(key);
    return true;
  }

  private openablePath(file: string, compilesIn: string | undefined): string {
    const [project = ""] = this.roots;
    const path = [...this.entered, ".", compilesIn ?? "build"]
      .map((base) => resolve(project, base, file))
      .find((candidate) => existsSync(candidate));
    if (!path && !isAbsolute(file)) return file;
    const inside = this.roots
      .map((root) => relative(root, path ?? file))
      .find((candidate) => candidate.split(sep)[0] !== ".." && !isAbsolute(candidate));
    return inside ?? path ?? file;
  }
}
