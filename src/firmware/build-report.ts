import type { Finding, Place, Reader, Severity } from "./diagnostics/finding.ts";
import { isInside, isOwn, ProjectPaths } from "./diagnostics/project-paths.ts";
import { readAllTools } from "./diagnostics/readers.ts";
import { type Size, sizeIn } from "./sizes.ts";

/** @limit Diagnostics in a reply. @past Counted in `diagnostics_omitted`. The log has all. */
const MAX_DIAGNOSTICS = 20;
/** Past this many different diagnostics, a repeat may be counted twice among the omitted. */
const MAX_SEEN = 10_000;
const MAX_SIZES = 12;
const MAX_ADVICE = 4;
const ENTERING = /^(?:g?make(?:\[\d+\])?|ninja): Entering directory [`'](.+)'$/;

export interface Diagnostic {
  /** The user's own file, if the tool's output leads to one. Absent when it names none, as for many linker errors. */
  file?: string;
  /** The line in `file`. */
  line?: number;
  /** The column in that line. */
  column?: number;
  /** An error fails the build. */
  severity: Severity;
  /** The tool's own words. */
  message: string;
  /** `FILE:LINE` in an SDK or a generated file, where the tool found what the user's line led to. */
  origin?: string;
  /** `FILE:LINE` in the project that uses the macro, template or function at fault. */
  used_at?: string;
}

export interface BuildSummary {
  /**
   * The errors and warnings. Errors come first, and of each kind those in the project. An incremental build warns only
   * of the files that it compiled.
   */
  diagnostics: Diagnostic[];
  /** How many more the log has. */
  diagnostics_omitted?: number;
  /** Memory use, if the toolchain prints it. In your own build, link with `-Wl,--print-memory-usage`. */
  sizes?: Size[];
}

/** In the order of the reply. Vague errors are shown only if there is no other. */
const GROUPS = ["error inside", "error", "vague", "warning inside", "warning"] as const;
type Group = (typeof GROUPS)[number];

/** Collects diagnostics, advice and sizes from a build's output, line by line. */
export class BuildReport {
  /** What the tools themselves advise. */
  readonly advice = new Set<string>();
  /** True once an error names a line of the user's that is likely to be at fault. */
  explained = false;
  private readonly paths: ProjectPaths;
  private readonly readers: Reader[] = [];
  private readonly groups = new Map<Group, { kept: Diagnostic[]; count: number }>();
  private readonly seen = new Set<string>();
  /** The file name, line and message of each warning so far. A warning that is not in here cannot be a duplicate. */
  private readonly names = new Set<string>();
  /** Warnings past a full reply, keyed as in `names`. They are only counted, because resolving their files is slow. */
  private readonly unplaced = new Map<string, [finding: Finding, compilesIn: string | undefined]>();
  private unplacedCount = 0;
  private readonly sizes = new Map<string, Size>();

  constructor(directory: string) {
    this.paths = new ProjectPaths(directory);
  }

  newReader(compilesIn?: string, installHint?: string): (line: string) => void {
    const reader = readAllTools(
      {
        report: (finding) => this.add(finding, compilesIn),
        advise: (text) => void (this.advice.size < MAX_ADVICE && this.advice.add(this.paths.shortened(text))),
      },
      installHint,
    );
    this.readers.push(reader);
    return (line) => {
      reader.read(line);
      const entered = ENTERING.exec(line)?.[1];
      if (entered) {
        // Resolve the waiting warnings' files first: their relative paths start from the previous directory.
        for (const name of this.unplaced.keys()) this.placeEarlier(name);
        this.paths.enter(entered);
      }
      const size = sizeIn(line);
      if (size?.used_bytes && (this.sizes.size < MAX_SIZES || this.sizes.has(size.region))) {
        this.sizes.set(size.region, size);
      }
    };
  }

  finish(): BuildSummary {
    for (const reader of this.readers) reader.end();
    if (this.groups.has("error inside") || this.groups.has("error")) this.groups.delete("vague");
    const groups = GROUPS.flatMap((name) => this.groups.get(name) ?? []);
    const kept = groups.flatMap((group) => group.kept);
    // Zephyr turns Kconfig's warnings into errors after it has printed them.
    const errors = new Set(kept.map((diagnostic) => JSON.stringify(diagnostic)));
    const distinct = kept.filter(
      (each) => each.severity === "error" || !errors.has(JSON.stringify({ ...each, severity: "error" })),
    );
    const diagnostics = distinct.slice(0, MAX_DIAGNOSTICS);
    const omitted = groups.reduce(
      (sum, { kept, count }) => sum + count - kept.length,
      this.unplacedCount + distinct.length - diagnostics.length,
    );
    return {
      diagnostics,
      ...(omitted > 0 && { diagnostics_omitted: omitted }),
      ...(this.sizes.size > 0 && { sizes: [...this.sizes.values()] }),
    };
  }

  private add(finding: Finding, compilesIn: string | undefined): void {
    const { file = "", line, severity, message, callers, search, vague } = finding;
    if (severity === "warning") {
      const name = [file.slice(Math.max(file.lastIndexOf("/"), file.lastIndexOf("\\")) + 1), line, message].join("\n");
      const isNew = !this.names.has(name);
      const remembers = this.names.size < MAX_SEEN;
      if (remembers) this.names.add(name);
      const replyIsFull = this.groups.get("warning inside")?.kept.length === MAX_DIAGNOSTICS;
      if (isNew && replyIsFull && !callers?.length && !search && !vague) {
        if (remembers) this.unplaced.set(name, [finding, compilesIn]);
        this.unplacedCount++;
        return;
      }
      this.placeEarlier(name);
    }
    this.addPlaced(finding, compilesIn);
  }

  private placeEarlier(name: string): void {
    const earlier = this.unplaced.get(name);
    if (!earlier) return;
    this.unplaced.delete(name);
    this.unplacedCount--;
    this.addPlaced(...earlier);
  }

  private addPlaced(finding: Finding, compilesIn: string | undefined): void {
    const { diagnostic, identity, explains } = this.place(finding, compilesIn);
    const key = JSON.stringify([identity.file, identity.line, identity.column, diagnostic.severity, finding.message]);
    if (this.seen.has(key)) return;
    const { file, severity } = diagnostic;
    const name: Group = finding.vague ? "vague" : file && isInside(file) ? `${severity} inside` : severity;
    const group = this.groups.get(name) ?? { kept: [], count: 0 };
    this.groups.set(name, group);
    const keeps = group.kept.length < MAX_DIAGNOSTICS;
    if (keeps || this.seen.size < MAX_SEEN) this.seen.add(key);
    if (keeps) group.kept.push(diagnostic);
    group.count++;
    this.explained ||= name === "error inside" && explains;
  }

  /** Moves a finding to the user's own line. `identity` is the place that tells it from a repeat. */
  private place(
    finding: Finding,
    compilesIn: string | undefined,
  ): { diagnostic: Diagnostic; identity: Partial<Place>; explains: boolean } {
    const { file, line, column, severity, search, callers = [], leads = [], vague, fromSdkEntry } = finding;
    const open = (place: Place): Place => ({ ...place, file: this.paths.openable(place.file, compilesIn) });
    const ownAmong = (places: Place[]): Place[] => (vague ? [] : places.map(open).filter((place) => isOwn(place.file)));
    const printed = file ? open({ file, ...(line && { line }), ...(column && { column }) }) : undefined;
    const ownCallers = ownAmong(callers);
    const exact = (search && this.paths.search(search)) ?? (isOwn(printed?.file) ? printed : undefined);
    const onlyLoadsSdk = !exact && fromSdkEntry && ownCallers.length <= 1;
    // A warning in an SDK is not the fault of the line that loads or includes it.
    const caller = onlyLoadsSdk && severity === "warning" ? undefined : ownCallers[0];
    const lead = severity === "error" ? ownAmong(leads)[0] : undefined;
    const place = exact ?? caller ?? lead ?? printed;
    const user = fromSdkEntry ? undefined : ownCallers.at(-1);
    const diagnostic: Diagnostic = {
      ...place,
      severity,
      message: this.paths.shortened(finding.message),
      ...(printed && !exact && place !== printed && { origin: nameOf(printed) }),
      ...(user && place && nameOf(user) !== nameOf(place) && { used_at: nameOf(user) }),
    };
    // One broken header is often included by many files.
    const identity = (place === lead ? printed : place) ?? {};
    return { diagnostic, identity, explains: isOwn(place?.file) && !onlyLoadsSdk };
  }
}

function nameOf({ file, line }: Place): string {
  return line ? `${file}:${line}` : file;
}
