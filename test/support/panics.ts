import { execFileSync, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { crc32 } from "node:zlib";
import { tempDir } from "./scratch.ts";

const SOURCE = fileURLToPath(new URL("../rigs/rv-panic.c", import.meta.url));
const COMPILE =
  "-march=rv32imc_zicsr -mabi=ilp32 -Os -g -ffreestanding -nostdlib -Wl,-Ttext=0x42000020,-Tdata=0x3fc80000";
export const RV_QEMU = "-M none -cpu rv32 -m 1100M -nic none -display none -monitor none -semihosting".split(" ");

export interface RealPanic {
  elf: string;
  hash: string;
  /** The registers and stack, without the lines that end a panic. */
  text: string;
}

/** Builds test/rigs/rv-panic.c, and lets it fault in QEMU. */
export function realPanic(...flags: string[]): RealPanic {
  const elf = join(tempDir(), "app.elf");
  execFileSync("riscv64-unknown-elf-gcc", [...COMPILE.split(" "), ...flags, SOURCE, "-o", elf], { stdio: "pipe" });
  const load = ["-device", `loader,file=${elf},cpu-num=0`];
  const { stderr: text } = spawnSync("qemu-system-riscv32", [...RV_QEMU, ...load], {
    encoding: "latin1",
    timeout: 60_000,
  });
  return { elf, text, hash: createHash("sha256").update(readFileSync(elf)).digest("hex").slice(0, 9) };
}

const words = (...values: number[]): Buffer => Buffer.from(Uint32Array.from(values).buffer);

/** An ELF core file as an ESP32-C3 stores it, in the format of this version. */
export function espImage(core: Buffer, version = 0x102): Buffer {
  const header = Buffer.alloc(version === 0x104 ? 12 : version < 0x102 ? 20 : 24);
  const withCrc = version === 0x100 || version === 0x102;
  words(header.length + core.length + (withCrc ? 4 : 32), 0x50000 | version).copy(header);
  const body = Buffer.concat([header, core]);
  return Buffer.concat([body, withCrc ? words(crc32(body)) : createHash("sha256").update(body).digest()]);
}

/** The image as ESP-IDF prints it. Each write is encoded apart, so short lines with padding come anywhere. */
export function printedCore(image: Buffer): string {
  let text = "================= CORE DUMP START =================\r\n";
  for (let at = 0, line = 0; at < image.length; line++) {
    const length = line % 5 === 1 ? 4 : 48;
    text += `${image.toString("base64", at, at + length)}\r\n`;
    at += length;
  }
  return `${text}================= CORE DUMP END =================\r\n`;
}

/** Adds program headers to a 32-bit core file: ESP-IDF's notes, and more memory. */
export function withEspParts(core: Buffer, hash: string, reason: string, memory: [address: number, Buffer][]): Buffer {
  const padded = (bytes: Buffer): Buffer => Buffer.concat([bytes], Math.ceil(bytes.length / 4) * 4);
  const note = (owner: string, type: number, data: Buffer): Buffer =>
    Buffer.concat([words(owner.length + 1, data.length, type), padded(Buffer.from(`${owner}\0`)), padded(data)]);
  const notes = Buffer.concat([
    note("ESP_CORE_DUMP_INFO", 8266, Buffer.concat([words(0x50102), Buffer.from(hash)], 72)),
    note("ESP_PANIC_DETAILS", 679, Buffer.from(reason)),
  ]);
  const parts: [number, Buffer][] = [[0, notes], ...memory];
  const table = [core.subarray(52, 52 + 32 * core.readUInt16LE(44))];
  let offset = core.length;
  for (const [address, { length }] of parts) {
    table.push(words(address ? 1 : 4, offset, address, address, length, length, 6, 0));
    offset += length;
  }
  const whole = Buffer.concat([core, ...parts.map(([, bytes]) => bytes), ...table]);
  whole.writeUInt32LE(offset, 28);
  whole.writeUInt16LE(core.readUInt16LE(44) + parts.length, 44);
  return whole;
}
