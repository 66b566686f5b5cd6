// Compiled against the installed package, and never run. A line that is expected to fail and does not is an error.
import { type BenchClient, BenchwireError, connect, type FlashArguments, type FlashResult } from "benchwire";

export async function right(signal: AbortSignal): Promise<unknown[]> {
  await using bench: BenchClient = await connect({ project: ".", tools: ["flash"] });
  const args: FlashArguments = { port: "sim://uno", until: ["ready"], settle_ms: 0 };
  const boot = await bench.flash(args, { signal, onProgress: ({ message }) => message.length });
  const flashed: FlashResult | string = boot.dry_run ? boot.token : boot;
  const line: number | undefined = boot.crash?.backtrace[0]?.line;
  const next: number = (await bench.read({ until: "ok" }, signal)).next;
  const job = await bench.read({ wait_ms: 0 });
  await bench.list_ports();
  await bench.spawn({ command: "cat" });
  await bench.open({ framing: { type: "line", checksum: "xor", parser: "nmea" } });
  await bench.modbus({ unit: 1, function: 3, address: 0 });
  const hint = (error: unknown): string => (error instanceof BenchwireError ? error.code + error.hint : "");
  return [flashed, line, next, "job" in job ? job.job : job.next, boot.ok, boot.text, hint];
}

export async function wrong(bench: BenchClient): Promise<unknown[]> {
  // @ts-expect-error: no such argument
  await bench.read({ untill: "ok" });
  // @ts-expect-error: a number is wanted
  await bench.open({ baud: "fast" });
  // @ts-expect-error: not one of the choices
  await bench.reset({ mode: "hard" });
  // @ts-expect-error: command is required
  await bench.spawn({});
  // @ts-expect-error: the tool has no arguments
  await bench.list_ports({ all: true });
  // @ts-expect-error: no such tool
  await bench.erase();
  // @ts-expect-error: no such option
  await connect({ readonly: true });
  // @ts-expect-error: no such field
  const missing = (await bench.flash()).okay;
  // @ts-expect-error: with wait_ms, the result may be a job
  const next = (await bench.read({ wait_ms: 0 })).next;
  return [missing, next];
}
