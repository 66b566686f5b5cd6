import { Transform } from "node:stream";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { Command } from "commander";
import { vi } from "vitest";
import { Bench } from "../../src/bench/bench.ts";
import { Session } from "../../src/bench/session.ts";
import { withServerFlags } from "../../src/cli/flags.ts";
import { serveStreams } from "../../src/mcp/streams.ts";

/** Delivers on a later turn of the event loop, as a real pipe does. Otherwise a test that polls would starve the ports. */
const pipe = () => new Transform({ transform: (chunk, _encoding, done) => setImmediate(done, null, chunk) });

/**
 * Serves the source on in-memory streams, and returns the client's end of them. It opens no local socket. `env` is
 * set on this process until the next test, so servers that run together share the environment of the last one.
 */
export async function serveInProcess(args, env) {
  for (const [name, value] of Object.entries(env)) if (process.env[name] !== value) vi.stubEnv(name, value);
  const flags = withServerFlags(new Command()).exitOverride().parse(args, { from: "user" }).opts();
  const bench = new Bench(flags);
  const [requests, replies] = [pipe(), pipe()];
  const served = serveStreams(await Session.open(bench, flags), requests, replies);
  // Both ends of stdio use the same framing, so the server's transport works for the client too.
  const transport = new StdioServerTransport(replies, requests);
  const closeStreams = transport.close.bind(transport);
  transport.close = async () => {
    await closeStreams();
    await served.close();
    await bench.close();
  };
  return { transport, pid: process.pid };
}
