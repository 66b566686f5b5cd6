const NAMED: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t", "\\": "\\\\" };

/** Escapes bytes as in a C string. The input has one character for each byte. */
export function escapedBytes(bytes: string): string {
  return bytes.replace(
    /[^ -[\]-~]/g,
    (byte) => NAMED[byte] ?? `\\x${byte.charCodeAt(0).toString(16).padStart(2, "0")}`,
  );
}

export function byteCount(count: number): string {
  if (count < 1000) return `${count} B`;
  const power = Math.min(3, Math.floor(Math.log10(count) / 3));
  return `${(count / 1000 ** power).toFixed(1)} ${" kMG"[power]}B`;
}

export function clockTime(ms: number): string {
  return new Date(ms).toTimeString().slice(0, 8);
}

/** Formats a number without floating-point noise. */
export function shortNumber(value: number | null | undefined): string {
  if (typeof value !== "number") return "–";
  return String(Number.isInteger(value) ? value : Number(value.toPrecision(7)));
}

export const baseName = (path: string): string => path.split(/[\\/]/).at(-1) ?? "";

/** Makes paths relative to the project, and shortens a file's digest to eight digits. */
export function shortenPaths(text: string, projectDir: string): string {
  const relative = text.replaceAll(`${projectDir}/`, "").replaceAll(`${projectDir}\\`, "");
  return relative.replace(/ SHA-256 (\w{8})\w{56}/g, " $1");
}

export function minutesAndSeconds(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000));
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}
