/** A password or token in a command line, as it is written there. */
export interface Credential {
  start: number;
  end: number;
  /** Where the option or name that introduces it starts. */
  labelStart: number;
}

interface Word {
  start: number;
  end: number;
  /** Without quotes and escapes. */
  text: string;
  /** It stands between brackets that follow a name, as in Python's `connect(ssid, password=stored)`. */
  inCall: boolean;
}

/** Most lines have none of these, and are not parsed at all. */
const MAY_HOLD_CREDENTIAL = /[=@:]|\s-|pass|psk|sudo/i;
/** A shell's word, or one of its operators. A quote that is never closed runs to the end. */
const WORD = /(?:[^\s'"\\|&;()<>`]|\\[\s\S]?|'[^']*'?|"(?:[^"\\]|\\[\s\S]?)*"?)+|[|&;()`\r\n]/g;
const OPERATOR = /^[|&;()`\r\n]$/;
/** `sh -c 'ssh host "..."'` has three levels. */
const MAX_QUOTE_DEPTH = 4;

const CREDENTIAL_NAME = new RegExp(
  [
    "(?:password|passwd|passphrase|passcode|sshpass|token|secret|psk|apikey|appkey)$",
    "(?:^|_)(?:api|app|access|secret|private|auth|license|wifi|wpa)_key$",
    "(?:^|_)(?<!(?:low|high|band|all|first|second|next|last|test|tests)_)pass$",
    "_(?:pwd|pw)$",
    "(?:^|_)(?:auth|credentials?)$",
  ].join("|"),
);
/** These options ask for a password, or say that there is none. */
const SWITCH_NAME = /(?:^|_)(?:no|ask|use|with|without|show|prompt|skip|require)_/;
/** A setting, a way to authenticate, a variable, a path or a mask is not itself a secret. */
const NOT_A_VALUE = new RegExp(
  `^(?:${[
    "true|false|yes|no|on|off|none|null|auto|enabled?|disabled?|required|optional|[01yn]",
    "basic|digest|bearer|ntlm|oauth2?|open|wep|wpa[23]?(?:[-_]?psk)?|psk|pap|chap",
    String.raw`\$[{(]?[A-Za-z_].*|%\w+%|\*+`,
    String.raw`(?:~|\.\.?|/(?:dev|etc|home|mnt|opt|root|run|tmp|users|usr|var))/.*|[\w/.-]+\.(?:pem|der|p12|json)`,
  ].join("|")})$`,
  "is",
);
const ASSIGNMENT = /(?<![\w.-])([\w.-]{1,64})(?::[A-Z]+)?=/g;
/** `scheme://user:X@host` and `user:X@host`. The lengths are bounded, so that the search takes linear time. */
const URL_PASSWORD =
  /(?<=:\/\/)[^\s/:@'"]{0,128}:([^\s/]{1,512})@|(?<=^['"]?|=)(?!(?:npm|\d+):)[\w.-]{1,128}:(?!\/\/)([^\s/]{1,512})@(?!sha\d)(?=[A-Za-z[]|\d+\.\d+\.\d+\.\d)/dg;
const LABELLED = [
  /\b(?:authorization: *(?:bearer|basic|token)|(?:x-)?api-key:|[a-z]{1,16}-token:) *([^\s'"\\]+)/dgi,
  /\\?"(?:password|passphrase|token|secret|psk|api_?key)\\?" *: *\\?"([^"\\]+)/dgi,
  // OpenSSL's -passin and -passout.
  /(?<=-pass\w{0,3} ['"]?)pass:([^\s'"]+)/dg,
  // ESP-AT joins a network with this command.
  /\bAT\+CWJAP\w{0,4}="[^"]{0,64}","([^"]+)"/dgi,
];

/** Options whose meaning depends on the program: `-p` is a password to sshpass, and a port to ssh. */
interface ProgramOptions {
  program: RegExp;
  /** The value is the next word, or follows at once. */
  options?: string[];
  /** The value only ever follows at once. */
  attached?: string[];
  /** The value is a user's name, one of these characters, and the password. */
  afterUser?: string;
  /** The first word that is no option starts another program's arguments. */
  runsProgram?: true;
}

const PROGRAMS: ProgramOptions[] = [
  { program: /^sshpass$/, options: ["-p"], runsProgram: true },
  { program: /^(?:mysql|mariadb|7z)[\w-]*$/, attached: ["-p"] },
  { program: /^(?:mosquitto_(?:pub|sub|rr)|ipmitool|zip|unzip)$/, options: ["-P"] },
  { program: /^(?:plink|pscp|psftp|putty)$/, options: ["-pw"] },
  { program: /^(?:redis-cli|espota(?:\.py)?)$/, options: ["-a"] },
  { program: /^(?:webrepl_cli(?:\.py)?|mongo|mongosh|docker login|podman login)$/, options: ["-p"] },
  // NetworkManager's `nmcli device wifi connect` and Zephyr's `wifi connect`.
  { program: /^wifi$/, options: ["-p", "password"] },
  { program: /^ssh-keygen$/, options: ["-N", "-P"] },
  { program: /^openssl$/, options: ["-k"] },
  { program: /^(?:nmcli|wpa_cli)$/, options: ["password", "psk", "wifi-sec.psk"] },
  { program: /^(?:curl|lftp)$/, options: ["-u", "--user", "--proxy-user"], afterUser: ":," },
  { program: /^smbclient$/, options: ["-U", "--user"], afterUser: "%" },
];

/** Whether a variable or long option of this name holds a credential, as `WIFI_PASS` and `--api-key` do. */
export function isCredentialName(name: string): boolean {
  const words = name
    .replace(/^-D(?=[A-Z])|^-+/, "")
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .replace(/[.-]/g, "_")
    .toLowerCase();
  return CREDENTIAL_NAME.test(words) && !SWITCH_NAME.test(words);
}

/** The text that a program gets for a word or a part of one. */
export function withoutQuoting(word: string): string {
  return word.replace(/\\(.)|'([^']*)'|"([^"]*)"/gs, (_, escaped, single, double) => escaped ?? single ?? double);
}

class Search {
  readonly found: Credential[] = [];
  private readonly text: string;

  constructor(text: string) {
    this.text = text;
  }

  /** Looks through a range of the text as a shell would split it. */
  script(from: number, to: number, depth: number): void {
    let openCalls = 0;
    const words = [...this.text.slice(from, to).matchAll(WORD)].map(({ 0: raw, index }) => {
      const start = from + index;
      if (raw === "(" && (openCalls > 0 || /\w/.test(this.text.charAt(start - 1)))) openCalls++;
      else if (raw === ")" && openCalls > 0) openCalls--;
      return { start, end: start + raw.length, text: withoutQuoting(raw), inCall: openCalls > 0 };
    });
    this.words(words, depth);
  }

  private words(words: Word[], depth: number): void {
    let program: ProgramOptions | undefined;
    for (let index = 0; index < words.length; index++) {
      const [word, next] = [words[index], words[index + 1]];
      if (!word) break;
      const value = next && !OPERATOR.test(this.raw(next)) ? next : undefined;
      const name = (word.text.split(/[/\\]/).at(-1) ?? "").replace(/\.exe$/i, "");
      const named = PROGRAMS.find((each) => each.program.test(name) || each.program.test(`${name} ${value?.text}`));
      const attached = [...(program?.options ?? []), ...(program?.attached ?? [])].find(
        (option) => /^-\w$/.test(option) && word.text.length > 2 && word.text.startsWith(option),
      );
      if (value && program?.options?.includes(word.text)) {
        this.optionValue(word, value.start, value.end, program);
        index++;
      } else if (attached) {
        this.optionValue(word, this.text.indexOf(attached, word.start) + attached.length, word.end, program);
      } else if (value && /^--?[\w-]{3,64}$/.test(word.text) && isCredentialName(word.text)) {
        // OpenSSL's `-pass pass:X` has a pattern of its own, and its other forms name a file or a variable.
        if (!/^(?:-|(?:pass|env|file|fd):)/.test(value.text)) this.add(word.start, value.start, value.end);
      } else if (named || OPERATOR.test(word.text) || (program?.runsProgram && !word.text.startsWith("-"))) {
        program = named;
      } else {
        this.positional(name, words.slice(index, index + 8));
        this.inWord(word, depth);
      }
    }
  }

  /** Passwords that are known by their place: `wpa_passphrase SSID X`, `echo X | sudo -S`, `echo USER:X | chpasswd`. */
  private positional(name: string, [first, ...rest]: Word[]): void {
    if (!first) return;
    const [, passphrase] = rest;
    if (name === "wpa_passphrase" && passphrase && !/[|&;<>]/.test(this.text.slice(first.end, passphrase.start + 1)))
      this.add(first.start, passphrase.start, passphrase.end);
    const pipe = rest.findIndex(({ text }) => text === "|");
    const piped = rest[pipe - 1];
    if ((name !== "echo" && name !== "printf") || !piped) return;
    const reader = rest.slice(pipe + 1).map(({ text }) => text);
    if (reader.includes("chpasswd")) this.optionValue(first, piped.start, piped.end, { afterUser: ":" });
    else if (/^sudo (?:-\w+ )*-\w*S|--password-stdin/.test(reader.join(" ")))
      this.add(first.start, piped.start, piped.end);
  }

  private inWord(word: Word, depth: number): void {
    const raw = this.raw(word);
    const before = this.found.length;
    // A quoted text with spaces may be a script. One that follows `NAME=` is first tried as that name's value.
    const isScript = /\s/.test(raw) && !/^['"]?--?[\w.:-]+=/.test(raw) && !/^[\w.]+=/.test(raw);
    if (!isScript) this.assignments(word);
    if (!/\s/.test(raw) && raw.includes("@")) this.matches(URL_PASSWORD, word.start, word.end);
    if (depth >= MAX_QUOTE_DEPTH || !/\s/.test(raw) || this.found.length > before) return;
    for (const { 0: quoted, index } of raw.matchAll(/'[^']*'|"(?:[^"\\]|\\[\s\S])*"/g))
      this.script(word.start + index + 1, word.start + index + quoted.length - 1, depth + 1);
  }

  /** `NAME=X` as a whole word, in a URL's query, or in a list such as that of `mount -o`. */
  private assignments(word: Word): void {
    const raw = this.raw(word);
    const firstSpace = raw.search(/\s|$/);
    const firstQuote = raw.search(/['"]|$/);
    let searched = 0;
    for (const { 0: label, 1: name = "", index } of raw.matchAll(ASSIGNMENT)) {
      if (index > firstSpace) return;
      if (index < searched || !isCredentialName(name)) continue;
      const start = index + label.length;
      const separator = { "?": "&", "&": "&", ",": "," }[raw.charAt(index - 1)];
      const stop = separator ? raw.indexOf(separator, start) : -1;
      const closingQuote = firstQuote < index && /['"]/.test(raw.slice(-1));
      searched = stop >= 0 ? stop : raw.length - Number(closingQuote);
      const [from, to] = [word.start + start, word.start + searched];
      // In a call only a quoted text is a value, and the rest is code. So is `password=input()`.
      if (firstQuote > index && (word.inCall || this.text[to] === "(")) {
        const [literal] = /^(?:'[^']*'|"[^"]*")/.exec(this.text.slice(from, to)) ?? [];
        if (literal) this.add(word.start + index, from, from + literal.length);
      } else this.add(word.start + index, from, to);
    }
  }

  private matches(pattern: RegExp, from: number, to: number): void {
    for (const match of this.text.slice(from, to).matchAll(pattern)) {
      const [start = 0, end = 0] = match.indices?.slice(1).find(Boolean) ?? [];
      this.add(from + match.index, from + start, from + end);
    }
  }

  private optionValue(label: Word, start: number, end: number, { afterUser }: Partial<ProgramOptions> = {}): void {
    const value = this.text.slice(start, end);
    const separator = afterUser ? value.search(new RegExp(`[${afterUser}]`)) : -1;
    if (!afterUser) this.add(label.start, start, end);
    else if (separator >= 0) this.add(label.start, start + separator + 1, end - Number(/^['"]/.test(value)));
  }

  /** Quotes around the value stay outside it, so that another value can take its place. */
  private add(labelStart: number, start: number, end: number): void {
    const value = this.text.slice(start, end);
    const [, quotes = "", inner = value] = /^((?:\\?['"])+)(.*?)(?:\\?['"])+$/s.exec(value) ?? [];
    const literal = quotes === "'" && inner.startsWith("$");
    if (inner.trim() === "" || (NOT_A_VALUE.test(inner) && !literal)) return;
    this.found.push({ labelStart, start: start + quotes.length, end: start + quotes.length + inner.length });
  }

  private raw({ start, end }: Word): string {
    return this.text.slice(start, end);
  }

  /** In order, with overlapping ones joined. */
  result(): Credential[] {
    for (const pattern of LABELLED) this.matches(pattern, 0, this.text.length);
    const joined: Credential[] = [];
    for (const credential of this.found.toSorted((a, b) => a.start - b.start)) {
      const last = joined.at(-1);
      if (last && credential.start < last.end) last.end = Math.max(last.end, credential.end);
      else joined.push(credential);
    }
    return joined;
  }
}

/** The credentials in a command line, also inside quoted scripts such as that of `sh -c`. */
export function findCredentials(commandLine: string): Credential[] {
  if (!MAY_HOLD_CREDENTIAL.test(commandLine)) return [];
  const search = new Search(commandLine);
  search.script(0, commandLine.length, 0);
  return search.result();
}

/** The command line with a `*` for each character of its credentials. */
export function maskCredentials(commandLine: string): string {
  let [masked, at] = ["", 0];
  for (const { start, end } of findCredentials(commandLine)) {
    masked += commandLine.slice(at, start) + "*".repeat(end - start);
    at = end;
  }
  return masked + commandLine.slice(at);
}
