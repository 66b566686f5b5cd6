import { setTimeout as sleep } from "node:timers/promises";
import { Server } from "@modelcontextprotocol/server";
import { VERSION } from "../base/package-root.ts";
import type { Session } from "../bench/session.ts";
import type { Channel } from "../tools/tool.ts";
import { serveResources, subscriptionsOf } from "./resources/serve.ts";
import type { Subscriptions } from "./resources/subscriptions.ts";
import { serveTools } from "./tools.ts";

/** Claude Code cuts instructions at 2 kB. */
const INSTRUCTIONS = `Benchwire holds serial ports and terminals open and records all they print, also between your calls. Nothing is consumed: read and log can always go back.

Firmware: edit the source, then call flash with until set to a line that proves it works. That one call builds, flashes, resets and returns the new boot output, or diagnostics with file and line, or a crash with its backtrace. Never close the port first, and never run a flasher or a serial monitor yourself. reset restarts the board; log searches what it printed. If it hangs or a value is wrong, call debug before adding prints.

Consoles: open a port, or spawn a program such as ssh, gdb or python3. exec types a command and waits for the prompt; stop "input" means it asks a question, so answer with another exec. send is for raw bytes and keys such as ctrl-c, and format "screen" shows full-screen programs. To stop a bootloader, give repeat " " and until its prompt to reset, or to exec with the reboot command. An AT modem has no prompt: use send with protocol "at_command", and format "text" for a short reply.

Waiting: give until, fail_on or idle_ms in place of sleeping or polling. Patterns are literal unless match says otherwise. stop says why a wait ended, and a timeout is an ordinary result. A call that takes over 45 s returns a job: call job for its result.

Replies are bounded and say what they leave out: remaining (read again), omitted and skipped (read with from). events lists crashes, reboots, disconnects and exits since your last call: always look at it. connection may be left out while there is only one. With no hardware, use port "sim://uno".`;

const STALLED_RETRY_MS = 50;

/** Sends logging notifications to the client of `server`. `stalled` is true while that client is not reading. */
function channelOf(server: Server, stalled: () => boolean): Channel {
  const closing = new AbortController();
  const { onclose } = server;
  server.onclose = () => {
    closing.abort();
    onclose?.();
  };
  return {
    closed: closing.signal,
    async send(logger, data) {
      while (stalled() && !closing.signal.aborted) await sleep(STALLED_RETRY_MS);
      // Sending fails only if the client has gone.
      await server.sendLoggingMessage({ level: "info", logger, data }, server.transport?.sessionId).catch(() => {});
    },
  };
}

const prompts = (): Promise<typeof import("./prompts/serve.ts")> => import("./prompts/serve.ts");

/** The MCP server of one session, in either protocol version. */
export function createServer(
  session: Session,
  subscribe: (server: Server) => Subscriptions = (server) => subscriptionsOf(server, session.workspace),
): Server {
  const { dialect } = session;
  const hasResources = !dialect || dialect.resources !== undefined;
  const hasPrompts = !dialect || dialect.promptPhrases !== undefined;
  const capabilities = {
    tools: { listChanged: true },
    ...(hasResources && { resources: { subscribe: true, listChanged: true } }),
    ...(hasPrompts && { prompts: {}, completions: {} }),
    ...(dialect?.notifies && { logging: {} }),
  };
  const server = new Server(
    { name: "benchwire", version: VERSION },
    { capabilities, instructions: dialect?.instructions ?? INSTRUCTIONS },
  );
  const subscriptions = subscribe(server);
  serveTools(server, session, dialect?.notifies && channelOf(server, () => subscriptions.stalled));
  if (hasResources) serveResources(server, session, subscriptions);
  if (!hasPrompts) return server;
  server.setRequestHandler("prompts/list", async () => (await prompts()).listPrompts(session));
  server.setRequestHandler("prompts/get", async ({ params }) => (await prompts()).getPrompt(session, params));
  server.setRequestHandler("completion/complete", async ({ params }) => (await prompts()).complete(session, params));
  return server;
}
