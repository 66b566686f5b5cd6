import { isTuple, type MiTuple, type MiValue, miString } from "../board/gdb/mi.ts";
import { GdbError, type GdbSession } from "../board/gdb/session.ts";
import type { ResolvedFrame } from "../symbols/backtrace.ts";
import { readSourceLines } from "../symbols/source-lines.ts";

/** A stack frame as gdb sees it. Only the innermost have variables. @shared Debug frame */
export interface DebugFrame extends ResolvedFrame {
  /** The function's arguments, by name. */
  args?: Record<string, string>;
  /** Its local variables, by name. */
  locals?: Record<string, string>;
  /** The text of the frame's line. */
  source?: string;
}

/** What gdb calls the frame that the processor stacked for an exception. */
export const EXCEPTION_FRAME = "<signal handler called>";

/** What a Cortex-M has in its link register after a reset. gdb takes it for a caller. */
const RESET_LINK = /^0xfffffff[ef]$/;

const UNWOUND_FRAMES = 64;
/** @limit Frames that gdb's backtrace shows. @past Left out. */
const SHOWN_FRAMES = 16;
/** @limit Frames with variables. @past Left out. */
const DETAILED_FRAMES = 3;
const VARIABLES_IN_FRAME = 12;
const VARIABLE_CHARACTERS = 120;
/** @limit A printed value. @past Cut. */
const VALUE_CHARACTERS = 1000;

/** gdb reads a whole value before it prints any of it, and a probe reads slowly. */
export const INSPECTOR_SETTINGS = [
  "may-call-functions off",
  "max-value-size 16384",
  "print elements 200",
  "print null-stop on",
  "print entry-values no",
  "filename-display absolute",
];

export const tuples = (list: MiValue | undefined): MiTuple[] => (Array.isArray(list) ? list.filter(isTuple) : []);
export const textOf = (value: MiValue | undefined): string | undefined =>
  typeof value === "string" ? value : undefined;

export function shorten(text: string, limit: number): string {
  return text.length <= limit ? text : `${text.slice(0, limit)}… (${text.length - limit} more characters)`;
}

/** gdb's own refusal as a value. Anything else, such as a dead gdb, is still thrown. */
export function refusal(error: unknown): GdbError {
  if (error instanceof GdbError) return error;
  throw error;
}

function frameOf({ addr, func, file, fullname, line }: MiTuple): DebugFrame {
  return {
    ...(func !== "??" && { function: textOf(func) }),
    ...(line && { file: textOf(fullname ?? file), line: Number(line) }),
    address: textOf(addr),
  };
}

/** Reads a stopped program through gdb, whether a halted core or a dump. Every result is bounded. */
export class Inspector {
  readonly gdb: GdbSession;
  /** What cannot be trusted in the results so far, or was left out of them. */
  readonly warnings = new Set<string>();
  private readonly elf: string | undefined;

  constructor(gdb: GdbSession, elf: string | undefined) {
    this.gdb = gdb;
    this.elf = elf;
  }

  /** Innermost first, from gdb's frame `from` on. The first `detailed` frames have their variables, and the first is selected. */
  async backtrace({ from = 0, thread = "", detailed = DETAILED_FRAMES } = {}): Promise<DebugFrame[]> {
    const inThread = thread && `--thread ${Number(thread)} `;
    const listed = await this.gdb.command(`-stack-list-frames ${inThread}${from} ${from + UNWOUND_FRAMES}`);
    const stack = tuples(listed.values.stack);
    const frames: DebugFrame[] = [];
    for (const [index, entry] of stack.slice(0, UNWOUND_FRAMES).entries()) {
      const frame = frameOf(entry);
      const last = frames.at(-1);
      if (last && RESET_LINK.test(frame.address ?? "")) return this.withSource(frames, from, detailed);
      if (last && last.address === frame.address && last.function === frame.function) {
        last.repeats = (last.repeats ?? 1) + 1;
        continue;
      }
      // gdb gives an inlined call the address of the function that it lies in.
      if (last && last.address === frame.address) last.inlined = true;
      if (frames.length === SHOWN_FRAMES) {
        this.warnings.add(`Only the innermost ${index} frames are shown.`);
        break;
      }
      if (frames.length < detailed && frame.line) Object.assign(frame, await this.variables(from + index));
      frames.push(frame);
      if (await this.leadsToLostStack(frame)) {
        this.warnings.add("The interrupted code runs on the process stack, which this gdb server does not give.");
        break;
      }
    }
    if (stack.length > UNWOUND_FRAMES)
      this.warnings.add(`The stack is more than ${UNWOUND_FRAMES} calls deep, and the rest was not read.`);
    else if (!thread) await this.checkEnd(frames);
    return this.withSource(frames, from, detailed);
  }

  private async withSource(frames: DebugFrame[], from: number, detailed: number): Promise<DebugFrame[]> {
    if (frames[0] && detailed > 0) {
      frames[0].source = await this.sourceLine(frames[0]);
      await this.selectFrame(from);
    }
    return frames;
  }

