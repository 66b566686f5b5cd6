// Preloaded into a server that has --expose-gc. On SIGUSR2 it prints how much memory is still reachable.
// What addons allocate is left out, such as the small watcher that the serial binding never frees for each open.
const { getHeapSpaceStatistics } = require("node:v8");

process.on("SIGUSR2", async () => {
  // Buffers and native handles are freed a turn after the objects that hold them.
  for (let round = 0; round < 3; round++) await new Promise((next) => setImmediate(next, globalThis.gc()));
  const data = getHeapSpaceStatistics().filter(({ space_name }) => !space_name.includes("code"));
  // Buffers are counted by Node's allocator. V8's `external` sometimes stays a megabyte above what a snapshot finds.
  const bytes = data.reduce((sum, space) => sum + space.space_used_size, process.memoryUsage().arrayBuffers);
  process.stderr.write(`reachable ${bytes}\n`);
});
