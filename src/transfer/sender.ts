import {
  ACK,
  CAN,
  EOT,
  encodeBlock,
  encodeFileHeader,
  LONG_BLOCK,
  MAX_ATTEMPTS,
  NAK,
  PAD,
  type ProtocolOptions,
  SHORT_BLOCK,
  type TransferStats,
  WANT_CRC,
} from "./blocks.ts";
import type { OutgoingFile } from "./files.ts";
import { after, type Link } from "./link.ts";

/** The receiver's answer. "noise" is any other byte, such as a damaged ACK or console text. */
type Reply = typeof ACK | typeof NAK | typeof WANT_CRC | "noise" | "silence";

const REPLY_TIMEOUT_MS = 10_000;
const MAX_SILENCES = 3;
/** A `C` counts as a request only if this much silence follows it. Console text may contain the letter too. */
const REQUEST_QUIET_MS = 100;
/** How long an ACK may still follow noise, or a request that crossed our block. U-Boot gives up after 2 s. */
const LATE_ACK_MS = 1000;
/** How long a receiver may still answer XMODEM's EOT after noise, which is more often the prompt that follows it. */
const EOT_REPLY_MS = 4000;
/** lrzsz flushes its terminal just after each ACK. If replies come this fast, pause, or the flush drops the next block. */
const INSTANT_REPLY_MS = 5;
const FLUSH_PAUSE_MS = 2;

export class Sender {
  private readonly link: Link;
  private readonly options: ProtocolOptions;
  private readonly stats: TransferStats = { check: "crc", retries: 0, notes: [] };
  private acknowledged = 0;

  constructor(link: Link, options: ProtocolOptions) {
    this.link = link;
    this.options = options;
  }

  async send({ name, data, modified }: OutgoingFile): Promise<TransferStats> {
    const { method, progress } = this.options;
    const check = (await this.awaitReceiver()) === NAK ? "checksum" : "crc";
    this.stats.check = check;
    progress(0, data.length);
    if (method === "ymodem") {
      await this.deliver(encodeBlock(0, encodeFileHeader(name, data.length, modified), check, 0), true);
      // U-Boot asks for the data only after a timeout of 4 s, but takes it at once.
      await this.awaitRequest(LATE_ACK_MS);
    }

    // A receiver too old for CRCs is too old for long blocks.
    const long = method !== "xmodem" && check === "crc";
    for (let number = 1; this.acknowledged < data.length; number++) {
      const size = long && data.length - this.acknowledged > LONG_BLOCK - SHORT_BLOCK ? LONG_BLOCK : SHORT_BLOCK;
      const piece = data.subarray(this.acknowledged, this.acknowledged + size);
      await this.deliver(encodeBlock(number, piece, check, PAD), number === 1);
      this.acknowledged += piece.length;
      progress(this.acknowledged, data.length);
    }

    const padding = -data.length & (SHORT_BLOCK - 1);
    if (method !== "ymodem" && padding > 0) {
      this.stats.notes.push(`XMODEM sends no length, so ${padding} bytes of 0x1A follow the file.`);
    }
    if (!(await this.finish())) {
      this.stats.notes.push("Every block was acknowledged, but the end of the transfer was not. Check the device.");
    }
    return this.stats;
  }

  private async awaitReceiver(): Promise<Reply> {
    const { startTimeoutMs } = this.options;
    const deadline = after(startTimeoutMs);
    do {
      const reply = await this.readReply(deadline, { starting: true });
      if (reply === NAK || reply === WANT_CRC) return reply;
    } while (performance.now() < deadline);
    throw this.link.failure(
      "transfer_timeout",
      `No receiver asked for the file within ${startTimeoutMs / 1000} s.`,
      "Start one on the device with `command`, such as `loady` or `loadx` in U-Boot, or `rb` or `rx FILE` in a shell. At a shell or MicroPython, give remote_path instead.",
    );
  }

  private async awaitRequest(timeoutMs: number): Promise<boolean> {
    const deadline = after(timeoutMs);
    let reply = await this.readReply(deadline);
    while (reply === ACK) reply = await this.readReply(deadline);
    return reply === NAK || reply === WANT_CRC;
  }

