import type { LogInput, LogMessage, LogPage, LogPlace, LogQuery, LogReply, RecordedJournal } from "../log-messages.ts";
import { openSocket, UI_ENDED } from "./socket.ts";

const ENDED: LogReply = { problem: UI_ENDED };

/** The page's requests for recorded output. */
export class LogClient {
  private readonly waiting = new Map<number, (reply: LogReply) => void>();
  private readonly listed: (journals: RecordedJournal[]) => void;
  private lastId = 0;
  private searchId = 0;
  private ended = false;
  private readonly socket = openSocket<LogMessage, LogInput>(
    "log",
    (message) => ("journals" in message ? this.listed(message.journals) : this.waiting.get(message.id)?.(message)),
    () => {
      this.ended = true;
      for (const take of this.waiting.values()) take(ENDED);
    },
  );

  constructor(listed: (journals: RecordedJournal[]) => void) {
    this.listed = listed;
  }

  list(): void {
    this.socket.send({ list: true });
  }

  /** Rejects with an error whose message is for the person. */
  page(name: string, place: LogPlace): Promise<LogPage> {
    return new Promise((resolve, reject) => {
      const id = ++this.lastId;
      this.request({ id, name, place }, (reply) => {
        this.waiting.delete(id);
        if ("page" in reply) resolve(reply.page);
        else if ("problem" in reply) reject(new Error(reply.problem));
      });
    });
  }

  /** Cancels the last search, whose `take` is not called again. */
  find(name: string, find: LogQuery, take: (reply: LogReply) => void): void {
    this.waiting.delete(this.searchId);
    this.searchId = ++this.lastId;
    this.request({ id: this.searchId, name, find }, take);
  }

  private request(input: LogInput & { id: number }, take: (reply: LogReply) => void): void {
    this.waiting.set(input.id, take);
    if (this.ended) take(ENDED);
    else this.socket.send(input);
  }
}
