// Plays boards that print numbered lines at a fixed rate, one on each descriptor from 3 up. Like a UART, a board does
// not wait: what its pty will not take is lost. Prints how many bytes each had to say.
import { writeSync } from "node:fs";

const TICK_MS = 10;
const LINE_BYTES = 64;
const [boards, bytesPerSecond, seconds] = process.argv.slice(2).map(Number);
const beganMs = performance.now();
let lines = 0;

const timer = setInterval(() => {
  const elapsed = Math.min(seconds, (performance.now() - beganMs) / 1000);
  let text = "";
  for (; lines < Math.floor((elapsed * bytesPerSecond) / LINE_BYTES); lines++)
    text += `${`I (${lines}) sensor: t=21.5`.padEnd(LINE_BYTES - 2, ".")}\r\n`;
  for (let fd = 3; fd < 3 + boards; fd++) {
    try {
      writeSync(fd, text);
    } catch (error) {
      if (error.code !== "EAGAIN") throw error;
    }
  }
  if (elapsed < seconds) return;
  clearInterval(timer);
  process.stdout.write(`${lines * LINE_BYTES}\n`);
}, TICK_MS);
