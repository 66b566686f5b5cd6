import { LIMITS } from "../../base/limits.ts";
import { listPorts } from "../../devices/discovery.ts";
import { flag, integer, required, text, withDefault } from "../../tools/arguments.ts";
import type { Call, Reply } from "../../tools/tool.ts";
import { dialectTool, type MakeDialect } from "../dialect.ts";
import { countUpTo, portLabels, usbId } from "../python-server.ts";
import { build, clean, flash, reset, setTarget } from "./firmware.ts";
import { readLogFile } from "./log-file.ts";
import { closeMonitor, logFileFor, monitorStatus, startMonitor } from "./monitor.ts";

/** @limit esp32-ai-loop: log text in a reply. @past `truncated`. */
const TEXT_BYTES = 256 * 1024;

const log_path = text("A .log file in the project. Default: the monitor's");
const lineCount = countUpTo(0, LIMITS.logLines);

async function fromLog(path: string | undefined, query: Parameters<typeof readLogFile>[1], call: Call): Promise<Reply> {
  const file = logFileFor(path, call);
  for (const port of call.workspace.ports.ports()) port.flushLog();
  const found = await readLogFile(file, { ...query, max_bytes: TEXT_BYTES }, call.signal);
  const none = { ok: false, text: "", hint: "There is no such log yet. start_monitor writes one." };
  return { fields: { ok: true, log_path: file, ...(found ?? none) } };
}

const tailLog = dialectTool({
  name: "tail_log",
  description: "Return the log's last lines. No monitor needs to run.",
  effect: "none",
  needs: ["log"],
  input: { lines: withDefault(50, lineCount), log_path },
  run: (args, call) => fromLog(args.log_path, { lines: args.lines }, call),
});

const grepLog = dialectTool({
  name: "grep_log",
  description: "Return the log's newest lines that match a regex, and the count of all in matches.",
  effect: "none",
  needs: ["log"],
  input: {
    pattern: required(text("Regex (RE2)", LIMITS.patternLength)),
    lines: withDefault(100, lineCount),
    case_insensitive: withDefault(false, flag()),
    last_n_only: integer(0, Number.MAX_SAFE_INTEGER, "Search only this many of the last lines"),
    log_path,
  },
  run: ({ pattern, lines, case_insensitive, last_n_only, log_path }, call) =>
    fromLog(log_path, { grep: pattern, lines, ignore_case: case_insensitive, last_n: last_n_only || undefined }, call),
});

const listPortsTool = dialectTool({
  name: "list_ports",
  description: "List the serial ports with their USB ids, and say which may be ESP boards.",
  effect: "none",
  needs: ["list_ports"],
  input: {},
  async run() {
    const ports = (await listPorts()).map((info) => ({
      port: info.port,
      description: info.board ?? portLabels(info).description,
      vid: usbId(info.vid),
      pid: usbId(info.pid),
      is_known_esp: info.is_known_esp,
    }));
    return { fields: { ports } };
  },
});

export const makeDialect: MakeDialect = () => ({
  instructions:
    "The edit, flash and read loop for an ESP-IDF project. Call start_monitor once, then flash after each edit, and check the result with grep_log or tail_log. The monitor stays on through flash and reset.",
  tools: [
    startMonitor,
    closeMonitor,
    monitorStatus,
    tailLog,
    grepLog,
    build,
    clean,
    setTarget,
    flash,
    reset,
    listPortsTool,
  ],
});