  /** Makes gdb's frame `level` the one whose variables expressions mean. */
  async selectFrame(level: number): Promise<void> {
    await this.gdb.command(`-stack-select-frame ${level}`);
  }

  /** The value as gdb prints it. Throws a `GdbError` if it has none. */
  async evaluate(expression: string): Promise<string> {
    return String((await this.gdb.command(`-data-evaluate-expression ${miString(expression)}`)).values.value);
  }

  /** Undefined if gdb cannot give it, as for a register that this core or server lacks. */
  async number(expression: string): Promise<number | undefined> {
    const value = await this.evaluate(`(unsigned long) (${expression})`).catch(refusal);
    return value instanceof GdbError ? undefined : Number(value);
  }

  /** Undefined unless all of it can be read. */
  async readBytes(address: number | bigint, count: number): Promise<Buffer | undefined> {
    const reply = await this.gdb.command(`-data-read-memory-bytes ${address} ${count}`).catch(refusal);
    const contents = reply instanceof GdbError ? "" : (textOf(tuples(reply.values.memory)[0]?.contents) ?? "");
    return contents.length === count * 2 ? Buffer.from(contents, "hex") : undefined;
  }

  /** A caller's expression as text for a reply. One that fails gives its error. */
  async print(expression: string): Promise<string> {
    const value = await this.evaluate(expression).catch(refusal);
    if (!(value instanceof GdbError)) return this.shown(expression, value, VALUE_CHARACTERS);
    const bytes = /requires (\d+) bytes, which is more than max-value-size/.exec(value.message)?.[1];
    if (!bytes) return `error: ${shorten(value.message, VARIABLE_CHARACTERS * 2)}`;
    const start = await this.evaluate(`(${expression})[0]@32`).catch(refusal);
    if (start instanceof GdbError) return `error: It has ${bytes} bytes, too many to read. Print a part of it.`;
    return `${shorten(start, VALUE_CHARACTERS)} (the first 32 elements, of ${bytes} bytes; NAME[FROM]@COUNT gives others)`;
  }

  protected shown(name: string, value: string, limit: number): string {
    if (value.includes("<optimized out>"))
      this.warnings.add("The compiler kept no value for what is <optimized out>. A build with -O0 keeps all.");
    if (limit === VALUE_CHARACTERS && /\.\.\.(?:}|$)/.test(value))
      this.warnings.add(`Only the start of ${name} is shown. NAME[FROM]@COUNT gives other elements.`);
    return shorten(value, limit);
  }

  private async variables(level: number): Promise<Pick<DebugFrame, "args" | "locals">> {
    await this.selectFrame(level);
    const reply = await this.gdb.command("-stack-list-variables --all-values").catch(refusal);
    const all = reply instanceof GdbError ? [] : tuples(reply.values.variables);
    if (all.length > VARIABLES_IN_FRAME)
      this.warnings.add(`Only ${VARIABLES_IN_FRAME} variables of a frame are shown. \`print\` gives the others.`);
    const pick = (args: boolean): Record<string, string> | undefined => {
      const picked = all.slice(0, VARIABLES_IN_FRAME).filter(({ arg }) => Boolean(arg) === args);
      // gdb lists a variable before the one that it shadows.
      const entries = picked
        .filter(({ name }, index) => picked.findIndex((each) => each.name === name) === index)
        .map(({ name, value }) => [name, this.shown(String(name), String(value), VARIABLE_CHARACTERS)]);
      return entries.length > 0 ? Object.fromEntries(entries) : undefined;
    };
    return { args: pick(true), locals: pick(false) };
  }

  /** Bit 2 of EXC_RETURN selects the process stack. QEMU's stub has no `psp`, and gdb may then unwind the wrong stack. */
  private async leadsToLostStack({ function: name, address }: DebugFrame): Promise<boolean> {
    return name === EXCEPTION_FRAME && (Number(address) & 4) !== 0 && (await this.evaluate("$psp")) === "void";
  }

  /** gdb/MI does not say why unwinding ended, but gdb's own `backtrace` does. */
  protected async checkEnd(frames: DebugFrame[]): Promise<void> {
    if (frames.at(-1)?.function === "main") return;
    if (frames.length > 1 && Number(frames.at(-1)?.address) === 0)
      return void this.warnings.add("The stack ends at address 0, as at an entry point or where zeros overwrote it.");
    const end = await this.gdb.console("backtrace -1").catch((error: unknown) => refusal(error).output);
    const reason = /Backtrace stopped: (.*)/.exec(end)?.[1];
    if (reason) this.warnings.add(`The backtrace may be incomplete. gdb: ${reason}.`);
    else if (this.elf && frames.some((frame) => !frame.function))
      this.warnings.add("A frame lies in no function of the ELF, so the stack may be corrupt from there on.");
  }

  private async sourceLine({ file, line }: DebugFrame): Promise<string | undefined> {
    if (!file || !line || !this.elf) return undefined;
    const { lines, warning } = await readSourceLines(file, this.elf);
    if (warning) this.warnings.add(warning);
    const text = lines?.[line - 1];
    return text && shorten(text.trim(), VARIABLE_CHARACTERS * 2);
  }
}
