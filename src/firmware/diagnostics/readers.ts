import { CmakeReader } from "./cmake.ts";
import { CompilerReader } from "./compiler.ts";
import type { Findings, Reader } from "./finding.ts";
import { KconfigReader } from "./kconfig.ts";
import { LineFormatReader } from "./line-formats.ts";
import { RustReader } from "./rust.ts";
import { ScriptReader } from "./scripts.ts";

/** Reads one output stream of a build, whichever tools write to it. */
export function readAllTools(findings: Findings, installHint?: string): Reader {
  // The more exact formats come first. The linker's precedes the compiler's, which would take "ld: a.c" for a path.
  const readers = [
    new CmakeReader(findings, { installHint }),
    new KconfigReader(findings),
    new ScriptReader(findings),
    new LineFormatReader(findings),
    new CompilerReader(findings),
    new RustReader(findings),
  ];
  return {
    read(line) {
      const taker = readers.findIndex((reader) => reader.read(line));
      // The later readers did not see this line, which ends any message that they have open.
      if (taker !== -1) for (const reader of readers.slice(taker + 1)) reader.end();
      return taker !== -1;
    },
    end() {
      for (const reader of readers) reader.end();
    },
  };
}
