// Renders the SVG on stdin as a PNG. This is a separate process, because a thread's memory is not returned when it
// ends.
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { initWasm, Resvg } from "@resvg/resvg-wasm";

const readAsset = (name: string): Buffer => readFileSync(new URL(name, import.meta.url));

await initWasm(readAsset("resvg.wasm"));
const font = { fontBuffers: [readAsset("DejaVuSans.ttf")], defaultFontFamily: "DejaVu Sans" };
process.stdout.write(new Resvg(await text(process.stdin), { font, background: "white" }).render().asPng());
