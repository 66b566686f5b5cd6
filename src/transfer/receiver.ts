import { BenchError } from "../base/errors.ts";
import { QUIET_MS, type ReceivedBlock, readArrival } from "./block-reader.ts";
import {
  ACK,
  type Check,
  decodeFileHeader,
  MAX_ATTEMPTS,
  NAK,
  PAD,
  type ProtocolOptions,
  type TransferStats,
  WANT_CRC,
} from "./blocks.ts";
import { checkSize } from "./files.ts";
import { after, type Link } from "./link.ts";

export interface Received extends TransferStats {
  data: Buffer;
  senderName?: string;
}

const REQUEST_INTERVAL_MS = 2000;
const BLOCK_TIMEOUT_MS = 3000;
/** After this many unanswered CRC requests, an XMODEM sender is also offered plain checksums. */
const CRC_REQUESTS = 3;

export class Receiver {
  private readonly link: Link;
  private readonly options: ProtocolOptions;
  private readonly stats: TransferStats = { check: "crc", retries: 0, notes: [] };
  private readonly pieces: Buffer[] = [];
  private length = 0;

  constructor(link: Link, options: ProtocolOptions) {
    this.link = link;
    this.options = options;
  }

  async receive(): Promise<Received> {
    const first = await this.awaitSender();
    if (this.options.method !== "ymodem") {
      if (first !== "end" && first.number !== 1) throw this.wrongFirstBlock(first.number);
      await this.receiveData(first, undefined);
      return { ...this.stats, data: this.assemble(undefined) };
    }

    if (first === "end" || first.number !== 0) throw this.wrongFirstBlock(first === "end" ? 1 : first.number);
    const header = decodeFileHeader(first.data);
    if (header?.size !== undefined) checkSize("The sender's file", header.size);
    await this.answer(ACK);
    if (!header) {
      this.link.peerWaiting = false;
      throw this.link.failure("transfer_failed", "The sender had no file to send.", "Check its name on the device.");
    }
    await this.answer(WANT_CRC);
    await this.receiveData(await this.nextBlock(), header.size);
    const data = this.assemble(header.size);
    await this.endBatch();
    return { ...this.stats, data, senderName: header.name };
  }

  private async awaitSender(): Promise<ReceivedBlock | "end"> {
    const { method, startTimeoutMs } = this.options;
    const deadline = after(startTimeoutMs);
    await this.skipConsoleText(Math.min(deadline, after(REQUEST_INTERVAL_MS)));
    const checks: Check[] = ["crc"];
    let unanswered = 0;
    let damaged = 0;
    let ended = false;
    do {
      const offerChecksum = method !== "ymodem" && unanswered >= CRC_REQUESTS && (unanswered - CRC_REQUESTS) % 2 === 0;
      if (offerChecksum) checks[1] = "checksum";
      await this.answer(offerChecksum || ended ? NAK : WANT_CRC);
      const wait = Math.min(after(REQUEST_INTERVAL_MS), Math.max(deadline, after(QUIET_MS)));
      const arrival = await readArrival(this.link, wait, method === "ymodem" ? 0 : 1, checks);
      if (typeof arrival === "object") {
        this.stats.check = arrival.check;
        return arrival;
      }
      if (arrival === "end" && ended) return arrival;
      ended = arrival === "end";
      if (arrival === "nothing") unanswered++;
      if (arrival === "damaged") {
        this.stats.retries++;
        if (++damaged === MAX_ATTEMPTS) throw this.noisyLineError();
      }
    } while (performance.now() < deadline);
    if (damaged > 0) throw this.noisyLineError();
    throw this.link.failure(
      "transfer_timeout",
      `No sender began within ${startTimeoutMs / 1000} s.`,
      "Start one on the device with `command`, such as `sb FILE` for YMODEM or `sx FILE` for XMODEM. At a shell or MicroPython, give remote_path instead.",
    );
  }

  /** Waits for silence, because a sender that is still starting would miss the first request. Also skips leftovers of an earlier transfer. */
  private async skipConsoleText(deadline: number): Promise<void> {
    while ((await this.link.next(Math.min(after(QUIET_MS), deadline))) !== undefined);
  }

