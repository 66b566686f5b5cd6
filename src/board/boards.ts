import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, invalidArgument, unsupported } from "../base/errors.ts";
import { ambiguousConnection, type Connections, numbered, usableStem } from "../connection/connections.ts";
import type { Output } from "../connection/output.ts";
import { type Address, sameAddress } from "../connection/port/address.ts";
import { ABSENT_PORT_MS, type PortConnection } from "../connection/port/port-connection.ts";
import type { Opened, OpenRequest, PortOpener } from "../connection/port/port-opener.ts";
import type { BuildResult, FirmwareProject, Work } from "../firmware/project.ts";
import type { Artifacts } from "../firmware/toolchain.ts";
import { admitBuild } from "./admit-flash.ts";
import { Board, type BoardServices } from "./board.ts";
import type { DriverContext } from "./driver.ts";
import { driverFor } from "./drivers/table.ts";

const RETRY_MS = 100;

/** How a call names its board. With neither, it means the only one that fits. */
export interface BoardChoice {
  connection?: string;
  port?: string;
}

/** The boards of a bench: one for each open port. */
export class Boards {
  private readonly boards = new WeakMap<Output, Board>();
  private readonly probes: DriverContext["probes"] = new Map();
  /** The probe:// that a flash opened because it found no console. Opening any other port closes it. */
  private standIn: Board | undefined;
  private readonly connections: Connections;
  private readonly ports: PortOpener;
  private readonly services: BoardServices;

  constructor(connections: Connections, ports: PortOpener, services: BoardServices) {
    this.connections = connections;
    this.ports = ports;
    this.services = services;
  }

  all(): Board[] {
    return this.connections.all().flatMap((connection) => this.of(connection) ?? []);
  }

  /** Undefined for a program, and for the journal of a closed connection. */
  of(output: Output): Board | undefined {
    return this.boards.get(output);
  }

  /** `action` completes "only a port can", for the error when the connection is a program's. */
  get(name: string | undefined, action: string): Board {
    const connection = this.connections.get(name);
    const board = this.of(connection);
    if (board) return board;
    throw unsupported(
      `${connection.name} is a program, and only a port can ${action}.`,
      "Name a port's connection. `status` lists them.",
    );
  }

  /** Opens a board's console, or gives the connection that has it already. */
  async open(request: OpenRequest, signal: AbortSignal, toFlash = false): Promise<Opened & { board: Board }> {
    const { services } = this;
    const address = await this.ports.resolve(request);
    await this.closeMisfits(address);
    let created: Board | undefined;
    const project = (): Promise<FirmwareProject> => created?.project() ?? services.project();
    const driver = await driverFor({
      ...services,
      address,
      project,
      target: () => created?.firmware?.target,
      toFlash,
      consoles: () => this.all().flatMap((board) => (board.mayHaveOtherConsoles ? [board.connection] : [])),
      probes: this.probes,
    });
    const onOpen = (connection: PortConnection): void => {
      created = new Board(connection, driver, services, (other) => this.of(other));
      this.boards.set(connection, created);
    };
    const names = (stem: string): Iterable<string> => this.defaultNames(address, stem || (driver.nameStem ?? ""));
    const opened = await this.ports.open(request, { address, source: driver, names, onOpen }, signal);
    await created?.remember();
    const board = created ?? this.get(opened.connection.name, "be opened");
    const { standIn } = this;
    this.standIn = undefined;
    if (standIn && standIn !== board && standIn.connection.exchanges.idle && this.all().includes(standIn))
      await this.connections.close(standIn.connection);
    return { ...opened, board };
  }

  /** The open board that a flash of `project` means, if there is one. */
  async findToFlash(
    { connection, port }: BoardChoice,
    project: FirmwareProject | undefined,
  ): Promise<Board | undefined> {
    if (connection !== undefined && port !== undefined)
      throw invalidArgument("Both connection and port were given.", "Give one of them.");
    if (connection !== undefined) return this.get(connection, "be flashed");
    if (port !== undefined) return undefined;
    const boards = this.all().filter((board) => board !== this.standIn);
    const ofProject = project ? boards.filter(({ firmware }) => firmware?.project === project.directory) : [];
    const [only, ...rest] = (ofProject.length > 0 ? ofProject : boards).toSorted((a, b) => b.usedMs - a.usedMs);
    // Several consoles of one board are no ambiguity. The boot is shown from the one that was used last.
    const same = rest.length > 0 ? await only?.otherConsoles() : [];
    if (rest.some((board) => !same?.includes(board.connection)))
      throw ambiguousConnection(boards.map((board) => board.connection));
    // A board that runs another project may be the wrong one. Opening without a port then checks for a second board.
    const runsAnother = project && only?.firmware && only.firmware.project !== project.directory;
    return runsAnother && only.connection.address.info?.likely_board ? undefined : only;
  }

