import { crc32 } from "node:zlib";
import type { ProtocolOptions, TransferStats } from "./blocks.ts";
import { loadSource, type OutgoingFile, resolveSource, resolveTarget, saveTarget } from "./files.ts";
import { type ByteChannel, Link } from "./link.ts";
import { Receiver } from "./receiver.ts";
import { Sender } from "./sender.ts";

export interface TransferFile {
  direction: "send" | "receive";
  projectDir: string;
  path: string;
}

export interface TransferOptions extends TransferFile, ProtocolOptions {
  /** The content that a guard has judged. It is sent even if the file has changed since. */
  source?: OutgoingFile;
  signal?: AbortSignal;
}

export interface TransferResult {
  /** The path as the caller gave it. */
  path: string;
  /** The file's size. */
  bytes: number;
  /** The CRC-32 of the file in the project, as zlib and U-Boot compute it. */
  crc32: string;
  /** Blocks that were sent, or asked for, again. */
  retries: number;
  /** "crc" or "checksum" for X/YMODEM's blocks, or what summed the whole file on the device. */
  check: string;
  /** True if the device's checksum of the whole file was compared. X/YMODEM checks only each block. */
  verified: boolean;
  /** The file's path on the device. */
  remote_path?: string;
  /** What a YMODEM sender called the file. Never used as a path. */
  sender_name?: string;
  /** X/YMODEM's padding, or an end that was not confirmed. */
  notes?: string[];
}

/** Throws what `transferFile` would throw about the path. Call it before starting the other end. */
export function checkTransfer({ direction, projectDir, path }: TransferFile): void {
  (direction === "send" ? resolveSource : resolveTarget)(projectDir, path);
}

/** Moves one file. On abort it tells the other end, and rejects with the signal's reason. */
export async function transferFile(channel: ByteChannel, options: TransferOptions): Promise<TransferResult> {
  const { projectDir, path, signal } = options;
  if (options.direction === "send") {
    const file = options.source ?? (await loadSource(projectDir, path));
    const stats = await overLink(channel, signal, (link) => new Sender(link, options).send(file));
    return resultOf(path, file.data, stats);
  }
  resolveTarget(projectDir, path);
  const received = await overLink(channel, signal, (link) => new Receiver(link, options).receive());
  await saveTarget(projectDir, path, received.data);
  return {
    ...resultOf(path, received.data, received),
    ...(received.senderName && { sender_name: received.senderName }),
  };
}

async function overLink<T>(
  channel: ByteChannel,
  signal: AbortSignal | undefined,
  run: (link: Link) => Promise<T>,
): Promise<T> {
  const link = new Link(channel, signal);
  try {
    return await run(link);
  } catch (error) {
    if (link.peerWaiting || signal?.aborted) await link.cancel();
    signal?.throwIfAborted();
    throw error;
  } finally {
    link.release();
  }
}

function resultOf(path: string, data: Buffer, { check, retries, notes }: TransferStats): TransferResult {
  const sum = hexCrc(crc32(data));
  return { path, bytes: data.length, crc32: sum, verified: false, retries, check, ...(notes.length > 0 && { notes }) };
}

export function hexCrc(crc: number): string {
  return crc.toString(16).padStart(8, "0");
}
