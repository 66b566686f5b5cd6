export interface PromptArgument {
  name: string;
  description: string;
  required?: true;
  /** What completion offers: the attached ports, the open connections, or these values. */
  offers?: "ports" | "connections" | readonly string[];
}

export interface Prompt {
  name: string;
  title: string;
  description: string;
  arguments: readonly PromptArgument[];
  /** The tools that the text cannot do without. A server that lacks one does not offer the prompt. */
  needs: readonly string[];
  /** Required arguments are present, and empty ones are left out. */
  text(args: Readonly<Record<string, string | undefined>>): string;
}
