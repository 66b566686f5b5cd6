import assert from "node:assert/strict";
import { miString, parseMiLine } from "../../../src/board/gdb/mi.ts";
import { mutated } from "../mutate.ts";

const SAMPLES = [
  '7^done,stack=[frame={level="0",addr="0x080001ca",func="scale",line="22"},frame={level="1",args=[]}]\n(gdb) \n',
  '*stopped,reason="watchpoint-trigger",wpt={number="2",exp="a[1]"},value={old="80",new="0 \'\\\\000\'"}\n',
  '~"caf\\303\\251 \\"x\\"\\n"\n&"warning\\n"\n@"OK\\r\\n"\n+download,{section=".text"}\n=thread-group-exited,id="i1"\n',
];
const TOKENS = [...'\n"\\{}[],=^*~&@+07', '\\"', "\\3", "a=", 'a="', "a={", "[[[[", "__proto__=", "^done,"];

export function gdbMi(random) {
  const input = mutated(random, SAMPLES, TOKENS);
  return {
    input,
    check() {
      for (const line of input.toString("latin1").split("\n")) {
        const record = parseMiLine(line);
        if ("values" in record) assert.equal(Object.getPrototypeOf(record.values), null, "A name changed a prototype.");
        else if (record.type === "other") assert.equal(record.text, Buffer.from(line, "latin1").toString());
      }
      const text = input.toString();
      const quoted = miString(text);
      assert.match(quoted, /^"[ !#-~]*"$/, "Quoted text could end its string or its line.");
      assert.deepEqual(parseMiLine(`~${quoted}`), { type: "console", text });
    },
  };
}
