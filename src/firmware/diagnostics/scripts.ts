import {
  extended,
  type Finding,
  type Findings,
  findingOf,
  MAX_PLACES,
  type Place,
  placeOf,
  type Reader,
  type Search,
  wholeWord,
} from "./finding.ts";

/** gen_esp32part.py prints its reason alone, and parttool.py prints it as an exception. Neither names the file. */
const PARTITION_ERROR =
  /^(?:[\w.]+Error: )?(?:(?:CSV )?Error at line (?<line>\d+): (?<message>.+)|(?<whole>(?:Partition (?:(?<name>\S+) invalid: |names must be unique|offset 0x|at 0x\w+ overlaps|table CSV .* does not exist)|Partitions tables occupies|Found multiple (?:TEE )?otadata|(?:TEE )?otadata partition must).*))/;
/** The component manager gives a field as a path of keys, and does not say which manifest has it. */
const MANIFEST_ERROR =
  /^(?:ERROR: )?(?<message>Invalid (?:field "(?<path>[^"]*)": (?:Unknown fields? "(?<unknown>[^",]+))?|manifest format).*)/;
const UNPARSED_MANIFEST = /^(?:ERROR: )?Cannot parse the manifest file/;
const PLATFORMIO_INI_ERROR = /^\w+Error: Invalid '(?<file>.+?)' \(project configuration file\): '?(?<message>.+)/;
const UNKNOWN_BOARD = /^(?:UnknownBoard: )?(?<message>No board named '.*' found.*|Unknown board ID .*)/;
const FRAME = /^ {2}File "(?<file>[^"]+)", line (?<line>\d+)/;
const EXCEPTION = /^[\w.]*(?:Error|Exception): /;
/** The hint modules of idf.py 5 print their advice without the prefix. */
const ADVICE =
  /^(?:HINT: (?<hint>.+)|(?<module>Compilation failed because .*|Missing ".*" file name found in .*)|\* (?<library>Looking for .* dependency\?.*))/;
const AFTER_ADVICE =
  /^(?:$|\S+ failed with exit code|-- |\[\d|\*|CMake |FAILED: |[A-Z]+: |ninja: |Running |Executing )/;
const MAX_ADVICE_LENGTH = 600;

/** Reads the Python scripts of ESP-IDF, Zephyr and PlatformIO: their errors, tracebacks and advice. */
export class ScriptReader implements Reader {
  private readonly findings: Findings;
  /** A traceback so far, innermost first. */
  private frames: Place[] = [];
  private advice: string | undefined;
  private awaitsManifestPath = false;

  constructor(findings: Findings) {
    this.findings = findings;
  }

  read(line: string): boolean {
    const { hint, module, library } = ADVICE.exec(line)?.groups ?? {};
    const advice = hint ?? module ?? library;
    if (advice || AFTER_ADVICE.test(line)) this.end();
    if (advice || this.advice) {
      this.advice = extended(this.advice ?? "", advice ?? line, MAX_ADVICE_LENGTH);
      return true;
    }
    const frame = FRAME.exec(line)?.groups;
    if (frame) this.frames = [placeOf(frame), ...this.frames].slice(0, MAX_PLACES);
    if (!line || line.startsWith(" ")) return false;

    const finding = this.findingIn(line);
    this.frames = [];
    this.awaitsManifestPath = UNPARSED_MANIFEST.test(line);
    if (finding) this.findings.report(finding);
    return finding !== undefined;
  }

  end(): void {
    if (this.advice) this.findings.advise(this.advice);
    this.advice = undefined;
  }

  private findingIn(line: string): Finding | undefined {
    if (this.awaitsManifestPath) return findingOf({ file: line.trim(), message: "The manifest is not valid YAML." });
    const partition = PARTITION_ERROR.exec(line)?.groups;
    if (partition) {
      const { name, whole, message = whole } = partition;
      const search: Search = { among: "partitions", orFirstFile: true, text: name ? wholeWord(name) : undefined };
      return { ...findingOf({ message }), search: { ...search, line: Number(partition.line) || undefined } };
    }
    const manifest = MANIFEST_ERROR.exec(line)?.groups;
    if (manifest) {
      const key = manifest.unknown ?? manifest.path?.split(":").findLast((part) => /^[A-Za-z]/.test(part));
      return {
        ...findingOf(manifest),
        search: { among: "manifest", text: key ? wholeWord(key) : undefined, orFirstFile: true },
      };
    }
    const other = (PLATFORMIO_INI_ERROR.exec(line) ?? UNKNOWN_BOARD.exec(line))?.groups;
    if (other) return findingOf({ ...other, line: /\[line +(\d+)\]/.exec(line)?.[1] });
    const [raisedAt, ...callers] = this.frames;
    return raisedAt && EXCEPTION.test(line) ? { ...findingOf({ message: line }), ...raisedAt, callers } : undefined;
  }
}
