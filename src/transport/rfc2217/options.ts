import { COM_PORT } from "./com-port.ts";
import { DO, DONT, negotiation, WILL, WONT } from "./telnet.ts";

const BINARY = 0;
const SUPPRESS_GO_AHEAD = 3;
const WANTED = [BINARY, SUPPRESS_GO_AHEAD, COM_PORT];

/** Telnet option negotiation that cannot loop: only a change of state is answered. */
export class TelnetOptions {
  /** Whether the server takes RFC 2217 commands; undefined until it says. */
  comPort: boolean | undefined;
  private readonly ours = new Set([COM_PORT]);
  private readonly theirs = new Set<number>();
  /** Replies wait until the server agrees to RFC 2217, since a raw server would pass them to its device. */
  private readonly replies = new Map<string, Buffer>();

  /** The shortest request that makes a silent server start negotiating. */
  greeting(): Buffer {
    return negotiation(WILL, COM_PORT);
  }

  /** Returns what to send. */
  receive(verb: number, option: number): Buffer {
    this.answer(verb, option);
    if (option === COM_PORT && this.comPort === undefined && (verb === DO || verb === DONT)) {
      this.comPort = verb === DO;
      // Asks for binary both ways, unless the server has already.
      this.answer(DO, BINARY);
      this.answer(WILL, BINARY);
    }
    if (!this.comPort) return Buffer.alloc(0);
    const bytes = Buffer.concat([...this.replies.values()]);
    this.replies.clear();
    return bytes;
  }

  private answer(verb: number, option: number): void {
    const [enabled, yes, no] = verb === DO || verb === DONT ? [this.ours, WILL, WONT] : [this.theirs, DO, DONT];
    const asked = verb === DO || verb === WILL;
    if (asked === enabled.has(option)) return;
    const agreed = asked && WANTED.includes(option);
    if (agreed) enabled.add(option);
    else enabled.delete(option);
    this.replies.set(`${yes} ${option}`, negotiation(agreed ? yes : no, option));
  }
}
