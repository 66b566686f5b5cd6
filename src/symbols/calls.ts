import { type Elf, MACHINE } from "./elf.ts";

function endsInRiscvCall(code: Buffer): boolean {
  if (code.length < 4) return false;
  // jal or jalr with rd = ra; then the compressed c.jal, and c.jalr with a register.
  const opcodeAndRd = code.readUInt16LE(0) & 0xfff;
  if (opcodeAndRd === 0x0ef || opcodeAndRd === 0x0e7) return true;
  const compressed = code.readUInt16LE(2);
  return (compressed & 0xe003) === 0x2001 || ((compressed & 0xf07f) === 0x9002 && compressed !== 0x9002);
}

/** call0 or callx0: the ESP8266 has no register windows. */
function endsInXtensaCall(code: Buffer): boolean {
  if (code.length < 3) return false;
  const instruction = code.readUIntLE(code.length - 3, 3);
  return (instruction & 0x3f) === 0x05 || (instruction & 0xfff0ff) === 0x0000c0;
}

/** Tells a return address from the pointers to functions and constants that also lie on a stack. */
export async function followsCall(elf: Elf, address: bigint): Promise<boolean> {
  const code = await elf.codeBefore(address, 4);
  if (elf.machine === MACHINE.riscv) return endsInRiscvCall(code);
  return elf.machine === MACHINE.xtensa && endsInXtensaCall(code);
}
