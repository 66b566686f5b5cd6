import { createRequire } from "node:module";
import type Koffi from "koffi";

type Call = (...args: (number | string | Uint8Array | Int32Array | null)[]) => number;

/** A Windows function that Node lacks, bound on first use. Declare a handle as `intptr_t`. */
export function kernel32Function(prototype: string): Call {
  let bound: Call | undefined;
  return (...args) => {
    if (!bound) {
      const koffi: typeof Koffi = createRequire(import.meta.url)("koffi");
      bound = koffi.load("kernel32.dll").func(prototype) as Call;
    }
    return bound(...args);
  };
}

export const closeHandle = kernel32Function("int __stdcall CloseHandle(intptr_t handle)");
