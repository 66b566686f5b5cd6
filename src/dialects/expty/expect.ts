import { LIMITS } from "../../base/limits.ts";
import { list, text, verbatim } from "../../tools/arguments.ts";
import type { Fields } from "../../tools/tool.ts";
import { type DialectCall, dialectTool } from "../dialect.ts";
import { decodeEscapes, missing, resolveAliases, seconds, withEnter } from "./input.ts";
import { type ListedPattern, listedPattern } from "./listed-matcher.ts";
import { orError, sessionOrShell } from "./sessions.ts";
import { type Expectation, type ExpectResult, typeAndWait } from "./type-and-wait.ts";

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

const compilePatterns = (sources: string[], argument: string): Promise<ListedPattern[]> =>
  Promise.all(sources.map((source) => listedPattern(source, argument)));

async function runExpectation(
  args: { session_id?: string; timeout: number; interrupt_on_timeout?: string },
  expectation: Omit<Expectation, "timeoutMs" | "interrupt">,
  call: DialectCall,
): Promise<ExpectResult & { elapsed_seconds: number }> {
  const interrupt = args.interrupt_on_timeout === undefined ? undefined : decodeEscapes(args.interrupt_on_timeout);
  const session = await sessionOrShell(args.session_id, call);
  const beganMs = performance.now();
  const result = await typeAndWait(session, { ...expectation, interrupt, timeoutMs: args.timeout * 1000 }, call);
  return { ...result, elapsed_seconds: Math.round(performance.now() - beganMs) / 1000 };
}

function endingOf({ ended, interrupted, match, exitCode }: ExpectResult): Fields {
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
    const sources = resolveAliases({ patterns, expected_patterns });
    const line = resolveAliases({ command, cmd });
    const expectation = {
      patterns: await compilePatterns(sources?.length ? sources : missing("expect", "patterns"), "patterns"),
      command: line === undefined ? undefined : withEnter(line),
      poll: poll_cmd === undefined ? undefined : { bytes: decodeEscapes(poll_cmd), everyMs: poll_interval * 1000 },
    };
    if (expectation.command || expectation.poll || args.interrupt_on_timeout) call.need("send");
    return orError(
      (error) => ({ fields: { matched: false, error, output: "" } }),
      async () => {
        const result = await runExpectation(args, expectation, call);
        const { ended, match, output, omitted, elapsed_seconds } = result;
        return {
          fields: { matched: ended === "match", ...match, ...endingOf(result), output, omitted, elapsed_seconds },
        };
      },
    );
  },
});

function failureOf({ ended, interrupted, match, exitCode }: ExpectResult, timeout: number): string | undefined {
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
    const sources = resolveAliases({ prompts, expected_patterns });
    const command = resolveAliases({ command: args.command, cmd }) ?? missing("exec_expect", "command");
    const expectation = {
      patterns: await compilePatterns(sources?.length ? sources : DEFAULT_PROMPTS, "prompts"),
      command: withEnter(command),
      probe: probe === undefined ? undefined : withEnter(probe),
    };
    return orError(
      (error) => ({ fields: { success: false, error, output: "", timeout: false } }),
      async () => {
        const result = await runExpectation(args, expectation, call);
        const success = result.ended === "match";
        const fields = {
          success,
          command,
          output: success ? result.match?.before.trim() : result.output,
          omitted: result.omitted,
          timeout: false,
          interrupted: false,
          prompt_recovered: false,
          process_exited: false,
          exit_code: result.exitCode,
          ...endingOf(result),
          error: failureOf(result, args.timeout),
          elapsed_seconds: result.elapsed_seconds,
        };
        return { fields };
      },
    );
  },
});
