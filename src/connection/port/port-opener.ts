import { join } from "node:path";
import { BenchError, codeOf, invalidArgument } from "../../base/errors.ts";
import { KeyedMutex } from "../../base/mutex.ts";
import { fileNameOf } from "../../base/paths.ts";
import { listPorts, type PortInfo } from "../../devices/discovery.ts";
import type { Persistence } from "../../devices/profiles/binding.ts";
import type { Profiles } from "../../devices/profiles/profiles.ts";
import type { SettingsChanges } from "../../devices/profiles/settings.ts";
import type { Allowlist } from "../../guard/allowlist.ts";
import type { GuardPolicy } from "../../guard/policy.ts";
import { type FramingSpec, framingSpec, type ProtocolsSection } from "../../protocol/framing-spec.ts";
import { resolveProtocol } from "../../protocol/protocol.ts";
import { portBusy } from "../../transport/serial/open-errors.ts";
import { type Connections, checkName } from "../connections.ts";
import { keepAlive, keepAliveOnceUsed } from "../keep-alive.ts";
import { logFileIn } from "../log-mirror.ts";
import { DEFAULT_LINE, type PortSettings, withChanges } from "../settings.ts";
import { type Address, addressOf, onlyLikelyBoard, sameAddress } from "./address.ts";
import { type ConsoleSource, PortConnection } from "./port-connection.ts";

export interface OpenRequest {
  port?: string;
  name?: string;
  profile?: string;
  /** Refuse a port that is open here already, in place of returning its connection. */
  onlyNew?: boolean;
  log_path?: string;
  /** The settings that the caller gave. They override the profile's. */
  settings: Partial<PortSettings>;
  /** For a new connection: another profiles file, and more settings to save in it. */
  profiles?: Profiles;
  stored?: SettingsChanges["stored"];
}

/** What a board adds to a request. All but `address` is used only if the port is not open yet. */
export interface BoardConsole {
  address: Address;
  source: ConsoleSource;
  /** The names to try when the request gives none. `stem` is the profile's, or empty. */
  names(stem: string): Iterable<string>;
  /** Runs once the port is open, before anyone else can see the connection. */
  onOpen(connection: PortConnection): void;
}

export interface Opened {
  connection: PortConnection;
  already: boolean;
  persistence: Persistence;
}

export interface PortServices {
  projectDir: string;
  /** Keep `logs/NAME.log` in the project for every port. */
  mirrorLogs: boolean;
  connections: Connections;
  profiles: Profiles;
  allowlist: Allowlist;
  policy: GuardPolicy;
  protocols: ProtocolsSection;
}

export function namesOf({ port, stable_path }: PortInfo): string[] {
  return stable_path ? [port, stable_path] : [port];
}

function storedFraming(framing: object): FramingSpec {
  const { data, error } = framingSpec.safeParse(framing);
  if (data) return data;
  const [issue] = error.issues;
  throw invalidArgument(
    `The profile's framing cannot be used: ${issue?.path.join(".")}: ${issue?.message}`,
    "Correct it in the profiles file, or open the port without a profile.",
  );
}

/** Refuses another profile for a port that is open, because a connection keeps the profile that it was opened with. */
function checkSameProfile({ name, address, profile }: PortConnection, wanted: string | undefined): void {
  const bound = profile.report().profile_name;
  if (wanted === undefined || wanted === (bound || "none")) return;
  throw invalidArgument(
    `${address.port} is open already, as ${name}, with ${bound ? `the profile "${bound}"` : "no profile"}.`,
    `Close it first to open it with profile "${wanted}".`,
  );
}

/** Turns a request for a port into its connection: which port, under which name, with which settings. */
export class PortOpener {
  private readonly mutex = new KeyedMutex();
  private readonly services: PortServices;

  constructor(services: PortServices) {
    this.services = services;
  }

  ports(): PortConnection[] {
    return this.services.connections.all().filter((connection) => connection instanceof PortConnection);
  }

  /** The port that a request means. */
  async resolve(request: OpenRequest): Promise<Address> {
    if (request.name !== undefined) checkName(request.name);
    return addressOf(request.port ?? (await this.choosePort(request)), this.services.projectDir);
  }

