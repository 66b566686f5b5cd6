import { TimeSlicer } from "../../base/time-slices.ts";
import type { Caller } from "../../connection/caller.ts";
import type { Channel, Fields } from "../../tools/tool.ts";
import type { ByteWait, ScanResult } from "../byte-wait.ts";
import type { Receiver, Start } from "./receiver.ts";

/** Passes a port's output to one client as logging notifications, and ends with a summary. */
export class Subscription {
  private readonly receiver: Receiver;
  private readonly channel: Channel;
  private readonly caller: Caller;
  private readonly wait: ByteWait;
  private readonly start: Start;
  private readonly beganMs = performance.now();
  private next: number;
  private lost: number;
  private reportedLost = 0;
  private returned = 0;
  private frames = 0;

  constructor(receiver: Receiver, start: Start, caller: Caller, channel: Channel) {
    this.receiver = receiver;
    this.channel = channel;
    this.caller = caller;
    this.wait = receiver.waitFrom(start.offset);
    this.start = start;
    this.next = start.offset;
    this.lost = start.lost;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { receiver, wait } = this;
    const ending = await this.stream(signal).catch((error: unknown) => {
      if (!signal.aborted) throw error;
    });
    if (receiver.framed && wait.unfinishedAt < this.next) {
      const payload = receiver.bytes(wait.unfinishedAt, this.next);
      await this.sendFrame({ payload }, { partial: true, parsed: undefined });
    }
    await this.send(this.summary(ending ?? undefined));
  }

  private async stream(signal: AbortSignal): Promise<ScanResult["stop"]> {
    const { receiver, wait } = this;
    const { timeout_ms = Number.POSITIVE_INFINITY, no_new_rx_timeout_ms: idleMs } = receiver.args;
    const leftMs = (): number => this.beganMs + timeout_ms - performance.now();
    const slicer = new TimeSlicer(signal);
    for (;;) {
      const round = { maxBytes: receiver.maxBytes, eager: true, timeoutMs: leftMs(), idleMs, signal };
      const { stop, from, next, lost, frames } = await wait.run(round);
      this.next = next;
      this.lost += lost;
      for (const frame of frames)
        await this.sendFrame(frame, { matched: (stop === "match" && frame === frames.at(-1)) || undefined });
      if (!receiver.framed && next > from) await this.sendChunk(receiver.bytes(from, next));
      if (stop !== "data") return stop;
      if (leftMs() <= 0) return "timeout";
      if (slicer.due) await slicer.pause();
    }
  }

  private sendChunk(bytes: Buffer): Promise<void> {
    const bytes_lost = this.lost - this.reportedLost || undefined;
    this.reportedLost = this.lost;
    this.returned += bytes.length;
    return this.send({ ...this.receiver.encoded(bytes), bytes_read: bytes.length, bytes_lost });
  }

  private sendFrame(frame: Parameters<Receiver["frameFields"]>[0], more: Fields): Promise<void> {
    this.returned += frame.payload.length;
    return this.send({ ...this.receiver.frameFields(frame, this.frames++), ...more });
  }

  private send(fields: Fields): Promise<void> {
    const { name } = this.receiver.view.port;
    return this.channel.send(`serial:${name}`, { connection_id: name, ...fields });
  }

  private summary(stop: ScanResult["stop"] | undefined): Fields {
    const { receiver, wait, start, next } = this;
    const { view } = receiver;
    const contextStart = stop === "match" ? receiver.contextStart(wait, start.offset) : undefined;
    return {
      ...receiver.finish(wait, stop ?? "disconnect", contextStart ?? start.offset),
      ...(stop === undefined && { stop_reason: "cancelled" }),
      ...(contextStart !== undefined && receiver.encoded(receiver.bytes(contextStart, wait.match?.end ?? next))),
      truncated: false,
      bytes_observed: next - start.offset,
      bytes_returned: this.returned,
      elapsed_ms: Math.round(performance.now() - this.beganMs),
      timeout_ms: receiver.args.timeout_ms ?? null,
      from_offset: next > start.offset ? view.clientOffset(start.offset) : null,
      next_offset: view.clientOffset(next),
      bytes_lost: this.lost,
      frames_emitted: this.frames,
      ...view.ringFields(this.caller),
    };
  }
}