  private async receiveData(first: ReceivedBlock | "end", size: number | undefined): Promise<void> {
    for (let block = first; block !== "end"; block = await this.nextBlock()) {
      this.length += block.data.length;
      checkSize("The download", this.length);
      this.pieces.push(block.data);
      await this.answer(ACK);
      const known = this.holdsMoreThan(size) ? undefined : size;
      this.options.progress(Math.min(this.length, known ?? Infinity), known);
    }
    if (size !== undefined && this.length < size) {
      throw this.link.failure(
        "transfer_failed",
        `The sender stopped after ${this.length} of the ${size} bytes it announced.`,
        "Check that the file is not changing on the device, then start again.",
      );
    }
    await this.answer(ACK);
  }

  private async nextBlock(): Promise<ReceivedBlock | "end"> {
    const number = this.pieces.length + 1;
    const afterHeader = number === 1;
    let ended = false;
    let damaged = false;
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const arrival = await readArrival(this.link, after(BLOCK_TIMEOUT_MS), number, [this.stats.check]);
      if (arrival === "end") {
        // NAK the first EOT: noise can make one, but only a real sender repeats it.
        if (ended) return arrival;
        ended = true;
        await this.answer(NAK);
        continue;
      }
      if (typeof arrival === "object" && arrival.number === (number & 0xff)) return arrival;
      this.stats.retries++;
      damaged ||= arrival !== "nothing";
      if (typeof arrival === "string") await this.answer(afterHeader ? WANT_CRC : NAK);
      else if (arrival.number !== ((number - 1) & 0xff)) throw this.outOfSequence(arrival.number, number & 0xff);
      // This is the previous block again. If more data follows, the sender did get the ACK, and a second one would
      // acknowledge the next block.
      else if ((await this.link.peek(after(QUIET_MS))) === undefined) {
        await this.answer(...(afterHeader ? [ACK, WANT_CRC] : [ACK]));
      }
    }
    if (damaged) throw this.noisyLineError();
    throw this.link.failure(
      "transfer_timeout",
      `The sender fell silent after ${this.length} bytes.`,
      "Check that the device is still running, then start again.",
    );
  }

  /** Ends a YMODEM batch. The file is already complete, so a failure here is only a note. */
  private async endBatch(): Promise<void> {
    try {
      for (let attempt = 0; attempt < CRC_REQUESTS; attempt++) {
        await this.answer(WANT_CRC);
        const arrival = await readArrival(this.link, after(BLOCK_TIMEOUT_MS), 0, ["crc"]);
        if (arrival === "end") await this.answer(ACK);
        if (typeof arrival === "string") continue;
        const next = decodeFileHeader(arrival.data);
        if (!next) return await this.answer(ACK);
        this.stats.notes.push(`A transfer takes one file. The next, ${JSON.stringify(next.name)}, was cancelled.`);
        return await this.link.cancel();
      }
    } catch (error) {
      if (!(error instanceof BenchError)) throw error;
    }
    this.stats.notes.push("The file is whole, but the sender did not end its batch.");
  }

  private assemble(size: number | undefined): Buffer {
    const data = Buffer.concat(this.pieces);
    if (this.holdsMoreThan(size)) this.stats.notes.push(`The sender announced ${size} bytes but sent more.`);
    else if (size !== undefined) return data.subarray(0, size);
    const padding = data.length - 1 - data.findLastIndex((byte) => byte !== PAD);
    if (padding > 0) {
      this.stats.notes.push(
        `The last ${padding} bytes are 0x1A, probably padding. They were kept, as they may be data.`,
      );
    }
    return data;
  }

  /** True if a whole block lies past the announced size, as with a file that grew or one in /proc. */
  private holdsMoreThan(size: number | undefined): boolean {
    const last = this.pieces.at(-1);
    return size !== undefined && last !== undefined && this.length - last.length >= size;
  }

  private answer(...bytes: number[]): Promise<void> {
    return this.link.write(Buffer.from(bytes));
  }

  private wrongFirstBlock(number: number): BenchError {
    if (number > 1) return this.outOfSequence(number, this.options.method === "ymodem" ? 0 : 1);
    const actual = number === 0 ? "ymodem" : "xmodem";
    return this.link.failure("transfer_failed", `The sender uses ${actual.toUpperCase()}.`, `Use method "${actual}".`);
  }

  private outOfSequence(got: number, wanted: number): BenchError {
    return this.link.failure("transfer_failed", `Block ${got} came in place of block ${wanted}.`, "Start again.");
  }

  private noisyLineError(): BenchError {
    return this.link.failure(
      "transfer_failed",
      `A block kept arriving damaged, after ${this.length} bytes.`,
      "Check that the line passes all 8 bits, that flow_control is not software, and that nothing else prints on it.",
    );
  }
}
