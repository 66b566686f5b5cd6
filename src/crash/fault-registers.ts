// Reads the registers that a Cortex-M's fault handler prints, in whatever spelling and layout.
import { type Crash, type Frame, hexAddress } from "../journal/crash.ts";
import { describeFaultStatus, EXCEPTION } from "./cortex-m.ts";

const ALIASES: Record<string, string> = {
  r15: "pc",
  return_address: "pc",
  "return address": "pc",
  "program counter": "pc",
  r14: "lr",
  "link register": "lr",
  mmar: "mmfar",
  cfaults: "cfsr",
  hfaults: "hfsr",
  bfaultaddr: "bfar",
};
const NAME = String.raw`(?<![a-z\d])(r\d\d?|[mp]?sp|lr|pc|[ix]?psr|(?:c|h|d|a|b|u|s|mm)fsr|(?:b|s|mm)far|shcsr|exc_ret(?:urn)?|${Object.keys(ALIASES).join("|")})`;
/** Without a sign or a 0x, only eight digits are taken for a value: "pc add" is no register. */
const VALUE = String.raw`(?: ?[[(]\w{2,4}[\])]|\/\w{2,10}|["')\]])?(?:\s{0,16}[=:]\s{0,16}"?(?:0x)?|\s{0,16}0x|\s{1,16}(?=[\da-f]{8}))([\da-f]{1,8})\b`;
const REGISTER = new RegExp(NAME + VALUE, "gi");
const ROW_OF_NAMES = new RegExp(String.raw`^\s*(?:${NAME}\s+){2,}${NAME}$`, "i");
const ROW_OF_VALUES = /^\s*(?:(?:0x)?[\da-f]{8}\s*)+$/i;

const FAULTS: [RegExp, number][] = [
  [/hard[ _-]?fault/i, EXCEPTION.hardFault],
  [/mem(?:ory)?[ _-]?manage|mpu fault|memfault_handler/i, EXCEPTION.memManage],
  [/bus[ _-]?fault/i, EXCEPTION.busFault],
  [/usage[ _-]?fault/i, EXCEPTION.usageFault],
  [/secure[ _-]?fault/i, EXCEPTION.secureFault],
];

export function hasRegisters(line: string): boolean {
  return line.search(REGISTER) >= 0 || ROW_OF_NAMES.test(line) || ROW_OF_VALUES.test(line);
}

/** The first value of each register, by its usual name in lower case. */
export function registersIn(dump: string): Map<string, number> {
  const pairs = dump.split("\n").flatMap((line, row, lines): (string | undefined)[][] => {
    if (!ROW_OF_NAMES.test(line)) return [...line.matchAll(REGISTER)].map((match) => match.slice(1));
    const values = lines[row + 1]?.trim().split(/\s+/) ?? [];
    return line
      .trim()
      .split(/\s+/)
      .map((name, column) => [name, values[column]]);
  });
  const registers = new Map<string, number>();
  for (const [printed = "", digits = ""] of pairs) {
    const [name, value] = [ALIASES[printed.toLowerCase()] ?? printed.toLowerCase(), Number.parseInt(digits, 16)];
    // In a handler the link register holds an EXC_RETURN code, which is no address.
    if (!registers.has(name) && value >= 0 && !(name === "lr" && value >= 0xff000000)) registers.set(name, value);
  }
  return registers;
}

export function framesOf(registers: Map<string, number>): Frame[] {
  const [pc, lr] = [registers.get("pc"), registers.get("lr")];
  return [
    ...(pc === undefined ? [] : [{ address: hexAddress(pc) }]),
    ...(lr === undefined ? [] : [{ address: hexAddress(lr), role: "link" as const }]),
  ];
}

/** The fault that a dump names, with its status in words. */
export function faultIn(dump: string): Crash {
  const registers = registersIn(dump);
  const part = (name: string, shift: number): number => (registers.get(name) ?? 0) << shift;
  const status = describeFaultStatus({
    ...Object.fromEntries(registers),
    exception: FAULTS.find(([name]) => name.test(dump))?.[1],
    cfsr: registers.get("cfsr") ?? (part("mmfsr", 0) | part("bfsr", 8) | part("ufsr", 16)) >>> 0,
  });
  return { ...status, frames: framesOf(registers) };
}
