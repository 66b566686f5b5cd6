import type { DrivePins } from "../connection/control.ts";
import type { Address } from "../connection/port/address.ts";
import type { ConsoleSource, PortConnection } from "../connection/port/port-connection.ts";
import type { ResetMode } from "../devices/reset.ts";
import type { ProbeSection } from "../firmware/probe-settings.ts";
import type { FirmwareProject, UploadResult, Work } from "../firmware/project.ts";
import type { Artifacts } from "../firmware/toolchain.ts";
import type { Allowlist } from "../guard/allowlist.ts";
import type { GuardSection } from "../guard/section.ts";
import type { DebugAccess } from "./debug-access.ts";
import type { SharedProbe } from "./probe/probe.ts";
import type { QemuSettings } from "./qemu/section.ts";

/** The sections of benchwire.toml that boards read. */
export interface BoardConfig {
  power?: Record<string, string[]>;
  qemu?: QemuSettings;
  probe?: ProbeSection[];
}

/** What limits the boards that a debug probe may reach. */
export interface ProbeLimits {
  allowlist: Allowlist;
  guards(): readonly GuardSection[];
  /** The [probe] tables that the server started with. */
  probesAtStart(): readonly ProbeSection[];
}

/** What a driver is told of its board. */
export interface DriverContext extends ProbeLimits {
  address: Address;
  /** True if the boards of this scheme exist only in software. */
  isVirtual(scheme: string | undefined): boolean;
  /** The board is being opened for a flash, so what it holds now is not wanted. */
  toFlash?: boolean;
  projectDir: string;
  stateDir: string;
  /** benchwire.toml as it is now. */
  config(): BoardConfig;
  /** The project that was last flashed to this board, or else the server's. */
  project(): Promise<FirmwareProject>;
  /** The target that was last flashed to this board. */
  target(): string | undefined;
  /** The bench's open connections to boards that are not virtual. */
  consoles(): PortConnection[];
  /** The bench's debug probes, by the key of their choice. */
  probes: Map<string, SharedProbe>;
}

export interface FlashRequest {
  connection: PortConnection;
  /** What `otherConsoles` gave. The boot is to be marked on these too. */
  others: PortConnection[];
  project: FirmwareProject;
  target: string | undefined;
  artifacts: Artifacts;
  /** A copy of the ELF that no later build changes. */
  elf: string | undefined;
  /** The USB serial number of the board's debug probe. */
  probeSerial?: string;
  work: Work;
}

export interface ResetRequest {
  connection: PortConnection;
  /** As for a flash. */
  others?: PortConnection[];
  mode: ResetMode;
  /** For the journal's `boot` event. */
  cause: string;
  /** The target that was last flashed. */
  target?: string;
  /** As for a flash. */
  probeSerial?: string;
  signal: AbortSignal;
}

export interface Boot {
  /** The journal offset at which the boot begins. None of the earlier run's output lies after it. */
  mark: number;
  /** True only if Benchwire itself reset the board. */
  reset: boolean;
  note?: string;
}

export type BoardAction = { flash: Artifacts } | { reset: ResetMode };

export type Upload = Partial<UploadResult> & { ok: boolean };

export interface Flashed {
  upload: Upload;
  /** Only after a successful upload. */
  firmware?: {
    /** The first journal offset at which the new firmware can have printed. */
    from: number;
    /** Restarts the board if the flasher has not, and marks the boot in the journal. */
    start(): Promise<Boot>;
  };
}

/**
 * One kind of board: its console, its flasher and its reset. The board holds its lock and has asked the guard before it
 * calls `flash` or `reset`. What a driver cannot do, it refuses with `unsupported`.
 */
export interface Driver extends ConsoleSource {
  /** What someone who has just opened this board needs to know. */
  readonly hint?: string;
  /** What a connection is called if nothing names it. Default "serial". */
  readonly nameStem?: string;
  /** "optional" if the board can be flashed and reset while its console is disconnected, "none" if it has no console. */
  readonly console?: "optional" | "none";
  /** True for an emulator that has refused its only image. Such a board is closed when another is opened. */
  readonly misfit?: boolean;
  /** The bench's other connections to this same board. They share its lock and its firmware. */
  otherConsoles?(connection: PortConnection): Promise<PortConnection[]>;
  /** Why a board that this driver has restarted may print nothing. */
  explainSilence?(connection: PortConnection): string | undefined;
  /** Only for a board whose pins can be reached. */
  readonly drivePins?: DrivePins;
  /** The target to build, for a driver that has only one kind of chip. Throws if the project cannot run on it. */
  chooseTarget?(project: FirmwareProject, given: string | undefined): Promise<string | undefined>;
  flash(request: FlashRequest): Promise<Flashed>;
  /** True if this would run a tool that chooses a board by itself, so that every guard has to agree. */
  mayReachAnyBoard?(action: BoardAction, connection: PortConnection): Promise<boolean>;
  /** Throws what `reset` would if the board has no way to restart. It touches no device. `project` is about to be flashed. */
  checkReset?(connection: PortConnection, project: FirmwareProject | undefined): Promise<void>;
  /** Restarts the board, marks the boot in the journal and returns its offset. */
  reset(request: ResetRequest): Promise<number>;
  /** Undefined for a board with no gdb server. Asking touches no device. */
  debugAccess?(connection: PortConnection): Promise<DebugAccess | undefined>;
}
