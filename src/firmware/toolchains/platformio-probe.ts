// A PlatformIO platform works out its debug tools and its uploader in Python, so a script asks it for them.
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { checkProbeSerial } from "../flasher-arguments.ts";
import type { ProbeSettings } from "../probe-settings.ts";
import type { Artifacts, UploadRequest } from "../toolchain.ts";
import { jlinkSerial, openocdSerialCommand, refuseTwinProbes } from "./probe-selection.ts";
import { query } from "./programs.ts";
import { readJson } from "./project-files.ts";

const DESCRIPTION = "benchwire.json";
const SCRIPT = `import json, os
Import("env")
platform = env.PioPlatform()
board = env.BoardConfig() if "BOARD" in env else None
server = {}
try:
    tool = board.get("debug.tools")[board.get_debug_tool_name(env.GetProjectOption("debug_tool"))]
    server = tool["server"][0] if isinstance(tool["server"], list) else tool["server"]
except Exception:
    pass  # The board has no debug tool, or the project's is custom.
own = env.GetProjectOption("debug_server")
if own:
    server = {"executable": own[0], "arguments": own[1:]}
svd = env.GetProjectOption("debug_svd_path") or (board.get("debug.svd_path", "") if board else "")
svds = [os.path.abspath(svd), os.path.join(platform.get_dir(), "misc", "svd", svd)]
with open(os.path.join(env.subst("$BUILD_DIR"), "${DESCRIPTION}"), "w") as file:
    json.dump({
        "uploader": env.subst("$UPLOADER"),
        "upload_command": env.GetProjectOption("upload_command") or None,
        "server": {key: server.get(key) for key in ("package", "executable", "arguments")},
        "package_dir": platform.get_package_dir(server["package"]) if server.get("package") else None,
        "speed": env.GetProjectOption("debug_speed") or None,
        "gdb": env.WhereIs(env.subst("$GDB")) if env.subst("$GDB") else None,
        "svd": next(filter(os.path.isfile, svds), None),
    }, file)
env.Exit(0)
`;

const text = z.string().nullish();
const description = z.object({
  uploader: z.string(),
  upload_command: text,
  server: z.object({ package: text, executable: text, arguments: z.array(z.string()).nullish() }),
  package_dir: text,
  speed: text,
  gdb: text,
  svd: text,
});
type Description = z.infer<typeof description>;

/** The uploaders that use a debug probe, and the `upload_flags` that tell each which. */
const PROBE_UPLOADERS: [RegExp, (serial: string, request: UploadRequest) => string[]][] = [
  [/openocd(?:\.exe)?"?$/i, (serial, request) => ["-c", openocdSerialCommand(serial, request)]],
  [/JLink(?:Exe|\.exe)"?$/i, (serial) => ["-USB", jlinkSerial(serial)]],
  [/nrfjprog(?:\.exe)?"?$/i, (serial) => ["--snr", jlinkSerial(serial)]],
];

/** Without this, PlatformIO takes a changed variable for a changed configuration, and deletes all that it has built. */
const KEEP_BUILD = "--disable-auto-clean";

/** Runs once for each build folder. PlatformIO empties that folder when the configuration changes. */
export async function describeEnvironment(
  run: string[],
  buildFolder: string,
  place: { cwd: string; signal: AbortSignal },
): Promise<void> {
  if (existsSync(join(buildFolder, DESCRIPTION))) return;
  const script = join(buildFolder, "benchwire.py");
  mkdirSync(buildFolder, { recursive: true });
  writeFileSync(script, SCRIPT);
  const env = withValues("PLATFORMIO_EXTRA_SCRIPTS", [`post:${script}`]);
  await query([...run, KEEP_BUILD, "-t", "envdump"], { ...place, env }, () => {});
}

export function describedArtifacts(buildFolder: string, packages: string): Artifacts {
  const described = readJson(join(buildFolder, DESCRIPTION), description);
  if (!described) return { flashUsesPort: true };
  const { upload_command: command, svd } = described;
  return {
    flashUsesPort: command ? command.includes("UPLOAD_PORT") || undefined : !selectorOf(described),
    probe: probeOf(described, packages),
    svd: svd ?? undefined,
  };
}

/** What makes an upload use this board's probe. Undefined if the uploader is not known to use one. */
export function probeUpload(
  buildFolder: string,
  request: UploadRequest,
): { options: string[]; env?: NodeJS.ProcessEnv } | undefined {
  const described = readJson(join(buildFolder, DESCRIPTION), description);
  const select = described && !described.upload_command && selectorOf(described);
  if (!select) return undefined;
  if (request.probeSerial)
    return {
      options: [KEEP_BUILD],
      env: withValues("PLATFORMIO_UPLOAD_FLAGS", select(checkProbeSerial(request.probeSerial), request)),
    };
  refuseTwinProbes(`PlatformIO's ${described.uploader}`, request);
  return { options: [] };
}

function selectorOf({ uploader }: Description): (typeof PROBE_UPLOADERS)[number][1] | undefined {
  return PROBE_UPLOADERS.find(([name]) => name.test(uploader))?.[1];
}

/** PlatformIO adds the lines of such a variable to the option in platformio.ini. */
function withValues(variable: string, values: string[]): NodeJS.ProcessEnv {
  return { [variable]: [process.env[variable], ...values].filter(Boolean).join("\n") };
}

function probeOf({ server, package_dir, speed, gdb }: Description, packages: string): ProbeSettings | undefined {
  const { executable } = server;
  if (!executable) return undefined;
  // The first upload installs the server's package, which may be later than the description.
  const folder = package_dir ?? join(packages, server.package ?? "");
  const packaged = server.package ? (existsSync(folder) ? join(folder, executable) : undefined) : executable;
  const args = (server.arguments ?? []).map((word) => word.replaceAll("$PACKAGE_DIR", folder));
  const common = { program: packaged, gdb: gdb ?? undefined };
  if (/openocd/i.test(executable))
    return { server: "openocd", ...common, args, commands: speed ? [`adapter speed ${speed}`] : [] };
  if (!/JLinkGDBServer/i.test(executable)) return undefined;
  const after = (option: string): string | undefined => args.find((_, at) => args[at - 1] === option);
  const wires = ["-if", after("-if") ?? "SWD", ...(speed ? ["-speed", speed] : [])];
  return { server: "jlink", ...common, chip: after("-device"), args: wires };
}
