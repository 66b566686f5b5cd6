export interface PromptArgument {
  name: string;
  description: string;
  required?: true;
  /** Where completions come from: the attached ports, the open connections, or these values. */
  completions?: "ports" | "connections" | readonly string[];
}

export interface Prompt {
  name: string;
  title: string;
  description: string;
  arguments: readonly PromptArgument[];
  /** The tools that the prompt uses. A server that lacks one does not offer the prompt. */
  needs: readonly string[];
  /** Builds the prompt. `args` has every required argument, and no empty ones. */
  text(args: Readonly<Record<string, string | undefined>>): string;
}
