import type { Socket } from "node:net";
import { BenchError, unsupported } from "../../base/errors.ts";
import { SocketStream } from "../tcp.ts";
import type { EndReason, TransportSink } from "../transport.ts";
import { COMMAND, decodeAnswer, encodeMessage, type Message } from "./com-port.ts";
import { TelnetOptions } from "./options.ts";
import { escapeData, TelnetParser } from "./telnet.ts";

const ANSWER_TIMEOUT_MS = 3000;
/** The most data accepted before the server's first answer. No serial port yields this much in a round trip. */
const MAX_EARLY_BYTES = 1024 * 1024;
const MAX_ANSWERS = 64;
/** Past this much unsent output, the server is not reading, and its negotiation goes unanswered. */
const MAX_UNSENT_BYTES = 1024 * 1024;
const QUOTED_BYTES = 200;
/** Every server answers a baud query, in order, so its answer also confirms the commands before it. */
const ASK_BAUD: Message = { command: COMMAND.baud, value: 0 };

/** A telnet connection that carries a port's data, and RFC 2217 commands one exchange at a time. */
export class TelnetSession {
  readonly stream: SocketStream;
  /** The modem lines as the server last reported them. */
  modemState: number | undefined;
  private readonly socket: Socket;
  private readonly url: string;
  private readonly sink: TransportSink;
  private readonly parser = new TelnetParser();
  private readonly options = new TelnetOptions();
  /** Text before the first answer may be the server's refusal, which is not the device's output. */
  private early: Buffer[] | undefined = [];
  private earlyBytes = 0;
  private answers: Message[] = [];
  private baudAnswersDue = 0;
  private turn: Promise<unknown> = Promise.resolve();
  private changed: (() => void) | undefined;
  private over = false;
  private end: EndReason | undefined;
  private reportsEnd = false;

  constructor(socket: Socket, url: string, sink: TransportSink) {
    this.socket = socket;
    this.url = url;
    this.sink = sink;
    const wire: TransportSink = {
      data: (chunk) => this.receive(chunk),
      ended: (reason) => {
        this.end = reason;
        this.over = true;
        this.changed?.();
        if (this.reportsEnd) sink.ended(reason);
      },
    };
    this.stream = new SocketStream(socket, url, wire, escapeData);
  }

  async negotiate(): Promise<void> {
    this.socket.write(this.options.greeting());
    await this.until(() => this.options.comPort !== undefined || this.earlyBytes > MAX_EARLY_BYTES);
    if (this.options.comPort) return;
    if (this.over) throw this.endedError();
    throw unsupported(
      `${this.url} ${this.options.comPort === false ? "speaks telnet without RFC 2217" : "does not answer as an RFC 2217 server"}.`,
      "For a raw server use tcp:// instead. In ser2net, set the accepter to telnet(rfc2217),tcp,PORT. A server that is busy with another client may also stay silent.",
    );
  }

  /** Until this is called, the connection's end is only an error of opening. */
  opened(): void {
    if (this.end) throw this.endedError();
    this.reportsEnd = true;
  }

  /** Sends the messages in one packet, and returns the answers that came until the server had dealt with them all. */
  exchange(messages: Message[]): Promise<Message[]> {
    const result = this.turn.then(() => this.ask([...messages, ASK_BAUD]));
    this.turn = result.catch(() => undefined);
    return result;
  }

  /** Sends without waiting for an answer. */
  tell(messages: Message[]): void {
    if (this.socket.writable) this.socket.write(Buffer.concat(messages.map(encodeMessage)));
  }

  close(): Promise<void> {
    this.over = true;
    this.changed?.();
    return this.stream.close();
  }

  private async ask(messages: Message[]): Promise<Message[]> {
    if (this.over) throw this.endedError();
    this.answers = [];
    this.baudAnswersDue += messages.filter(({ command }) => command === COMMAND.baud).length;
    this.tell(messages);
    if (await this.until(() => this.baudAnswersDue === 0)) return this.answers;
    if (this.over) throw this.endedError();
    // An answer that never comes must not make every later exchange wait for it.
    this.baudAnswersDue = 0;
    throw new BenchError(
      "no_answer",
      `${this.url} did not acknowledge a command in ${ANSWER_TIMEOUT_MS / 1000} s.`,
      "The server may not support the setting, or may still be sending earlier output to the device. Try again.",
    );
  }

  /** False when the time ran out or the connection ended first. */
  private until(condition: () => boolean): Promise<boolean> {
    return new Promise((resolve) => {
      const finish = (): void => {
        clearTimeout(timer);
        this.changed = undefined;
        resolve(condition());
      };
      const timer = setTimeout(finish, ANSWER_TIMEOUT_MS);
      this.changed = (): void => {
        if (this.over || condition()) finish();
      };
      this.changed();
    });
  }

  private receive(chunk: Buffer): void {
    for (const event of this.parser.push(chunk)) {
      if (event.type === "data") {
        this.onData(event.bytes);
      } else if (event.type === "subnegotiation") {
        this.onAnswer(decodeAnswer(event.bytes));
      } else {
        const reply = this.options.receive(event.verb, event.option);
        if (reply.length > 0 && this.socket.writable && this.socket.writableLength < MAX_UNSENT_BYTES) {
          this.socket.write(reply);
        }
      }
    }
    this.changed?.();
  }

  private onData(bytes: Buffer): void {
    if (!this.early) {
      this.sink.data(bytes);
      return;
    }
    this.early.push(bytes);
    this.earlyBytes += bytes.length;
    if (this.earlyBytes > MAX_EARLY_BYTES && this.options.comPort) this.deliverEarly();
  }

  private onAnswer(answer: Message | undefined): void {
    if (!answer || !this.options.comPort) return;
    this.deliverEarly();
    if (answer.command === COMMAND.modemState) this.modemState = answer.value;
    else if (this.answers.length < MAX_ANSWERS) this.answers.push(answer);
    if (answer.command === COMMAND.baud && this.baudAnswersDue > 0) this.baudAnswersDue--;
  }

  private deliverEarly(): void {
    const early = this.early ?? [];
    this.early = undefined;
    for (const bytes of early) this.sink.data(bytes);
  }

  private endedError(): BenchError {
    if (this.reportsEnd) {
      return new BenchError("disconnected", `${this.url} is no longer connected.`, "Check `status`, then try again.");
    }
    const said = Buffer.concat(this.early ?? [])
      .subarray(-QUOTED_BYTES)
      .toString()
      .trim();
    const message = `${this.url} closed the connection${said ? `, saying ${JSON.stringify(said)}` : ""}.`;
    return /in use/i.test(said)
      ? new BenchError(
          "port_busy",
          message,
          "Close the server's other client. With kickolduser, ser2net lets the newest one in.",
        )
      : new BenchError(
          "port_not_found",
          message,
          `Check that the server's serial device is plugged in, and that it may open it.${said ? "" : " It may also be busy with another client."}`,
        );
  }
}
