import fc from "fast-check";
import { expect, test } from "vitest";
import { Qmp } from "../../../src/board/qemu/qmp.ts";

const STREAM = [
  '{"QMP": {"version": {}, "capabilities": ["oob"]}}',
  '{"return": "R00=0\\r\\n\\u00e9", "id": 1}',
  '{"return": {}, "id": 2}',
  '{"event": "RESET", "data": {"guest": false}}',
  '{"id": 3, "error": {"class": "CommandNotFound", "desc": "no set-action"}}',
  "",
].join("\r\n");

test("answers and events reach their callers wherever the stream is cut", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.nat(STREAM.length), { maxLength: 8 }), async (cuts) => {
      const events: string[] = [];
      const qmp = new Qmp(
        async () => {},
        ({ event }) => events.push(event),
      );
      const calls = [
        qmp.monitor("x"),
        qmp.execute("system_reset", {}, "RESET"),
        qmp.execute("set-action"),
        qmp.execute("cont"),
      ];
      const ends = [...cuts.sort((a, b) => a - b), STREAM.length];
      for (const [index, end] of ends.entries()) qmp.receive(Buffer.from(STREAM.slice(ends[index - 1], end)));
      qmp.end(new Error("gone"));
      expect(await Promise.all(calls.map((call) => call.catch(({ message }) => message)))).toEqual([
        "R00=0\r\né",
        {},
        "QEMU refused a command: no set-action.",
        "gone",
      ]);
      expect(events).toEqual(["RESET"]);
    }),
  );
});
