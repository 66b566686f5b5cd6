import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { MARKER } from "../../../src/journal/batch-header.ts";
import { JournalStore } from "../../../src/journal/store.ts";
import { tempDir } from "../../support/scratch.ts";
import { pattern } from "../../unit/journal/pattern.ts";
import { mutated, randomFor } from "../mutate.ts";

const MAX_BYTES = 2 ** 30;
const at = (us) => ({ wallUs: 1e15 + us, monoUs: us });
let intact: ReturnType<typeof written> | undefined;

/** Three sessions. Each byte, time and event can be checked by its offset alone. */
function written() {
  const folder = tempDir();
  const random = randomFor(1, 1);
  let end = 0;
  for (const [session, batches] of [3, 40, 10].entries()) {
    // A lower limit than before makes each session begin a segment.
    const writer = new JournalStore(folder, 2 ** (26 - session)).openWriter("serial");
    for (let batch = 0; batch < batches; batch++) {
      if (random.below(3) === 0) writer.appendEvent("mark", { end }, at(end));
      writer.appendCall(JSON.stringify({ end }), at(end));
      writer.appendSent(pattern(end, end + 5), at(end));
      writer.appendReceived(pattern(end, end + random.size(16_000)), at(end));
      writer.flush();
      end = writer.end;
    }
    writer.close();
  }
  const files = readdirSync(folder).filter((file) => file.endsWith(".v1"));
  return { folder, end, files: new Map(files.map((file) => [file, readFileSync(join(folder, file))])) };
}

/** A damaged file gives no wrong byte, costs only itself and is reported, and writing goes on. */
export function journal(random) {
  intact ??= written();
  const { folder, end, files } = intact;
  const victim = random.pick([...files.keys()]);
  const clean = files.get(victim);
  const input = random.pick([
    () => mutated(random, [clean], [MARKER, "\0", "\xff", ...files.values()]),
    () => clean.subarray(0, random.below(clean.length)),
    () => Buffer.from(clean).fill(0, ...[random.below(clean.length), random.below(clean.length)].sort((a, b) => a - b)),
  ])();
  return {
    input,
    check() {
      for (const file of readdirSync(folder)) rmSync(join(folder, file));
      for (const [file, bytes] of files) writeFileSync(join(folder, file), file === victim ? input : bytes);
      const store = new JournalStore(folder, MAX_BYTES);
      const reader = store.openReader("serial");
      let [next, read] = [0, 0];
      for (const { offset, bytes } of reader.blocks(0, reader.end)) {
        assert.ok(offset >= next && bytes.equals(pattern(offset, offset + bytes.length)), `Wrong bytes at ${offset}.`);
        [next, read] = [offset + bytes.length, read + bytes.length];
      }
      assert.ok(end - read <= clean.length, "The damage cost more than its own file.");
      // A file that is cut between two batches looks whole, unless something follows it.
      if (read < reader.end - reader.start) assert.notDeepEqual(reader.problems, [], "The loss is not reported.");
      for (const { kind, offset, monoUs } of reader.recordsAndCalls(random.below(end), end)) {
        assert.ok(kind === "received" || offset === monoUs);
      }
      for (const { offset, detail } of reader.eventsNewestFirst()) assert.equal(detail.end, offset);
      const asked = random.below(end);
      assert.ok((reader.stampAt(asked)?.monoUs ?? 0) <= asked);
      assert.ok(reader.offsetAt(at(asked).wallUs) >= Math.min(asked, reader.end));

      const writer = store.openWriter("serial");
      assert.ok(writer.end >= next, "Offsets that can be read would be used again.");
      writer.appendReceived(Buffer.from("next"), at(end));
      writer.close();
      const [last] = store.openReader("serial").blocks(writer.end - 4, writer.end);
      assert.equal(last.bytes.toString(), "next");
    },
  };
}
