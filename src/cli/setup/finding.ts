export interface Finding {
  /** Only a `problem` breaks something that this project needs. */
  level: "ok" | "note" | "problem";
  text: string;
  remedy?: string;
}

export const ok = (text: string): Finding => ({ level: "ok", text });
export const note = (text: string, remedy?: string): Finding => ({ level: "note", text, remedy });
export const problem = (text: string, remedy?: string): Finding => ({ level: "problem", text, remedy });
