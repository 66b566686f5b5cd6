/** A TOML table or a JSON object. */
export type Table = Record<string, unknown>;

export function isTable(value: unknown): value is Table {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function without<T extends Table>(table: T, ...names: string[]): T {
  return Object.fromEntries(Object.entries(table).filter(([name]) => !names.includes(name))) as T;
}
