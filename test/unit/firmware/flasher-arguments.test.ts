import { expect, test } from "vitest";
import { checkPort } from "../../../src/firmware/flasher-arguments.ts";

test.each([[["esptool", "--port", "{port}"]], [["avrdude", "-P{port}"]], [["./flash.sh", "--port={port}"]]])(
  "%j may be given a port with a space, but none with a shell character",
  (command) => {
    expect(() => checkPort("/tmp/my board", command)).not.toThrow();
    expect(() => checkPort("/tmp/a;b", command)).toThrow("cannot be given");
  },
);

test.each([[undefined], [["make", "PORT={port}"]], [["sh", "-c", "flash {port}"]], [["ssh", "pi", "flash", "{port}"]]])(
  "%j would split a port at its space",
  (command) => expect(() => checkPort("/tmp/my board", command)).toThrow("cannot be given"),
);
