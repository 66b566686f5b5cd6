// The commands that burn fuses, write one-time memory or lock a chip, from each tool's own documentation or source.

import { avrdudeLockOut } from "./avrdude.ts";
import { commandsInLine, commandsInWords, programName } from "./shell-line.ts";

/** A command that can never be undone. */
export interface Irreversible {
  /** Its words, joined. It can hold a secret, so it identifies the command and is never shown. */
  command: string;
  /** One sentence that says what is permanent. */
  effect: string;
}

const EFUSES = "It burns eFuses, and a burnt bit can never be cleared.";
const EFUSE_PROTECTION = "It protects eFuses for good: they can never be read or written again.";
const FUSES = "It programs one-time fuses, which can never be changed back.";
const OTP = "It writes or locks one-time programmable memory, which can never be erased.";
const CLOSES =
  "It changes the chip's security state for good. A closed chip only ever boots images signed with its keys.";
const EMMC = "It changes a setting of the eMMC that can be written only once.";
const READ_OUT =
  "It turns on read-out protection. The firmware can never be read back, and the chip is then erased to unlock it or, at the highest level, locked for good.";
const OPTION_BYTES =
  "It writes option bytes, which hold the read-out protection. A wrong value locks the chip for good.";
const PROTECTED_MEMORY =
  "It writes to option bytes, one-time memory or the read-out protection, which can lock the chip for good.";

/** A pattern is matched against a command's words, in lower case and joined by spaces. */
type Rule = [pattern: RegExp, effect: string];

/** Programs on a host. Their rules see only the arguments. */
const PROGRAMS: [name: RegExp, rules: Rule[]][] = [
  [
    // A variable may stand for the program, since these subcommands are espefuse's alone.
    /^(?:(?:-m)?espefuse|\$\w+|%\w+%)$/,
    [
      [/(?:^| )(?:read|write)[-_]protect[-_]efuse(?: |$)/, EFUSE_PROTECTION],
      [/(?:^| )burn[-_](?:efuse|bit|block[-_]data|key|key[-_]digest|custom[-_]mac)(?: |$)/, EFUSES],
      [/(?:^| )(?:set[-_]flash[-_]voltage|execute[-_]scripts|check[-_]error --recovery)(?: |$)/, EFUSES],
    ],
  ],
  [
    /^idf$/,
    [
      [/(?:^| )efuse[-_](?:read|write)[-_]protect(?: |$)/, EFUSE_PROTECTION],
      [/(?:^| )efuse[-_]burn(?:[-_]key)?(?: |$)/, EFUSES],
    ],
  ],
  [
    /^(?:stm32_programmer(?:_cli)?|st-link_cli)$/,
    [
      [/(?:^| )(?:-ob|--?optionbytes) (?:displ )?\w+=/, OPTION_BYTES],
      [/(?:^| )(?:-otp (?:f?write|lock|program)|--?ssp|--?storekeyotp)(?: |$)/, OTP],
      [/(?:^| )(?:-lockrdp[12]|-setoem[12]key|--?sfi)(?: |$)/, READ_OUT],
    ],
  ],
  [
    /^st-flash$/,
    [
      [/^(?=.*\bwrite\b).*--area[= ]otp\b/, OTP],
      [/^(?=.*\bwrite\b).*--area[= ]opt/, OPTION_BYTES],
    ],
  ],
  [/^nrfjprog$/, [[/(?:^| )--rbp\b/, READ_OUT]]],
  [
    /^nrfutil$/,
    [
      [/(?:^| )protection-set(?! none\b)(?: |$)/, READ_OUT],
      [/(?:^| )x-adac-(?:lcs-change|local-domain-lcs-set)(?: |$)/, CLOSES],
    ],
  ],
  [/^jflash(?:exe|arm|_cl)?$/, [[/(?:^| )-securechip\b/, READ_OUT]]],
  [/^devpro(?:exe)?$/, [[/(?:^| )-operation (?:writeoption|lock|set)/, OPTION_BYTES]]],
  [/^stm32flash$/, [[/(?:^| )-j(?: |$)/, READ_OUT]]],
  [/^bossac$/, [[/(?:^| )(?:-s|--security)(?: |$)/, READ_OUT]]],
  [/^blhost$/, [[/(?:^| )(?:(?:efuse|flash)-program-once|fuse-program|program-aeskey) \S/, FUSES]]],
  [
    /^commander(?:-cli)?$/,
    [
      [/^(?:security|device) lock(?! .*disable\b)(?: |$)/, READ_OUT],
      [
        /^security disabledeviceerase(?: |$)/,
        "It turns off erasing for good, so a locked chip can never be opened again.",
      ],
      [/^(?:security write(?:key|config)|manufacturing write efuse)(?: |$)/, OTP],
    ],
  ],
  [/^picotool$/, [[/(?:^| )otp (?:set|load|white-label|permissions) \S/, OTP]]],
];

