import { invalidArgument } from "../base/errors.ts";
import { Exec, type Executed } from "../connection/exec/exec.ts";
import { deadlineAfter } from "../connection/writer.ts";
import { flag, text, verbatim } from "./arguments.ts";
import { connection, secret, WRITING_WAIT } from "./shared-arguments.ts";
import { defineTool, type Reply } from "./tool.ts";
import { consoleWait, protocolFor, type WaitedResult, waitedReply, withFields } from "./waiting.ts";

export type ExecResult = WaitedResult & Executed["fields"];

const AT_COMMAND = /^AT/i;

/**
 * The prompt is the unfinished line before the write, and nothing is sent to learn it. A connection remembers its 16
 * newest prompts, also with another directory or count in them. Any other unfinished line gives `input` after 500 ms of
 * silence. If that was only a slow line, such as `Erasing: `, call `exec` without a command.
 *
 * Nothing matches inside the command's echo, and log lines after a prompt do not hide it. On a console without echo,
 * the first call can take 2 s longer. If the prompt comes before `until`, the call ends, and `read` waits on. A tab is
 * pasted where the line editor allows that: to ask for a completion, `send` the key. In cmd.exe and PowerShell, the
 * exit code is asked for in their own way.
 */
export const execTool = defineTool({
  name: "exec",
  description:
    'Type a command at a shell, REPL or bootloader and wait for its prompt. stop "input" means it asks for something: answer with another exec.',
  effect: "device",
  onlyWrites: true,
  dryRun: "always",
  step: "recorded",
  input: {
    connection,
    command: verbatim("One or more lines. Omit it to wait on after a timeout"),
    prompt: text("Regex, if the learned prompt is wrong"),
    exit_code: flag("Also get it from the shell"),
    /** The command that prints the exit code. */
    exit_code_command: text("Default: echo $?"),
    interrupt: flag("On timeout, send Ctrl-C and recover the prompt"),
    secret,
    ...WRITING_WAIT,
  },
  async run(args, { workspace, caller, signal }): Promise<Reply<ExecResult>> {
    const target = workspace.connections.get(args.connection);
    const canEnd = args.prompt || target.settings.prompt || target.prompts.any || args.until || args.idle_ms;
    if (!canEnd && AT_COMMAND.test(args.command ?? "") && protocolFor(workspace, target)?.awaitsReply) {
      throw invalidArgument(
        "exec waits for a prompt, and a modem prints none. Nothing was sent.",
        "Give the command to send as data: it waits for OK or ERROR.",
      );
    }
    if (args.secret) target.secrets.add(Buffer.from(args.command ?? ""));
    const wait = await consoleWait(workspace, target, args);
    const writeDeadlineMs = deadlineAfter(args.timeout_ms);
    const exec = await Exec.prepare(target, { ...args, writeDeadlineMs }, wait, signal);
    return target.exchange(signal, writeDeadlineMs, async () => {
      const { waited, fields, next, beganAt } = await exec.run(caller.cursor(target));
      const reply = await waitedReply(target, wait, waited, caller, args.command !== undefined);
      // A wrong baud rate or another reader explains a timeout better than exec's own guess.
      const hint = (waited.stop === "timeout" && reply.fields.hint) || fields.hint;
      // What the device printed while it stored a block is not skipped output.
      if (reply.read && beganAt !== undefined) reply.read.wroteAt = beganAt;
      if (next === undefined || !reply.read) return withFields({ ...fields, hint }, reply);
      const past = { ...reply.fields, next, remaining: target.journal.end - next || undefined };
      return withFields(fields, { ...reply, fields: past, read: { ...reply.read, next } });
    });
  },
});
