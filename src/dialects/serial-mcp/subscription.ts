import { Breather } from "../../base/breather.ts";
import type { Caller } from "../../connection/caller.ts";
import type { Channel, Fields } from "../../tools/tool.ts";
import type { ByteWait, Scanned } from "../byte-wait.ts";
import type { Reception, Start } from "./reception.ts";

/** Passes a port's output to one client as logging notifications, and ends with a summary. */
export class Subscription {
  private readonly reception: Reception;
  private readonly channel: Channel;
  private readonly caller: Caller;
  private readonly wait: ByteWait;
  private readonly start: Start;
  private readonly beganMs = performance.now();
  private next: number;
  private lost: number;
  private toldLost = 0;
  private returned = 0;
  private frames = 0;

  constructor(reception: Reception, start: Start, caller: Caller, channel: Channel) {
    this.reception = reception;
    this.channel = channel;
    this.caller = caller;
    this.wait = reception.waitFrom(start.offset);
    this.start = start;
    this.next = start.offset;
    this.lost = start.lost;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { reception, wait } = this;
    const ending = await this.stream(signal).catch((error: unknown) => {
      if (!signal.aborted) throw error;
    });
    if (reception.framed && wait.unfinishedAt < this.next) {
      const payload = reception.bytes(wait.unfinishedAt, this.next);
      await this.sendFrame({ payload }, { partial: true, parsed: undefined });
    }
    await this.send(this.summary(ending ?? undefined));
  }

  private async stream(signal: AbortSignal): Promise<Scanned["stop"]> {
    const { reception, wait } = this;
    const { timeout_ms = Number.POSITIVE_INFINITY, no_new_rx_timeout_ms: idleMs } = reception.args;
    const leftMs = (): number => this.beganMs + timeout_ms - performance.now();
    const breather = new Breather(signal);
    for (;;) {
      const round = { maxBytes: reception.maxBytes, eager: true, timeoutMs: leftMs(), idleMs, signal };
      const { stop, from, next, lost, frames } = await wait.run(round);
      this.next = next;
      this.lost += lost;
      for (const frame of frames)
        await this.sendFrame(frame, { matched: (stop === "match" && frame === frames.at(-1)) || undefined });
      if (!reception.framed && next > from) await this.sendChunk(reception.bytes(from, next));
      if (stop !== "data") return stop;
      if (leftMs() <= 0) return "timeout";
      if (breather.due) await breather.breathe();
    }
  }

  private sendChunk(bytes: Buffer): Promise<void> {
    const bytes_lost = this.lost - this.toldLost || undefined;
    this.toldLost = this.lost;
    this.returned += bytes.length;
    return this.send({ ...this.reception.encoded(bytes), bytes_read: bytes.length, bytes_lost });
  }

  private sendFrame(frame: Parameters<Reception["frameFields"]>[0], more: Fields): Promise<void> {
    this.returned += frame.payload.length;
    return this.send({ ...this.reception.frameFields(frame, this.frames++), ...more });
  }

  private send(fields: Fields): Promise<void> {
    const { name } = this.reception.session.port;
    return this.channel.send(`serial:${name}`, { connection_id: name, ...fields });
  }

  private summary(stop: Scanned["stop"] | undefined): Fields {
    const { reception, wait, start, next } = this;
    const { session } = reception;
    const contextStart = stop === "match" ? reception.contextStart(wait, start.offset) : undefined;
    return {
      ...reception.conclude(wait, stop ?? "disconnect", contextStart ?? start.offset),
      ...(stop === undefined && { stop_reason: "cancelled" }),
      ...(contextStart !== undefined && reception.encoded(reception.bytes(contextStart, wait.match?.end ?? next))),
      truncated: false,
      bytes_observed: next - start.offset,
      bytes_returned: this.returned,
      elapsed_ms: Math.round(performance.now() - this.beganMs),
      timeout_ms: reception.args.timeout_ms ?? null,
      from_offset: next > start.offset ? session.shown(start.offset) : null,
      next_offset: session.shown(next),
      bytes_lost: this.lost,
      frames_emitted: this.frames,
      ...session.ringFields(this.caller),
    };
  }
}