  /** Opens the board for a flash. Gives the project's build too, if the choice of port needed one. */
  async openToFlash(
    { port, target }: { port?: string; target?: string },
    given: FirmwareProject | undefined,
    work: Work,
  ): Promise<{ board: Board; built?: BuildResult }> {
    if (port !== undefined) return { board: await this.openWhenThere(port, work) };
    const { builds, config, projectDir } = this.services;
    const project = given ?? (await this.services.project());
    const artifacts = await project.artifacts(target);
    let built: BuildResult | undefined;
    const build = async (): Promise<Artifacts | undefined> => {
      admitBuild(this.services, project, { target, compile: true });
      built = await builds.runExclusive(project.directory, work.signal, () =>
        project.build({ target, compile: true }, work),
      );
      return built.ok ? project.artifacts(target) : undefined;
    };
    const { probe: sections = [] } = config();
    let chosen = defaultPort(project);
    if (sections.length > 0 && !artifacts.flashUsesPort && (project.directory === projectDir || !project.hasFlasher)) {
      const { consoleOfProbe } = await import("./probe/default-port.ts");
      const likelyBoard = async (): Promise<string> => (await this.ports.resolve({ settings: {} })).port;
      chosen = await consoleOfProbe({ sections, projectDir, build, likelyBoard });
    }
    // A flasher that is not told a port finds its board by itself.
    const needsNoPort = project.hasFlasher && !(artifacts.flashUsesPort ?? project.toolchain !== "custom");
    const board = await this.openWhenThere(chosen, work).catch(async (error: unknown) => {
      if (chosen !== undefined || !needsNoPort || codeOf(error) !== "port_not_found") throw error;
      const { rttOrNone } = await import("./probe/default-port.ts");
      return this.openWhenThere(artifacts.probe ? await rttOrNone(await build()) : "probe://", work);
    });
    if (!board.hasConsole) this.standIn = board;
    return { board, built };
  }

  /** A flash to the wrong emulated machine must not leave a connection that makes every later call ambiguous. */
  private async closeMisfits(opening: Address): Promise<void> {
    for (const { misfit, connection } of this.all()) {
      if (misfit && connection.exchanges.idle && !sameAddress(connection.address, opening))
        await this.connections.close(connection);
    }
  }

  /** The port gets time to appear, since a board is absent for a moment after a reset. */
  private async openWhenThere(port: string | undefined, work: Work): Promise<Board> {
    const deadlineMs = performance.now() + (port === undefined ? ABSENT_PORT_MS / 4 : ABSENT_PORT_MS);
    // Only a device or a server can turn up later.
    const mayAppear = !port?.includes("://") || /^(?:tcp|rfc2217):/i.test(port);
    for (;;) {
      try {
        return (await this.open({ port, settings: {} }, work.signal, true)).board;
      } catch (error) {
        if (codeOf(error) !== "port_not_found" || !mayAppear || performance.now() > deadlineMs) throw error;
        work.progress(`waiting for ${port ?? "a board"}`);
        await sleep(RETRY_MS, undefined, { signal: work.signal });
      }
    }
  }

  /** A known board gets its stored name back. Other boards skip the stored names. */
  private *defaultNames({ identity }: Address, stem: string): Generator<string> {
    const { names } = this.services;
    const own = identity && names.recall(identity)?.name;
    if (own) yield own;
    const taken = names.taken();
    for (const name of numbered(usableStem(stem, "serial"))) if (!taken.has(name)) yield name;
  }
}

/** ESP-IDF users choose among their boards with ESPPORT. */
function defaultPort({ toolchain }: FirmwareProject): string | undefined {
  return (toolchain === "esp-idf" && process.env.ESPPORT) || undefined;
}