/** With one of these a program only explains itself, or works on a simulated chip. */
const HARMLESS_ARGUMENT = /^(?:-h|--help|-\?|--virt)$/;

/** Commands of bootloaders, debuggers and firmware shells. They count anywhere in a command, as after gdb's `monitor`. */
const CONSOLE_COMMANDS: Rule[] = (
  [
    // U-Boot, which takes the start of a command for the whole.
    [/fu(?:se?)? (?:prog|writebuff) \S/, FUSES],
    [/stm32key fuse \S|stboard (?:-y )?\w+ \w|ahab_(?:commit|sec_fuse_prog)\b/, FUSES],
    [/(?:mfgr_fuse|updt_fuse(?! -n)|pf0100_otp_prog)(?: |$)/, FUSES],
    [/(?:stm32key close|ahab_close|ahab_return_lifecycle)(?: |$)/, CLOSES],
    [/mtd otp(?:write|lock) \S/, OTP],
    [
      /mmc (?:hw\w* (?:\S+ ){0,40}complete\b|rs[\w-]* \S+ [12]\b|rp\w* k\w* \S|bkops-\w* \S|bkops \S+ manual enable)/,
      EMMC,
    ],
    // mmc-utils
    [
      /\S*mmc (?:(?:gp create|enh_area set|write_reliability set) -[yc]|hwreset (?:en|dis)|bkops_en manual|rpmb write-key)/,
      EMMC,
    ],
    // Zephyr's shell
    [/otp program \S/, OTP],
    // OpenOCD
    [/(?:stm32\w+|str9xpec|em357|rsl10|sim3x) lock(?: |$)|efm32 debuglock|at91samd set-security enable/, READ_OUT],
    [/(?:at91sam[34]|atsamv) gpnvm set 0(?: |$)|kinetis fcf_source write/, READ_OUT],
    [/stm32\w+ (?:options?_write|optcr2_write|trustzone \S+ enable)|str9xpec options_write/, OPTION_BYTES],
    [/stm32\w+ otp \S+ enable|ambiqmicro program_otp/, OTP],
    [/lpc2900 secure_(?:sector|jtag)/, "It turns off JTAG or freezes flash sectors, for good."],
  ] satisfies Rule[]
).map(([pattern, effect]) => [new RegExp(`(?:^| )(?:${pattern.source})`), effect]);

/** Words that write memory in OpenOCD, pyOCD, J-Link Commander, nrfjprog, nrfutil, st-flash and STM32CubeProgrammer. */
const WRITES_MEMORY =
  /^(?:mw[bhwd]|fill[bhwd]?|write(?:8|16|32|64|_image|_memory)?|w[124bhwd]|load(?:bin|file|mem)?|program|--memwr|-w(?:8|16|32|64)?|--write|-d|--download)$/;

/** Inclusive ranges. */
const PROTECTED_ADDRESSES: [first: number, last: number][] = [
  // STM32 one-time memory
  [0x0bfa0000, 0x0bfa01ff],
  [0x1ff0f000, 0x1ff0f40f],
  [0x1fff7000, 0x1fff73ff],
  // STM32 option bytes. The first range is one-time memory on the F2 and F4.
  [0x1fff7800, 0x1fff7a0f],
  [0x1ff80000, 0x1ff8001f],
  [0x1fffc000, 0x1fffc00f],
  [0x1ffff800, 0x1ffff80f],
  [0x40023c14, 0x40023c17],
  // The nRF51's RBPCONF, and APPROTECT of the nRF52, nRF53 and nRF91
  [0x10001004, 0x10001007],
  [0x10001208, 0x1000120b],
  [0x00ff8000, 0x00ff8003],
];
/** These values of APPROTECT leave the debug port open. */
const UNPROTECTED = /^(?:0x)?(?:(?:0{6}|f{6})?5a|50fa50fa)$/;