  async open(request: OpenRequest, board: BoardConsole, signal: AbortSignal): Promise<Opened> {
    const { projectDir, allowlist, mirrorLogs } = this.services;
    const { address } = board;
    const logFile = request.log_path === undefined ? undefined : logFileIn(projectDir, request.log_path);
    allowlist.check(address.names);
    await this.services.policy.warnIfUnguarded(address);
    return this.mutex.runExclusive(address.info?.port ?? address.names.at(-1) ?? "", signal, async () => {
      const existing = this.ports().find((connection) => sameAddress(connection.address, address));
      const mirror = (connection: PortConnection): void => {
        if (logFile) connection.mirrorTo(logFile);
        else if (mirrorLogs && !existing)
          connection.mirrorTo(join(projectDir, "logs", fileNameOf(connection.name, ".log")));
      };
      if (!existing) return this.openNew(board, request, mirror);
      if (request.onlyNew) {
        const message = `${address.port} is open already, as ${existing.name}.`;
        throw new BenchError("port_busy", message, "Use that connection, or close it first.");
      }
      checkSameProfile(existing, request.profile);
      if (existing.state === "disconnected") await existing.reconnect(signal);
      this.checkProtocol(withChanges(existing.settings, request.settings));
      const persistence = await existing.changeSettings(request.settings);
      mirror(existing);
      keepAlive(existing);
      return { connection: existing, already: true, persistence };
    });
  }

  private async choosePort({ profile, profiles = this.services.profiles }: OpenRequest): Promise<string> {
    const { allowlist } = this.services;
    if (profile !== undefined && profile !== "none") return profiles.portFor(profile, await listPorts());
    return onlyLikelyBoard((port) => allowlist.allows(namesOf(port)));
  }

  private checkProtocol(settings: PortSettings): void {
    resolveProtocol({}, settings, this.services.protocols);
  }

  private async openNew(
    { address, source, names, onOpen }: BoardConsole,
    request: OpenRequest,
    mirror: (connection: PortConnection) => void,
  ): Promise<Opened> {
    const { projectDir, connections, allowlist, policy } = this.services;
    const { profiles = this.services.profiles } = request;
    const { info, port } = address;
    const profile = await profiles.bind({
      port: info,
      path: port,
      attached: info ? await listPorts() : [],
      profile: request.profile,
    });
    const { name: stem, framing, ...stored } = profile.settings;
    // Ignore a stored framing that has only a parser. It applies when a call gives a framing to parse.
    const framed = framing?.type !== undefined || stored.protocol !== undefined;
    const remembered: PortSettings = {
      ...DEFAULT_LINE,
      eol: (await policy.guardsOf(address)).length > 0 ? "lf" : "cr",
      ...stored,
      framing: framing && framed ? storedFraming(framing) : undefined,
    };
    const settings = withChanges(remembered, request.settings);
    this.checkProtocol(settings);

    const chosen = (["baud", "parity"] as const).filter(
      (key) => request.settings[key] !== undefined || settings[key] !== DEFAULT_LINE[key],
    );
    const prepare = (connection: PortConnection): void => {
      onOpen(connection);
      mirror(connection);
    };
    const { crashFormat } = connections;
    const plan = { address, source, settings, chosen, profile, allowlist, projectDir, crashFormat, prepare };
    if (request.name !== undefined) await connections.releaseName(request.name);
    const connection = await connections
      .add(request.name === undefined ? names(stem ?? "") : [request.name], (journal) =>
        PortConnection.open(journal, policy, plan),
      )
      .catch(async (error: unknown) => {
        // If another server has this port under this name, report the busy port and not the name clash.
        const held = codeOf(error) === "name_in_use" && (await this.isHeldAs(request.name, address).catch(() => false));
        throw held ? await portBusy(port) : error;
      });
    keepAliveOnceUsed(connection);
    const persistence = await profile.opened({ ...withChanges({}, request.settings), stored: request.stored });
    return { connection, already: false, persistence };
  }

  /** True if the journal shows that another server's connection `name` has this port open. */
  private async isHeldAs(name: string | undefined, address: Address): Promise<boolean> {
    const { connections, projectDir } = this.services;
    if (!address.local) return false;
    for (const { event, detail } of connections.output(name).journal.eventsNewestFirst()) {
      if (event === "lend" || event === "disconnect") return false;
      if (event === "open" || event === "reconnect" || event === "reclaim")
        return "port" in detail && sameAddress(await addressOf(detail.port, projectDir), address);
    }
    return false;
  }
}
