export type CrashKind =
  | "panic"
  | "fault"
  | "abort"
  | "assert"
  | "exception"
  | "heap_corruption"
  | "stack_overflow"
  | "watchdog"
  | "brownout"
  | "oops"
  | "lockup"
  | "boot_loop";

export interface Frame {
  /** Hex, with 0x. Alone, it is not code in this ELF: the chip's ROM, or a wild jump. */
  address?: string;
  /**
   * `return`: the address follows a call, so the call itself ends just before it.
   * `link`: the same, but read from the link register, which may be left over from a call that has returned.
   */
  role?: "return" | "link";
  /** The function's name. */
  function?: string;
  /** Hex distance into `function`, as Linux prints it. */
  offset?: string;
  /** The Linux module that holds `function`. */
  module?: string;
  /** The source file. */
  file?: string;
  /** The line. For a caller, that of the call. */
  line?: number;
  /** The compiler put this function's code inside the next frame's. */
  inlined?: true;
  /** How many calls in a row this frame stands for. */
  repeats?: number;
}

/** What a dump says, before any ELF is consulted. Plain JSON, of bounded size. */
export interface Crash {
  /** The class of crash. */
  kind: CrashKind;
  /** The firmware's own words, or the fault status decoded. */
  reason: string;
  /**
   * The firmware went on, so this ends no wait. That holds for ESP-IDF's default task watchdog report, a Linux soft
   * lockup, an oops first seen in `dmesg`, and an exception that ends `boot.py`, a thread or an asyncio task.
   */
  survived?: true;
  /** Innermost first. */
  frames: Frame[];
  /** A debugger made `frames`, so they need no ELF. */
  unwound?: true;
  /** Where the dump has no backtrace: words on the stack that may be return addresses, innermost first. */
  stack_words?: string[];
  /** The board could not follow its own stack to the end. */
  backtrace_corrupted?: true;
  /** The first digits of the running ELF's SHA-256. */
  elf_sha256?: string;
  /** The task or thread that crashed. */
  task?: string;
  /** The core that crashed. */
  core?: number;
  /**
   * The address whose access faulted, in hex. A Cortex-M gives it only for some faults, and an M0, M0+ or M23 never.
   */
  fault_address?: string;
  /** What is missing, or cannot be trusted. */
  warning?: string;
}

/** @limit Frames read from a crash dump. @past Left out. */
export const MAX_FRAMES = 32;
/** @limit Stack words of a crash dump kept for guesses. @past Left out. */
export const MAX_STACK_WORDS = 64;

export const hexAddress = (address: number | bigint): string => `0x${address.toString(16).padStart(8, "0")}`;