/** Every rule needs one of these, so most text is passed over after one search. */
const KEYWORD = new RegExp(
  [
    "fuse|fus? (?:prog|write)|burn[-_]|flash.voltage|execute.scripts|check.error|otp|mmc |ahab_|stboard",
    "stm32|st-link|st-flash|nrfjprog|nrfutil|jflash|devpro|avrdude|bossac|blhost|commander",
    "str9xpec|em357|rsl10|sim3x|efm32|at91sam|atsamv|kinetis|lpc2900",
    "bfa0|1ff[0f8]|40023c1|10001[02]0|ff800",
  ].join("|"),
  "i",
);

const isProtected = (address: number): boolean =>
  PROTECTED_ADDRESSES.some(([first, last]) => address >= first && address <= last);

/** dfu-util takes its address anywhere, as in `-s 0x1FFFC000:16`. `-D` writes, and `-d` names the device. */
function downloadsToProtectedAddress(words: string[]): boolean {
  const address = /(?:^| )(?:-s ?|--dfuse-address[= ])(0x[\da-fA-F]+)/.exec(words.join(" "))?.[1];
  return isProtected(Number(address)) && words.some((word) => /^(?:-D|--download)/.test(word));
}

function writesProtectedAddress(words: string[]): boolean {
  const verb = words.findIndex((word) => WRITES_MEMORY.test(word));
  if (verb < 0) return false;
  const operands = words.slice(verb + 1);
  const at = operands.findIndex((word) => /^(?:0x[\da-f]+|[\da-f]{8})$/.test(word));
  const address = Number.parseInt(operands[at] ?? "", 16);
  if (!isProtected(address)) return false;
  return !operands.slice(at + 1).some((word) => UNPROTECTED.test(word));
}

const matching = (rules: Rule[], text: string): string | undefined =>
  rules.find(([pattern]) => pattern.test(text))?.[1];

/** A program counts wherever it stands, since `sudo`, `python -m`, `uvx` or `docker run` may come before it. */
function effectOf(given: string[]): string | undefined {
  const names = given.map(programName);
  // An argument with spaces is a script, which is judged as commands of its own.
  const words = given.map((word) => (/\s/.test(word) ? "''" : word.toLowerCase()));
  const harmless = (from: number): boolean => words.slice(from).some((word) => HARMLESS_ARGUMENT.test(word));
  const avrdude = names.indexOf("avrdude");
  if (avrdude >= 0 && !harmless(avrdude)) return avrdudeLockOut(given.slice(avrdude + 1));
  if (names.includes("dfu-util")) return downloadsToProtectedAddress(given) ? PROTECTED_MEMORY : undefined;
  for (const [name, rules] of PROGRAMS) {
    const at = names.findIndex((each) => name.test(each));
    const effect = at < 0 || harmless(at) ? undefined : matching(rules, words.slice(at + 1).join(" "));
    if (effect) return effect;
  }
  return matching(CONSOLE_COMMANDS, words.join(" ")) ?? (writesProtectedAddress(words) ? PROTECTED_MEMORY : undefined);
}

function irreversibleAmong(commands: string[][]): Irreversible[] {
  return commands.flatMap((words) => {
    const effect = effectOf(words);
    return effect ? [{ command: words.join(" "), effect }] : [];
  });
}

/** False if no line of `text` can be irreversible. */
export function mayBeIrreversible(text: string): boolean {
  return KEYWORD.test(text);
}

/** For a line that is typed at a shell, a bootloader or a debugger. */
export function irreversibleInLine(line: string): Irreversible[] {
  return mayBeIrreversible(line) ? irreversibleAmong(commandsInLine(line)) : [];
}

/** For a program and its arguments. */
export function irreversibleInCommand(command: readonly string[]): Irreversible[] {
  return irreversibleAmong(commandsInWords([...command]));
}
