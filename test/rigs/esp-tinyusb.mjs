// A stand-in for an Arduino sketch on an ESP32-S2 or S3 with TinyUSB, as a board for ptyport.py. It follows the Arduino
// core's USBCDC.cpp: output is dropped while DTR is off, `Serial` is true from when both lines are on, and no line
// restarts the sketch. It greets whenever `Serial` becomes true, and answers each input.
import { serveBoard } from "./board.mjs";

/** DTR and RTS in the order that starts the ROM loader. */
const TO_LOADER = ["01", "11", "10", "00"];
let levels = "00";
let step = 0;
let connected = false;

function print(text) {
  if (levels[0] === "1") process.stdout.write(`${text}\r\n`);
}

function followLines({ dtr, rts }) {
  const before = levels;
  levels = `${Number(dtr)}${Number(rts)}`;
  if (levels === before) return;
  step = levels === TO_LOADER[step] ? step + 1 : 0;
  if (step === TO_LOADER.length) process.exit();
  const wasConnected = connected;
  connected = dtr && (connected || (rts && step === 0));
  if (connected && !wasConnected) print("hello");
}

serveBoard({ data: () => print("answer"), lines: followLines });
