import type { GdbSession } from "../../board/gdb/session.ts";
import { endsInRiscvJump } from "../../symbols/backtrace.ts";
import { type Elf, MACHINE } from "../../symbols/elf.ts";
import { type DebugFrame, EXCEPTION_FRAME, Inspector, refusal } from "../inspector.ts";

/** Nothing calls these, so gdb's complaint about their callers is harmless. */
const OUTERMOST = /^(?:main|_start|Reset_Handler|vPortTaskWrapper|z_thread_entry)$/;

/** An Inspector that says where a dump ends, and which frames cannot be trusted. */
export class DumpInspector extends Inspector {
  private readonly image: Elf;
  private readonly wildPc: string | undefined;

  constructor(gdb: GdbSession, path: string, image: Elf, wildPc: string | undefined) {
    super(gdb, path);
    this.image = image;
    this.wildPc = wildPc;
  }

  override async backtrace(options?: Parameters<Inspector["backtrace"]>[0]): Promise<DebugFrame[]> {
    const frames = await super.backtrace(options);
    // An RTOS starts each task with a return address of zero.
    if (frames.length > 1 && Number(frames.at(-1)?.address) === 0 && OUTERMOST.test(frames.at(-2)?.function ?? ""))
      frames.pop();
    let doubted = false;
    for (const [index, frame] of frames.entries()) {
      const callee = frames[index - 1];
      const doubt: string | undefined = doubted || !callee ? undefined : await this.doubtAbout(frame, callee, index);
      if (doubt) this.warnings.add(doubt);
      doubted ||= Boolean(doubt);
      if (doubted) frame.guess = true;
    }
    if (frames[0] && this.wildPc) frames[0] = { address: this.wildPc };
    return frames;
  }

  override async print(expression: string): Promise<string> {
    return (await super.print(expression)).replace("Cannot access memory", "the dump does not hold the memory");
  }

  protected override shown(name: string, value: string, limit: number): string {
    return super.shown(name, value.replace(/<error[^:>]*: Cannot access memory[^>]*>/g, "<not in the dump>"), limit);
  }

  protected override async checkEnd(frames: DebugFrame[]): Promise<void> {
    const last = frames.at(-1);
    if (OUTERMOST.test(frames.findLast((frame) => Number(frame.address) !== 0)?.function ?? "")) return;
    const end = await this.gdb.console("backtrace -1").catch((error: unknown) => refusal(error).output);
    const reason = /Backtrace stopped: (.*)/.exec(end)?.[1];
    if (reason?.startsWith("Cannot access memory"))
      this.warnings.add("The dump ends here, so the outer callers are missing.");
    // With FPU state in the exception's frame, gdb needs the FPCCR register, which gcore does not save.
    else if (last?.function === EXCEPTION_FRAME)
      this.warnings.add("The dump lacks registers that gdb needs to unwind past the exception.");
    else if (!last?.function)
      this.warnings.add(
        `gdb cannot unwind past ${last?.address}, which is outside the ELF: in ROM, or on a corrupt stack.`,
      );
    else if (reason) this.warnings.add(`The backtrace may be incomplete. gdb: ${reason}.`);
  }

  /** Why `frame` may not be the caller of `callee`. */
  private async doubtAbout(frame: DebugFrame, callee: DebugFrame, index: number): Promise<string | undefined> {
    if (callee.inlined) return undefined;
    if (!callee.function && !(index === 1 && Number(callee.address) === 0))
      return `The ELF does not describe the code at ${callee.address}, so its callers are guesses.`;
    if (this.image.machine !== MACHINE.riscv || !frame.function || !frame.address) return undefined;
    if (endsInRiscvJump(await this.image.codeBefore(BigInt(frame.address), 4))) return undefined;
    return `No call leads back to ${frame.address}: the stack is corrupt, or this is not the crashed firmware's ELF.`;
  }
}
