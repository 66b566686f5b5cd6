import type { Fixture } from "../../support/manual/fixture.ts";
import type { Reader } from "../../support/manual/reader.ts";

async function explore(reader: Reader): Promise<void> {
  const { call } = await reader.server();
  await call("open", { port: "sim://uno" });
  await call("read", { until: "uno> " });
  await call("exec", { command: "led on" });
  await call("exec", { command: "uptime" });
  await call("close");
}

export default {
  setUp: () => ({ before: { export: explore }, varying: [/(?<=uptime_ms=|"bytes_written":|"total_bytes_used":)\d+/g] }),
} satisfies Fixture;
