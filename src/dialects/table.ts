import type { MakeDialect } from "./dialect.ts";

/** The dialects by name. Each is loaded only when --dialect names it. */
export const DIALECTS = {
  "esp32-ai-loop": () => import("./esp32-ai-loop/dialect.ts"),
  expty: () => import("./expty/dialect.ts"),
  minimal: () => import("./minimal/dialect.ts"),
  "serial-mcp": () => import("./serial-mcp/dialect.ts"),
} satisfies Record<string, () => Promise<{ makeDialect: MakeDialect }>>;

export type DialectName = keyof typeof DIALECTS;
