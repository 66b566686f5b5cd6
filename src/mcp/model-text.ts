import { sep } from "node:path";
import type { Fields } from "../tools/tool.ts";

const PATHS = new Set(["log_path", "build_log_path", "file", "path", "junit", "project"]);
const USUAL_SETTINGS: Fields = { data_bits: 8, parity: "none", stop_bits: 1, flow_control: "none" };

function fromProject(path: string, projectDir: string): string {
  if (path === projectDir) return ".";
  return path.startsWith(projectDir + sep) ? path.slice(projectDir.length + 1) : path;
}

/** Leaves out the usual settings, and a profile's bookkeeping unless something is wrong with it. */
function neededOfOpen(result: Fields): Fields {
  const needed = Object.fromEntries(Object.entries(result).filter(([name, value]) => value !== USUAL_SETTINGS[name]));
  const { profile, profile_persistence: saved } = result as { profile?: Fields; profile_persistence?: Fields };
  if (!profile?.persistent || profile.dirty || profile.stale || saved?.state === "failed") return needed;
  return { ...needed, profile: { profile_name: profile.profile_name }, profile_persistence: undefined };
}

/** Leaves out the fields that a model would not act on. A flash is known by its fields, since `job` returns it too. */
export function neededByModel(tool: string, result: Fields): Fields {
  if (tool === "open") return neededOfOpen(result);
  if (result.ok !== true || result.stage !== "boot") return result;
  // `skipped_text` is what the replaced firmware printed. `skipped` still counts it, and its crashes are in `events`.
  const { toolchain: _toolchain, skipped_text: _skipped, ...needed } = result;
  if (needed.reset === true) needed.reset = undefined;
  if (!needed.diagnostics_omitted) needed.log_path = undefined;
  return needed;
}

/**
 * Formats a result for a model: the fields as one line of JSON, then `text` unescaped. Paths inside `projectDir` start
 * there. A dialect returns a bare string or list as a lone `result` field.
 */
export function textOf(fields: Fields, projectDir?: string): string {
  const { text, ...rest } = fields;
  const { result } = fields;
  if (result !== undefined && Object.keys(fields).length === 1)
    return typeof result === "string" ? result : JSON.stringify(result);
  const shorten = (name: string, value: unknown): unknown =>
    projectDir && typeof value === "string" && PATHS.has(name) ? fromProject(value, projectDir) : value;
  // Frames are the device's own data, whatever their fields are named.
  const json = (shown: Fields): string => JSON.stringify(shown, "frames" in shown ? undefined : shorten);
  return typeof text === "string" && text !== "" ? `${json(rest)}\n${text}` : json(fields);
}
