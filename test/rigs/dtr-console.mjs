// A board like a Pico or a Leonardo: it greets when DTR comes on, and answers each line, but only while DTR is on.
import { serveBoard } from "./board.mjs";

let connected = false;
const print = (text) => connected && process.stdout.write(text);

serveBoard({
  // An earlier change of the lines comes on another pipe, and may be read just after the data.
  data: (bytes) => setImmediate(print, String(bytes).replace(/[\r\n]+/g, " ok\r\n")),
  lines({ dtr }) {
    const rose = dtr && !connected;
    connected = dtr;
    if (rose) print("ready\r\n");
  },
});
