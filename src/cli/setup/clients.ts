import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import type { Table } from "../../base/table.ts";
import type { Format } from "./config-file.ts";
import { JSON_FORMAT } from "./json-format.ts";
import { TOML_FORMAT } from "./toml-format.ts";

export const SERVER_NAME = "benchwire";

export interface Client {
  /** The name as typed after `init`. */
  name: string;
  title: string;
  file(project: string): string;
  format: Format;
  /** The client ignores a file that has a comment or a trailing comma. */
  strictJson?: true;
  /** The table that holds the servers. */
  servers: string;
  /** The client's variable for the open folder, which stays right when the project is moved or copied. */
  projectVariable?: string;
  entry(launch: { command: string; args: string[] }): Table;
  nextStep: string;
}

// biome-ignore lint/suspicious/noTemplateCurlyInString: the editor expands it
const WORKSPACE_FOLDER = "${workspaceFolder}";

/** The variables that say where the toolchains and Benchwire's own files are. */
const LOCATIONS = [
  ["IDF_PATH", "IDF_TOOLS_PATH", "IDF_PYTHON_ENV_PATH", "ESP_IDF_VERSION", "IDF_COMPONENT_LOCAL_STORAGE_URL"],
  ["ESP_ROM_ELF_DIR", "ESP_CLANG_LIBS_PATH", "OPENOCD_SCRIPTS"],
  ["PLATFORMIO_CORE_DIR", "ZEPHYR_BASE", "ZEPHYR_SDK_INSTALL_DIR", "PICO_SDK_PATH", "CARGO_HOME", "RUSTUP_HOME"],
  ["XDG_STATE_HOME", "XDG_CONFIG_HOME"],
].flat();

/** Codex passes a server little more than PATH and HOME unless told to. */
const PASSED_BY_CODEX = [
  LOCATIONS,
  ["IDF_TARGET", "IDF_TOOLCHAIN", "IDF_CCACHE_ENABLE", "ESPPORT", "ESPBAUD", "OPENOCD_COMMANDS"],
  ["ZEPHYR_TOOLCHAIN_VARIANT", "CMAKE_GENERATOR", "CMAKE_TOOLCHAIN_FILE"],
  ["XDG_RUNTIME_DIR", "APPDATA", "LOCALAPPDATA", "BENCHWIRE_SYSFS", "BENCHWIRE_DEV"],
].flat();

/** What a client that no shell starts needs from this shell to find the same programs. */
function shellEnvironment(): Record<string, string> {
  const folders = new Set(process.env.PATH?.split(delimiter).filter((folder) => isAbsolute(folder)));
  const variables = [["PATH", [...folders].join(delimiter)], ...LOCATIONS.map((name) => [name, process.env[name]])];
  return Object.fromEntries(variables.filter(([, value]) => value));
}

function applicationData(): string {
  const { APPDATA, XDG_CONFIG_HOME } = process.env;
  if (process.platform === "win32") return APPDATA || join(homedir(), "AppData", "Roaming");
  if (process.platform === "darwin") return join(homedir(), "Library", "Application Support");
  return XDG_CONFIG_HOME || join(homedir(), ".config");
}

const typedEntry: Client["entry"] = (launch) => ({ type: "stdio", ...launch });

export const CLIENTS: readonly Client[] = [
  {
    name: "claude-code",
    title: "Claude Code",
    file: (project) => join(project, ".mcp.json"),
    format: JSON_FORMAT,
    strictJson: true,
    servers: "mcpServers",
    entry: typedEntry,
    nextStep: "Start Claude Code in the project, and approve the server when it asks.",
  },
  {
    name: "claude-desktop",
    title: "Claude Desktop",
    file: () => join(applicationData(), "Claude", "claude_desktop_config.json"),
    format: JSON_FORMAT,
    servers: "mcpServers",
    entry: (launch) => ({ ...launch, env: shellEnvironment() }),
    nextStep: "Quit Claude Desktop completely, and start it again.",
  },
  {
    name: "cursor",
    title: "Cursor",
    file: (project) => join(project, ".cursor", "mcp.json"),
    format: JSON_FORMAT,
    servers: "mcpServers",
    projectVariable: WORKSPACE_FOLDER,
    entry: typedEntry,
    nextStep: "Restart Cursor, and check that benchwire is switched on in its list of MCP servers.",
  },
  {
    name: "vscode",
    title: "VS Code",
    file: (project) => join(project, ".vscode", "mcp.json"),
    format: JSON_FORMAT,
    servers: "servers",
    projectVariable: WORKSPACE_FOLDER,
    entry: typedEntry,
    nextStep: 'In VS Code, run "MCP: List Servers" and start benchwire.',
  },
  {
    name: "codex",
    title: "Codex",
    file: (project) => join(project, ".codex", "config.toml"),
    format: TOML_FORMAT,
    servers: "mcp_servers",
    entry: (launch) => ({ ...launch, env_vars: PASSED_BY_CODEX }),
    nextStep: "Start Codex in the project and trust the folder: it reads this file only then.",
  },
  {
    name: "gemini",
    title: "Gemini CLI",
    file: (project) => join(project, ".gemini", "settings.json"),
    format: JSON_FORMAT,
    servers: "mcpServers",
    entry: (launch) => launch,
    nextStep: "Start Gemini CLI in the project and trust the folder: it starts the server only then.",
  },
];
