import { open } from "node:fs/promises";
import { BenchError, messageOf } from "../../base/errors.ts";
import { Elf, MACHINE } from "../../symbols/elf.ts";
import { FLASH_BYTES } from "../../transport/sim/intel-hex.ts";

/** avr-gcc puts RAM, EEPROM and fuses at this address and above. */
const END_OF_PROGRAM_SPACE = 0x800000n;

/** The whole flash of an ATmega328P, as `avr-objcopy -R .eeprom` would fill it from an ELF. */
export async function readFlashFromElf(path: string): Promise<Uint8Array> {
  const file = await open(path);
  try {
    const elf = await Elf.read(file);
    if (elf.machine !== MACHINE.avr) throw new Error("it is not built for an AVR");
    const segments = (await elf.loadedSegments()).filter(({ address }) => address < END_OF_PROGRAM_SPACE);
    if (segments.length === 0) throw new Error("it holds no program");
    const flash = new Uint8Array(FLASH_BYTES).fill(0xff);
    for (const { address, offset, size } of segments) {
      if (Number(address) + size > FLASH_BYTES) throw new Error(`it does not fit ${FLASH_BYTES} bytes of flash`);
      flash.set(await elf.bytesAt(offset, size), Number(address));
    }
    return flash;
  } catch (error) {
    const hint = "Build with avr-gcc -mmcu=atmega328p. For Arm and RISC-V, try qemu://.";
    throw new BenchError("invalid_image", `${path} cannot be loaded: ${messageOf(error)}.`, hint, error);
  } finally {
    await file.close();
  }
}
