export type LineEnding = "cr" | "lf" | "crlf";

/** How each step of the two prompts is done with one set of tools. Each phrase follows "call". */
export interface PromptPhrases {
  /** The tools that the phrases name. */
  diagnoseNeeds: readonly string[];
  terminalNeeds: readonly string[];
  listPorts: string;
  open(port: string, baud: number): string;
  changeBaud: string;
  listen: string;
  captureBoot: string;
  probe: string;
  undoSettings: string;
  close: string;
  /** Sends one line and waits 2 s for its answer. */
  command(connection: string, ending: LineEnding, prompt: string | undefined): string;
}

const quoted = JSON.stringify;

export const BENCHWIRE_PHRASES: PromptPhrases = {
  diagnoseNeeds: ["list_ports", "open", "control", "read", "reset", "send", "profile", "close"],
  terminalNeeds: ["exec", "control"],
  listPorts: "`list_ports`",
  open: (port, baud) => `\`open\` with port ${quoted(port)} and baud ${baud}`,
  changeBaud: "`control` with baud (on a device that keeps talking, detect_baud true finds the rate in one call)",
  listen: "`read` with timeout_ms 2000",
  captureBoot: "`reset`",
  probe: "`send` with enter true and timeout_ms 1000",
  undoSettings: '`profile` with action "rollback", or "delete" after closing if the profile is new',
  close: "`close`",
  command: (connection, ending, prompt) =>
    `\`exec\` with connection ${quoted(connection)}, the line as command${
      prompt === undefined ? "" : `, prompt set to a regex for the text ${quoted(prompt)}`
    } and timeout_ms 2000. Lines must end with eol ${quoted(ending)}: set that once with \`control\`, before the first`,
};
