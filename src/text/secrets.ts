import { findCredentials, isCredentialName, withoutQuoting } from "../base/credentials.ts";

export const MASK = 0x2a;
const [BACKSPACE, LF, CR, ESC, SPACE] = [0x08, 0x0a, 0x0d, 0x1b, 0x20];
/** What `grep --color` or a shell's highlighting puts inside a word. The data may end in the middle of one. */
const COLOURS = /\x1b(?:\[[\d;:]*(?:[mK]|$)|$)/g;
const COLOUR = new RegExp(`^${COLOURS.source}`);
const LONGEST_COLOUR_BYTES = 48;
/** How long output that could be the start of a secret waits for the rest. */
const HOLD_MS = 500;
/** A shorter secret occurs all over ordinary output, so it is only masked around the time of its echo. */
const SHORT_BYTES = 4;
const SHORT_LIFE_MS = 2000;
/** For this long after a command with a secret is sent, its echo is also recognised across a line wrap. */
const WRAPPED_ECHO_MS = 5000;
const NARROWEST_TERMINAL = 16;
const LONGEST_WRAP_BYTES = 5;
const LABEL_CHARACTERS = 64;
/** @limit Secrets masked on a connection. @past The oldest is masked no longer. */
const SECRETS_KEPT = 256;

/** Factory passwords and names in code, which a device also prints as ordinary words. */
const COMMON_WORD =
  /^(?:root|admin|user|guest|test|pass|password|default|linux|debian|ubuntu|raspberry|0000|1234|[a-z]+(?:[_.][a-z]+)+)$/;

/** These names also have everyday meanings, as in a test's `pass=1500` or a parser's `token=next`. */
const EVERYDAY_ASSIGNMENT = /^-*(?:token|secret|auth|pass|TOKEN|SECRET|AUTH|PASS)\W+(?:[a-z]{1,8}|\d{1,5})$/;

interface Secret {
  bytes: Buffer;
  /** The first bytes are a label such as `-p `, which must match but is not masked. */
  labelBytes: number;
  untilMs: number;
  mayWrapUntilMs: number;
  /** True until the secret is sent. It does not expire while it waits for a prompt, a line ending or an approval. */
  unsent: boolean;
}

/** A secret's position in some data. `whole` is false if the data ends before the secret does. */
interface Match {
  maskFrom: number;
  end: number;
  whole: boolean;
}

/** True for a password that must not be masked everywhere: that would hide prompts and paths, and so reveal it. */
export function isCommonWord(password: string): boolean {
  return password.length < SHORT_BYTES || COMMON_WORD.test(password);
}

function expiryOf(secret: Buffer): number {
  return secret.length < SHORT_BYTES ? performance.now() + SHORT_LIFE_MS : Number.POSITIVE_INFINITY;
}

/** If a line editor's wrap at the right margin starts at `at`, returns where it ends. */
function wrapEnd(data: Buffer, at: number): number | undefined {
  let end = data[at] === SPACE ? at + 1 : at;
  if (end === data.length) return end;
  if (data[end] === BACKSPACE && end > at) return end + 1;
  if (data[end] !== CR) return undefined;
  end += data[end + 1] === CR ? 2 : 1;
  return data[end] === LF ? end + 1 : end;
}

/** If a colour code starts at `at`, returns where it ends. */
function colourEnd(data: Buffer, at: number): number | undefined {
  const colour = data[at] === ESC && COLOUR.exec(data.toString("latin1", at, at + LONGEST_COLOUR_BYTES));
  return colour ? at + colour[0].length : undefined;
}

/** True for a byte of a colour code, such as its final `m`, which is no letter on the screen. */
function isInColour(data: Buffer, at: number): boolean {
  for (let start = at; start >= Math.max(0, at - LONGEST_COLOUR_BYTES); start--)
    if (data[start] === ESC) return (colourEnd(data, start) ?? 0) > at;
  return false;
}

function matchAt(data: Buffer, start: number, secret: Secret, mayWrap: boolean): Match | undefined {
  const { bytes, labelBytes } = secret;
  const matchRest = (from: number, first: number, nextWrap: number, maskFrom: number): Match | undefined => {
    let [at, index, masked] = [from, first, maskFrom];
    while (index < bytes.length) {
      if (data[at] === bytes[index]) {
        if (index++ === labelBytes) masked = at;
        at++;
      } else {
        const end = colourEnd(data, at);
        if (end === undefined || isInColour(data, start)) break;
        at = end;
      }
    }
    if (index === bytes.length || at === data.length)
      return { maskFrom: masked, end: at, whole: index === bytes.length };
    const end = index >= nextWrap ? wrapEnd(data, at) : undefined;
    if (end === undefined) return undefined;
    const afterWrap = (next: number): Match | undefined => matchRest(next, index, index + NARROWEST_TERMINAL, masked);
    // Readline may print the character at the margin on both rows.
    return afterWrap(end) ?? (data[end] === bytes[index - 1] ? afterWrap(end + 1) : undefined);
  };
  return matchRest(start, 0, mayWrap ? 1 : Number.POSITIVE_INFINITY, data.length);
}

/** Masks a range, except for the bytes of a line wrap or a colour. */
function maskRange(data: Buffer, from: number, to: number): void {
  const movesCursor = (at: number): boolean => data[at] === CR || data[at] === LF || data[at] === BACKSPACE;
  for (let at = from; at < to; at++) {
    const end = colourEnd(data, at);
    if (end !== undefined) at = end - 1;
    else if (!movesCursor(at)) data[at] = MASK;
  }
}

/** Returns a masked copy, or `data` itself if it holds no secret. */
function maskSecrets(data: Buffer, secrets: Secret[]): Buffer {
  let masked = data;
  for (const secret of secrets) {
    const mayWrap = secret.mayWrapUntilMs > performance.now();
    const { bytes } = secret;
    const sought = mayWrap || data.includes(ESC) ? bytes.readUInt8(0) : bytes;
    for (let at = data.indexOf(sought); at >= 0; at = data.indexOf(sought, at + 1)) {
      // Most places with the secret's first byte differ at its second.
      if (!mayWrap && bytes.length > 1 && data[at + 1] !== bytes[1] && data[at + 1] !== ESC) continue;
      const match = matchAt(data, at, secret, mayWrap);
      if (!match?.whole) continue;
      if (masked === data) masked = Buffer.from(data);
      if (match.end - at === bytes.length) masked.fill(MASK, match.maskFrom, match.end);
      else maskRange(masked, match.maskFrom, match.end);
    }
  }
  return masked;
}

/** Finds the earliest index from which the rest of `data` is a prefix of `secret`. */
function unfinishedMatch(data: Buffer, secret: Secret): { start: number; maskFrom: number } {
  const { bytes } = secret;
  const mayWrap = secret.mayWrapUntilMs > performance.now();
  const wrapBytes = mayWrap ? Math.ceil(bytes.length / NARROWEST_TERMINAL) * LONGEST_WRAP_BYTES : 0;
  const colourBytes = data.includes(ESC) ? bytes.length * LONGEST_COLOUR_BYTES : 0;
  const longest = bytes.length + wrapBytes + colourBytes;
  for (let start = Math.max(0, data.length - longest + 1); start < data.length; start++) {
    const match = data[start] === bytes[0] ? matchAt(data, start, secret, mayWrap) : undefined;
    if (match && !match.whole) return { start, maskFrom: match.maskFrom };
  }
  return { start: data.length, maskFrom: data.length };
}

/** Masks secrets in a stream of output. A mask is as long as its secret, so offsets do not change. */
export class Secrets {
  private secrets: Secret[] = [];
  /** The end of the output, unmasked, while it could be the start of a secret. */
  private tail: Buffer = Buffer.alloc(0);
  /** The part of `tail` that has not been delivered, with whole secrets masked. */
  private waiting: Buffer = Buffer.alloc(0);
  private timer: NodeJS.Timeout | undefined;
  private readonly deliver: (bytes: Buffer) => void;

  constructor(deliver: (bytes: Buffer) => void) {
    this.deliver = deliver;
  }

  /** Adds each line of `secret` separately, because an echo changes line endings. */
  add(secret: Buffer): void {
    for (const [line] of secret.toString("latin1").matchAll(/[^\r\n]+/g)) this.register(Buffer.from(line, "latin1"), 0);
  }

  /**
   * Adds a command's credentials. One that is a common word, or also the user name, is masked only after its option.
   */
  addCredentialsOf(commandLine: string): void {
    const credentials = findCredentials(commandLine).slice(-SECRETS_KEPT);
    for (const { labelStart, start, end } of credentials) {
      const value = commandLine.slice(start, end);
      const isUser = commandLine.includes(` ${value}@`) || commandLine.includes(`${value}:${value}@`);
      const label = commandLine.slice(Math.max(labelStart, start - LABEL_CHARACTERS), start);
      if (isCommonWord(value) || isUser || EVERYDAY_ASSIGNMENT.test(label + value)) {
        this.register(Buffer.from(label + value), Buffer.byteLength(label));
      } else {
        for (const form of new Set([value, withoutQuoting(value)])) this.add(Buffer.from(form));
      }
    }
  }

  /** Adds the whole value of a variable such as `API_TOKEN`. Of any other, adds the credentials in it, as in a URL. */
  addVariable(name: string, value: string): void {
    this.addCredentialsOf(isCredentialName(name) && !value.includes("'") ? `${name}='${value}'` : value);
    if (isCredentialName(name) && value.includes("'")) this.add(Buffer.from(value));
  }

  conceal(data: Buffer): Buffer {
    return maskSecrets(data, this.unexpired());
  }

  /** Masks bytes that are being sent now, and starts the expiry time of a short secret among them. */
  send(data: Buffer): Buffer {
    for (const secret of this.secrets) {
      const at = data.indexOf(secret.bytes);
      if (at > 0) secret.mayWrapUntilMs = performance.now() + WRAPPED_ECHO_MS;
      if (at < 0 || !secret.unsent) continue;
      secret.unsent = false;
      secret.untilMs = expiryOf(secret.bytes);
    }
    return this.conceal(data);
  }

  /** Delivers received bytes with secrets masked, however a secret is split among chunks. */
  receive(chunk: Buffer): void {
    if (this.secrets.length === 0 && this.tail.length === 0) return void this.deliver(chunk);
    clearTimeout(this.timer);
    const data = Buffer.concat([this.tail, chunk]);
    const echoed = this.unexpired().filter(({ untilMs }) => untilMs > performance.now());
    const masked = Buffer.from(maskSecrets(data, echoed).subarray(this.tail.length - this.waiting.length));
    for (const [at, byte] of this.waiting.entries()) if (byte === MASK) masked[at] = MASK;
    const unfinished = echoed.map((secret) => unfinishedMatch(data, secret));
    const heldBytes = data.length - Math.min(data.length, ...unfinished.map(({ maskFrom }) => maskFrom));
    const ready = Math.max(0, masked.length - heldBytes);
    this.tail = data.subarray(Math.min(data.length, ...unfinished.map(({ start }) => start)));
    this.waiting = masked.subarray(ready);
    if (heldBytes > 0) this.timer = setTimeout(() => this.flush(), HOLD_MS);
    if (ready > 0) this.deliver(masked.subarray(0, ready));
  }

  /**
   * Delivers the bytes that were held back. A single character stays unmasked: it is more likely the end of a prompt
   * than an echo. The rest of the secret is still masked if it comes.
   */
  flush(): void {
    clearTimeout(this.timer);
    const { waiting } = this;
    this.waiting = Buffer.alloc(0);
    if (waiting.length === 0) return;
    if (this.tail.toString("latin1").replace(COLOURS, "").trimEnd().length <= 1) return void this.deliver(waiting);
    // All of the tail is masked, since what waits may begin inside a colour code.
    const masked = Buffer.from(this.tail);
    maskRange(masked, 0, masked.length);
    this.deliver(masked.subarray(-waiting.length));
  }

  private register(bytes: Buffer, labelBytes: number): void {
    const known = this.unexpired().find((secret) => secret.bytes.equals(bytes));
    const secret = {
      bytes,
      labelBytes: Math.min(labelBytes, known?.labelBytes ?? labelBytes),
      untilMs: expiryOf(bytes),
      mayWrapUntilMs: known?.mayWrapUntilMs ?? 0,
      unsent: true,
    };
    this.secrets = [...this.secrets.filter((other) => other !== known), secret].slice(-SECRETS_KEPT);
  }

  private unexpired(): Secret[] {
    if (this.secrets.length > 0)
      this.secrets = this.secrets.filter(({ untilMs, unsent }) => unsent || untilMs > performance.now());
    return this.secrets;
  }
}
