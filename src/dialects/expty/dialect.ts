import { LIMITS } from "../../base/limits.ts";
import { writePaced } from "../../connection/send.ts";
import { flag, text, verbatim, withDefault } from "../../tools/arguments.ts";
import { dialectTool, type MakeDialect } from "../dialect.ts";
import { bareResult, countUpTo } from "../python-server.ts";
import { execExpect, expect } from "./expect.ts";
import { decodeEscapes, missing, resolveAliases, withEnter } from "./input.ts";
import {
  closeSession,
  describeTarget,
  errorText,
  listPortsTool,
  listSessions,
  serial,
  spawn,
  switchSession,
} from "./session-tools.ts";
import { orError, sessionOrShell } from "./sessions.ts";
import { HISTORY_LINES, historyOf, replyTextBetween, textBetween, withTimestamp } from "./views.ts";

const session_id = text();
const sameAsText = verbatim("Same as text");

const send = dialectTool({
  name: "send",
  description: "Send text or keys without waiting. \\xNN, \\n, \\r, \\t, \\0 and \\\\ are decoded, so \\x03 is Ctrl-C.",
  effect: "device",
  needs: ["send"],
  input: {
    text: verbatim(),
    send_enter: withDefault(false, flag()),
    session_id,
    data: sameAsText,
    input: sameAsText,
    command: sameAsText,
  },
  async run({ send_enter, session_id, ...texts }, call) {
    const given = resolveAliases(texts) ?? (send_enter ? "" : missing("send", "text"));
    const bytes = send_enter ? withEnter(given) : decodeEscapes(given);
    return orError(errorText, async () => {
      const { id, connection } = await sessionOrShell(session_id, call);
      const sent = bytes.length > 0 ? await writePaced(connection, bytes, {}, call.signal) : 0;
      return bareResult(`Sent ${sent} bytes to session '${id}'.`);
    });
  },
});

const readBuffer = dialectTool({
  name: "read_buffer",
  description: "Return the pending text at once. It stays pending unless clear is true.",
  effect: "bench",
  needs: ["read"],
  input: { clear: withDefault(false, flag()), session_id },
  run: (args, call) =>
    orError(errorText, async () => {
      const session = await sessionOrShell(args.session_id, call);
      const { connection } = session;
      const { end } = connection.journal;
      const { text, ...cut } = replyTextBetween(session, call.caller.cursor(connection), end);
      if (args.clear) call.caller.moveTo(connection, end);
      return { fields: { result: text || "(Buffer is currently empty)", ...cut } };
    }),
});

const getHistory = dialectTool({
  name: "get_history",
  description:
    "Return the newest lines, consumed or not, each with the local time of its receipt. Text that came 50 ms or more after its line began has its own entry, marked ↳.",
  effect: "bench",
  needs: ["log"],
  input: {
    limit: withDefault(50, countUpTo(0, LIMITS.logLines)),
    with_timestamps: withDefault(true, flag()),
    session_id,
  },
  run: (args, call) =>
    orError(
      (error) => bareResult([`Error: ${error}`]),
      async () => {
        const { connection } = await sessionOrShell(args.session_id, call);
        const history = await historyOf(connection, args.limit || HISTORY_LINES, call.signal);
        return bareResult(history.map((fragment) => (args.with_timestamps ? withTimestamp(fragment) : fragment.text)));
      },
    ),
});

const status = dialectTool({
  name: "status",
  description: "Show whether a session is alive, how it ended, and how much text is pending.",
  effect: "bench",
  needs: ["status"],
  input: { session_id },
  run: (args, call) =>
    orError(
      (error) => ({ fields: { error } }),
      async () => {
        const { id, connection, truncations } = await sessionOrShell(args.session_id, call);
        const { state, exitCode, lastError, journal } = connection;
        const pending = textBetween(connection, call.caller.cursor(connection), journal.end);
        const fields = {
          session_id: id,
          transport: (await describeTarget(connection)).display,
          alive: state === "open",
          exit_status: exitCode ?? null,
          reader_alive: state === "open",
          buffer_chars: pending.text.length,
          history_lines: (await historyOf(connection, HISTORY_LINES, call.signal)).length,
          truncations: truncations + Number(pending.omitted !== undefined),
          last_error: lastError ?? null,
        };
        return { fields };
      },
    ),
});

export const makeDialect: MakeDialect = () => ({
  instructions:
    "Terminals and serial ports that stay open between calls, for ssh, REPLs, debuggers and bootloaders. Start one with spawn or serial, then use exec_expect for commands and expect for questions. Calls without session_id go to the active session. Times are in seconds.",
  tools: [
    spawn,
    serial,
    listPortsTool,
    execExpect,
    expect,
    send,
    readBuffer,
    getHistory,
    listSessions,
    switchSession,
    closeSession,
    status,
  ],
});