  /** Sends a block until it is acknowledged. The `first` block may cross a repeated start request, which is no refusal. */
  private async deliver(block: Buffer, first: boolean): Promise<void> {
    const start = performance.now();
    let silences = 0;
    let mayBeAckedTwice = false;
    for (let attempt = 0; attempt < MAX_ATTEMPTS && silences < MAX_SILENCES; attempt++) {
      if (attempt > 0) this.stats.retries++;
      await this.link.write(block);
      const sentAt = performance.now();
      let reply = await this.readReply(after(REPLY_TIMEOUT_MS), { afterNoiseMs: LATE_ACK_MS });
      const refused = reply === NAK || reply === WANT_CRC;
      if (first && refused && (await this.readReply(after(LATE_ACK_MS))) === ACK) reply = ACK;
      if (reply === ACK) {
        // An ACK has no block number, so a second ACK for this block would seem to acknowledge the next.
        if (mayBeAckedTwice) await this.skipAcks(Math.min(performance.now() - start, REPLY_TIMEOUT_MS));
        else if (performance.now() - sentAt < INSTANT_REPLY_MS) await this.skipAcks(FLUSH_PAUSE_MS);
        return;
      }
      mayBeAckedTwice ||= first || !refused;
      silences = reply === "silence" ? silences + 1 : 0;
    }
    throw silences === MAX_SILENCES
      ? this.link.failure(
          "transfer_timeout",
          `The receiver stopped answering after ${this.acknowledged} bytes.`,
          "Check that the device is still running, then start again.",
        )
      : this.link.failure(
          "transfer_failed",
          `The receiver did not accept a block in ${MAX_ATTEMPTS} tries, after ${this.acknowledged} bytes.`,
          "Check that `method` is the receiver's, that the line passes all 8 bits, and that flow_control is not software.",
        );
  }

  private async finish(): Promise<boolean> {
    const batch = this.options.method === "ymodem";
    if ((await this.deliverLast(Buffer.of(EOT), batch ? Infinity : EOT_REPLY_MS)) !== ACK) return false;
    if (batch) {
      if (!(await this.awaitRequest(REPLY_TIMEOUT_MS))) return false;
      const reply = await this.deliverLast(encodeBlock(0, Buffer.alloc(0), this.stats.check, 0), LATE_ACK_MS);
      // The file's end is confirmed already, and console text means that the receiver has left.
      if (reply !== ACK) return reply === "noise";
    }
    // U-Boot acknowledges EOT twice.
    await this.skipAcks(REQUEST_QUIET_MS);
    return true;
  }

  /**
   * Sends EOT or the closing block, and repeats it only on request. A receiver that flushes its terminal as it exits
   * loses its last ACK, and the shell behind it would take another EOT as Ctrl-D.
   */
  private async deliverLast(bytes: Buffer, afterNoiseMs: number): Promise<Reply> {
    let reply: Reply = NAK;
    for (let attempt = 0; attempt < MAX_ATTEMPTS && (reply === NAK || reply === WANT_CRC); attempt++) {
      await this.link.write(bytes);
      reply = await this.readReply(after(REPLY_TIMEOUT_MS), { afterNoiseMs });
    }
    return reply;
  }

  private async skipAcks(withinMs: number): Promise<void> {
    const deadline = after(withinMs);
    while ((await this.link.peek(deadline)) === ACK) await this.link.take(1, 0);
  }

  /** Reads the receiver's next answer. While `starting`, leftovers of an earlier transfer are skipped and the newest request counts. */
  private async readReply(deadline: number, { starting = false, afterNoiseMs = Infinity } = {}): Promise<Reply> {
    let request: { reply: Reply; confirmedAt: number } | undefined;
    let giveUpAt = deadline;
    let previous = "";
    let otherwise: Reply = "silence";
    for (;;) {
      const byte = await this.link.next(
        request ? Math.min(request.confirmedAt, giveUpAt + REQUEST_QUIET_MS) : giveUpAt,
      );
      if (byte === undefined) break;
      if (!starting && (byte === ACK || byte === NAK)) {
        this.link.claim();
        return byte;
      }
      if (byte === CAN && !starting) await this.link.checkCancelled();
      const endsWord = /[0-9A-BD-Za-z]/.test(previous);
      if (byte === NAK || (byte === WANT_CRC && !endsWord)) {
        request = { reply: byte, confirmedAt: request?.confirmedAt ?? after(REQUEST_QUIET_MS) };
      } else {
        request = undefined;
        otherwise = "noise";
        giveUpAt = Math.min(giveUpAt, after(afterNoiseMs));
      }
      previous = String.fromCharCode(byte);
    }
    if (request) this.link.claim();
    return request?.reply ?? otherwise;
  }
}
