import { codeOf, reportOf, unsupported } from "../base/errors.ts";
import { applySettings } from "../connection/port/change-settings.ts";
import type { PortConnection } from "../connection/port/port-connection.ts";
import { markNow, resetIfPossible } from "../connection/port/reset.ts";
import { keepElf } from "../symbols/elf-store.ts";
import { admitFlash } from "./admit.ts";
import type { Boot } from "./boot-verdict.ts";
import type { FirmwareProject, UploadResult, Work } from "./project.ts";
import type { Artifacts } from "./toolchain.ts";

/** How long a port may be absent, before the flasher and after it. */
export const ABSENT_PORT_MS = 10_000;

export interface FlashRequest {
  project: FirmwareProject;
  target?: string;
  /** Where the flashed ELF is copied, for the crashes of this firmware. */
  elfDirectory: string;
}

export interface Flashed {
  upload: Partial<UploadResult> & { ok: boolean };
  /** Only after a successful upload. */
  boot?: Boot;
  notes: string[];
}

async function loadVirtualBoard(connection: PortConnection, { image }: Artifacts): Promise<Flashed["upload"]> {
  if (!image)
    throw unsupported(
      "A virtual board loads an Intel HEX file, and this project names none.",
      "Set `image` under [firmware] in benchwire.toml.",
    );
  try {
    await connection.openTransport().loadImage?.(image);
    return { ok: true };
  } catch (error) {
    const { message, hint } = reportOf(error);
    return { ok: false, cause: message, hint };
  }
}

/** `upload` settles only when the flasher and its children are gone, so the port is never taken from under them. */
async function runFlasher(
  connection: PortConnection,
  { project, target }: FlashRequest,
  work: Work,
): Promise<Flashed["upload"]> {
  let result: UploadResult | undefined;
  await connection.lend("flasher");
  try {
    result = await project.upload({ port: connection.address.port, target }, work);
    return result;
  } catch (error) {
    connection.record("flash", { ok: false, project: project.directory, cause: reportOf(error).message });
    throw error;
  } finally {
    await connection.reclaim(result?.port);
    // A flasher that gave up or was cancelled may have left the chip in its loader.
    if (!result?.ok) await resetIfPossible(connection, "failed flash", new AbortController().signal).catch(() => {});
  }
}

/** Undefined if the port cannot reset the board, or is away: native USB leaves the bus as the flasher ends. */
async function resetFlashed(connection: PortConnection, signal: AbortSignal): Promise<number | undefined> {
  try {
    await connection.whenOpen(ABSENT_PORT_MS, signal);
    const mark = await resetIfPossible(connection, "flash", signal);
    return typeof mark === "number" ? mark : undefined;
  } catch (error) {
    if (codeOf(error) !== "disconnected") throw error;
    return undefined;
  }
}

async function adoptBaud(connection: PortConnection, { baud }: Artifacts): Promise<string[]> {
  const { baudChosen, settings } = connection;
  if (!baud || baud === settings.baud || baudChosen || !connection.openTransport().configure) return [];
  await applySettings(connection, { baud });
  return [`The connection now uses ${baud} baud, the project's console rate.`];
}

/** Puts what `build` made on the board, and restarts it. The caller holds the connection's turn. */
export async function flashBoard(connection: PortConnection, request: FlashRequest, work: Work): Promise<Flashed> {
  const { project, target } = request;
  const { signal } = work;
  const artifacts = await project.artifacts(target);
  await admitFlash(connection, project.directory, artifacts);
  // A project without its ELF can still be flashed. Its crashes then say that they cannot be resolved.
  const elf = artifacts.elf && (await keepElf(artifacts.elf, request.elfDirectory).catch(() => undefined));
  if (connection.borrower === "user") await connection.reclaim();
  await connection.whenOpen(ABSENT_PORT_MS, signal);
  const { loadImage, lines } = connection.openTransport();
  const notes = await adoptBaud(connection, artifacts);

  const upload = await (loadImage ? loadVirtualBoard(connection, artifacts) : runFlasher(connection, request, work));
  // The new firmware may have printed, and crashed, by now.
  const from = loadImage ? connection.journal.end : connection.lentAt;
  const flashed = upload.ok ? { from, elf, addr2line: artifacts.addr2line } : { cause: upload.cause };
  connection.record("flash", { ok: upload.ok, project: project.directory, target: artifacts.target, ...flashed });
  if (!upload.ok) return { upload, notes };

  const resetAt = await resetFlashed(connection, signal);
  if (resetAt !== undefined) return { upload, notes, boot: { mark: resetAt, reset: true } };
  // A pty keeps what the old firmware printed while it was closed. Any other port begins afresh when it opens.
  const keepsOldOutput = connection.address.local && !lines;
  const mark = keepsOldOutput ? await markNow(connection, "flash") : connection.markBoot("flash", from);
  return { upload, notes, boot: { mark, reset: false } };
}
