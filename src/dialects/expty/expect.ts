import { LIMITS } from "../../base/limits.ts";
import { list, text, verbatim } from "../../tools/arguments.ts";
import type { Fields } from "../../tools/tool.ts";
import { type DialectCall, dialectTool } from "../dialect.ts";
import { type Expectation, exchange, type Seen } from "./exchange.ts";
import { aliased, entered, missing, seconds, unescaped } from "./input.ts";
import { type ListedPattern, listedPattern } from "./listed-matcher.ts";
import { orError, sessionOrShell } from "./sessions.ts";

const DEFAULT_PROMPTS = ["[\\$#]\\s*$", ">>>\\s*$", "~ #", "# $", "login:\\s*$", "Password:\\s*$"];

const patternList = (description: string): ReturnType<typeof list<string>> =>
  list(text(undefined, LIMITS.patternLength), LIMITS.patterns, description);
const keys = (description: string): ReturnType<typeof text> => text(description, LIMITS.writeBytes);

const SHARED = {
  command: verbatim("Sent with a line ending. What was pending is dropped"),
  interrupt_on_timeout: keys("Sent on a timeout, such as \\x03"),
  session_id: text(),
  cmd: verbatim("Same as command"),
};

const compiled = (sources: string[], argument: string): Promise<ListedPattern[]> =>
  Promise.all(sources.map((source) => listedPattern(source, argument)));

async function timed(
  args: { session_id?: string; timeout: number; interrupt_on_timeout?: string },
  expectation: Omit<Expectation, "timeoutMs" | "interrupt">,
  call: DialectCall,
): Promise<Seen & { elapsed_seconds: number }> {
  const interrupt = args.interrupt_on_timeout === undefined ? undefined : unescaped(args.interrupt_on_timeout);
  const session = await sessionOrShell(args.session_id, call);
  const beganMs = performance.now();
  const seen = await exchange(session, { ...expectation, interrupt, timeoutMs: args.timeout * 1000 }, call);
  return { ...seen, elapsed_seconds: Math.round(performance.now() - beganMs) / 1000 };
}

function endingOf({ ended, interrupted, match, exitCode }: Seen): Fields {
  if (ended === "exit") return { process_exited: true, exit_code: exitCode };
  return ended === "timeout" ? { timeout: true, interrupted, prompt_recovered: match !== undefined } : {};
}

export const expect = dialectTool({
  name: "expect",
  description:
    "Wait for one of several patterns, after sending a command if one is given. For logins, questions and stopping a bootloader. Without a command, pending text counts. A match consumes the text up to its end.",
  effect: "bench",
  destructive: true,
  takesToken: true,
  needs: ["read"],
  input: {
    patterns: patternList("Regexes or plain text. The first listed that matches wins"),
    timeout: seconds(10),
    poll_cmd: keys('Sent again and again while waiting, such as " " for U-Boot'),
    poll_interval: seconds(0.05),
    ...SHARED,
    expected_patterns: patternList("Same as patterns"),
  },
  async run(args, call) {
    const { patterns, expected_patterns, command, cmd, poll_cmd, poll_interval } = args;
    const sources = aliased({ patterns, expected_patterns });
    const line = aliased({ command, cmd });
    const expectation = {
      patterns: await compiled(sources?.length ? sources : missing("expect", "patterns"), "patterns"),
      command: line === undefined ? undefined : entered(line),
      poll: poll_cmd === undefined ? undefined : { bytes: unescaped(poll_cmd), everyMs: poll_interval * 1000 },
    };
    if (expectation.command || expectation.poll || args.interrupt_on_timeout) call.need("send");
    return orError(
      (error) => ({ fields: { matched: false, error, output: "" } }),
      async () => {
        const seen = await timed(args, expectation, call);
        const { ended, match, output, omitted, elapsed_seconds } = seen;
        return {
          fields: { matched: ended === "match", ...match, ...endingOf(seen), output, omitted, elapsed_seconds },
        };
      },
    );
  },
});

function failureOf({ ended, interrupted, match, exitCode }: Seen, timeout: number): string | undefined {
  if (ended === "match") return undefined;
  if (ended === "exit")
    return `The session ended before a prompt came (${exitCode === null ? "disconnected" : `exit code ${exitCode}`}).`;
  const recovery = match ? "The interrupt brought the prompt back." : "The interrupt did not bring it back.";
  return `The command timed out: no prompt within ${timeout} s. ${interrupted ? recovery : "It may still be running: expect goes on waiting."}`;
}

export const execExpect = dialectTool({
  name: "exec_expect",
  description:
    "Run a command in a shell, REPL or bootloader and wait for the prompt. success only says that the prompt came back. For a long job, use send and then read_buffer or expect.",
  effect: "device",
  needs: ["exec"],
  input: {
    prompts: patternList("Regexes or plain text. Default: $, #, >>>, login: and Password:"),
    timeout: seconds(8),
    check_exit_code_cmd: keys("Run after the prompt to fill exit_code, such as echo $?"),
    ...SHARED,
    expected_patterns: patternList("Same as prompts"),
  },
  async run(args, call) {
    const { prompts, expected_patterns, cmd, check_exit_code_cmd: probe } = args;
    const sources = aliased({ prompts, expected_patterns });
    const command = aliased({ command: args.command, cmd }) ?? missing("exec_expect", "command");
    const expectation = {
      patterns: await compiled(sources?.length ? sources : DEFAULT_PROMPTS, "prompts"),
      command: entered(command),
      probe: probe === undefined ? undefined : entered(probe),
    };
    return orError(
      (error) => ({ fields: { success: false, error, output: "", timeout: false } }),
      async () => {
        const seen = await timed(args, expectation, call);
        const success = seen.ended === "match";
        const fields = {
          success,
          command,
          output: success ? seen.match?.before.trim() : seen.output,
          omitted: seen.omitted,
          timeout: false,
          interrupted: false,
          prompt_recovered: false,
          process_exited: false,
          exit_code: seen.exitCode,
          ...endingOf(seen),
          error: failureOf(seen, args.timeout),
          elapsed_seconds: seen.elapsed_seconds,
        };
        return { fields };
      },
    );
  },
});
