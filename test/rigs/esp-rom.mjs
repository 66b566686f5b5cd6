// A stand-in for an ESP32-C3's serial loader and auto-reset circuit, as a board for ptyport.py. It runs no firmware:
// once an image is flashed, each boot prints the --log file.
// Usage: [EN_RISE_MS=20] [DIRECT_WIRING=1] node esp-rom.mjs [--download] [--log FILE]
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { inflateSync } from "node:zlib";
import { serveBoard } from "./board.mjs";

const { values: options } = parseArgs({ options: { download: { type: "boolean" }, log: { type: "string" } } });
/** How long the capacitor on EN takes to let the chip start, which is when it samples the boot pin. */
const EN_RISE_MS = Number(process.env.EN_RISE_MS ?? 20);
const SLIP = { end: 0xc0, escape: 0xdb, escapedEnd: 0xdc, escapedEscape: 0xdd };
const OP = {
  flashBegin: 0x02,
  flashData: 0x03,
  flashEnd: 0x04,
  memBegin: 0x05,
  memEnd: 0x06,
  memData: 0x07,
  sync: 0x08,
  writeRegister: 0x09,
  readRegister: 0x0a,
  spiSetParams: 0x0b,
  spiAttach: 0x0d,
  changeBaud: 0x0f,
  deflatedBegin: 0x10,
  deflatedData: 0x11,
  deflatedEnd: 0x12,
  flashMd5: 0x13,
  securityInfo: 0x14,
  eraseFlash: 0xd0,
  eraseRegion: 0xd1,
};
const ERROR = { invalidMessage: 5, failed: 6, badChecksum: 7 };
const SPI = { command: 0x60002000, user2: 0x60002020, w0: 0x60002058, readId: 0x9f, idOf4MbFlash: 0x164020 };
const CHIP_ID = 5;
const SECTOR_BYTES = 4096;
const APP_OFFSET = 0x10000;
const IMAGE_MAGIC = 0xe9;

const flash = Buffer.alloc(4 << 20, 0xff);
const registers = new Map([
  // The ROM word by which esptool 4 knows an ESP32-C3.
  [0x40001000, 0x1b31506f],
  // The eFuses with the MAC address 02:00:00:00:00:01.
  [0x60008844, 0x00000001],
  [0x60008848, 0x0200],
]);
const frame = [];
let mode; // "reset", "starting", "app", "rom" or "stub"
let escaped = false;
let transfer;
let lines;
let rising;

const print = (data) => process.stdout.write(data);

function boot(download) {
  mode = download ? "rom" : "app";
  frame.length = 0;
  const strapping = download ? "0x4 (DOWNLOAD(USB/UART0/1))" : "0xc (SPI_FAST_FLASH_BOOT)";
  print(`ESP-ROM:esp32c3-stand-in\r\nrst:0x1 (POWERON),boot:${strapping}\r\n`);
  if (download) print("waiting for download\r\n");
  else if (flash[APP_OFFSET] !== IMAGE_MAGIC) print("invalid header: 0xffffffff\r\n");
  else if (options.log) print(readFileSync(options.log));
  else print("I (30) boot: Loaded app from partition at offset 0x10000\r\n");
}

function sendFrame(bytes) {
  const escapes = { [SLIP.end]: [SLIP.escape, SLIP.escapedEnd], [SLIP.escape]: [SLIP.escape, SLIP.escapedEscape] };
  print(Buffer.from([SLIP.end, ...[...bytes].flatMap((byte) => escapes[byte] ?? byte), SLIP.end]));
}

function reply(op, { value = 0, data = [], error = 0 } = {}) {
  const body = [...data, error ? 1 : 0, error, ...(mode === "stub" ? [] : [0, 0])];
  const head = Buffer.from([1, op, body.length, 0, 0, 0, 0, 0]);
  head.writeUInt32LE(value, 4);
  sendFrame([...head, ...body]);
}

function erase(offset, size) {
  const end = Math.min(flash.length, Math.ceil((offset + size) / SECTOR_BYTES) * SECTOR_BYTES);
  flash.fill(0xff, offset - (offset % SECTOR_BYTES), end);
}

function writeRegister(address, value) {
  if (address !== SPI.command) registers.set(address, value);
  else registers.set(SPI.w0, (registers.get(SPI.user2) & 0xff) === SPI.readId ? SPI.idOf4MbFlash : 0);
}

function beginTransfer(size, blockCount, offset) {
  if (offset + size > flash.length) return { error: ERROR.failed };
  transfer = { offset, blockCount, blocks: [] };
  erase(offset, size);
  return {};
}

function receiveBlock(index, data, checksum, deflated) {
  if (!transfer || data.reduce((sum, byte) => sum ^ byte, 0xef) !== checksum) return { error: ERROR.badChecksum };
  transfer.blocks[index] = data;
  if (index === transfer.blockCount - 1) {
    const whole = Buffer.concat(transfer.blocks);
    (deflated ? inflateSync(whole) : whole).copy(flash, transfer.offset);
  }
  return {};
}

function md5Of(offset, size) {
  const hash = createHash("md5").update(flash.subarray(offset, offset + size));
  return mode === "stub" ? hash.digest() : Buffer.from(hash.digest("hex"));
}

function carryOut(packet) {
  const op = packet[1];
  const body = packet.subarray(8);
  const word = (index) => body.readUInt32LE(index * 4);
  switch (op) {
    case OP.sync:
      for (let count = 0; count < 8; count++) reply(op, { value: mode === "stub" ? 0 : 0x20120707 });
      return;
    case OP.readRegister:
      return reply(op, { value: registers.get(word(0)) });
    case OP.writeRegister:
      writeRegister(word(0), word(1));
      return reply(op);
    case OP.securityInfo:
      return reply(op, { data: Buffer.alloc(20).fill(CHIP_ID, 12, 13) });
    case OP.flashBegin:
    case OP.deflatedBegin:
      return reply(op, beginTransfer(word(0), word(1), word(3)));
    case OP.flashData:
    case OP.deflatedData:
      return reply(op, receiveBlock(word(1), body.subarray(16), packet[4], op === OP.deflatedData));
    case OP.flashMd5:
      return reply(op, { data: md5Of(word(0), word(1)) });
    case OP.memEnd:
      // As if the uploaded flasher stub had started.
      reply(op);
      mode = "stub";
      return sendFrame(Buffer.from("OHAI"));
    case OP.eraseFlash:
      erase(0, flash.length);
      return reply(op);
    case OP.eraseRegion:
      erase(word(0), word(1));
      return reply(op);
    default:
      // The other known commands have nothing to change here.
      return reply(op, Object.values(OP).includes(op) ? {} : { error: ERROR.invalidMessage });
  }
}

function receive(bytes) {
  if (mode !== "rom" && mode !== "stub") return;
  for (const byte of bytes) {
    if (byte === SLIP.end) {
      const packet = Buffer.from(frame.splice(0));
      if (packet.length >= 8 && packet[0] === 0 && packet.readUInt16LE(2) === packet.length - 8) carryOut(packet);
    } else if (escaped) frame.push(byte === SLIP.escapedEnd ? SLIP.end : SLIP.escape);
    else if (byte !== SLIP.escape) frame.push(byte);
    escaped = byte === SLIP.escape;
  }
}

/**
 * In the usual two-transistor circuit, RTS alone holds EN low and DTR alone holds the boot pin low. Wired directly, as
 * on an ESP32-CAM-MB, each does so whatever the other does.
 */
function followLines(state) {
  lines = state;
  if (lines.rts && (process.env.DIRECT_WIRING || !lines.dtr)) {
    clearTimeout(rising);
    mode = "reset";
  } else if (mode === "reset") {
    mode = "starting";
    rising = setTimeout(() => boot(lines.dtr && !lines.rts), EN_RISE_MS);
  }
}

boot(options.download);
serveBoard({ data: receive, lines: followLines });
