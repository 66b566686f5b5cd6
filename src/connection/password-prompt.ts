import { looksLikeLog, MAX_PROMPT_LENGTH } from "./exec/line-shapes.ts";

/** The word for a password, also as PAM and sudo translate it. */
const PASSWORD = `(?:pass ?(?:word|phrase|code|key)|passwd|passwort|kennwort|mot de passe|contraseña|senha|wachtwoord|lösenord|hasło|heslo|пароль)`;
const CJK_PASSWORD = "(?:密码|密碼|口令|パスワード|パスフレーズ|암호|비밀번호)";
const OTHER_SECRET = "(?:secret|token|psk|(?:api|access|secret|wi-?fi|wpa) key|verification code)";
/** What may stand between the word and the colon: "for bob", "again", "(empty for none)". */
const QUALIFIER = String.raw`(?: (?:for|of|to|on|again|confirmation|required|please|für|de|pour|para|voor|för|dla|pro|для)(?: .*)?|,? (?:and|then) (?:press|hit) .*| ?[[(].*[\])])?`;
/** An echo of asterisks, or systemd's "(press TAB for no echo)". */
const AFTER_COLON = String.raw` ?[:：][ *]*(?:\(.*\) *)?$`;
const ENTER = "(?:please )?(?:enter|re-?enter|retype|give|provide)";

const PROMPTS = [
  new RegExp(String.raw`(?<![\p{L}/-])(?:${PASSWORD}|(?<!_)${OTHER_SECRET})${QUALIFIER}${AFTER_COLON}`, "iu"),
  new RegExp(`${CJK_PASSWORD}[^:：]*${AFTER_COLON}`),
  new RegExp(`^(?:${ENTER} .*)?${PASSWORD} ?[>?][ *]*$`, "i"),
  // In lower case, or after another word, a pin is more likely a GPIO.
  new RegExp(`(?:^|[Ee]nter (?:your |the |new )?|SIM |[Uu]ser |Admin )PIN${QUALIFIER}${AFTER_COLON}`),
];
/** A request that needs no colon, as U-Boot's "Enter password to stop autoboot" or Arduino's `println`. */
const REQUEST = new RegExp(String.raw`^(?:${ENTER} (?:\S+ ){0,3}${PASSWORD}\b[^:]*:?|Password:)$`, "i");
/** Every request has one of these. Most output has none, and each write checks the output before it. */
const MAY_REQUEST = new RegExp(`:|${ENTER}`, "i");
/** These mention a password but ask for something else. */
const YES_OR_NO = /[[(](?:y|yes)(?:\/| or |,)\[?(?:n|no)\b/i;
const LOGIN = /\b(?:login|user ?name|user): *$/i;
/** pinentry-curses draws a field of underscores. */
const DIALOG_FIELD = /(?:passphrase|password|\bPIN):[^_\n]{0,40}_/i;

/** Whether the line that the cursor is on asks for a password. */
export function isPasswordPrompt(line: string): boolean {
  const end = line.slice(-MAX_PROMPT_LENGTH).trimStart();
  if (end === "" || YES_OR_NO.test(end) || LOGIN.test(end)) return false;
  return PROMPTS.some((prompt) => prompt.test(end)) || REQUEST.test(end.trimEnd());
}

/** The password in keys that answer a login prompt with a name and, without waiting to be asked, one more word. */
export function passwordTypedAhead(line: string, keys: string): string | undefined {
  const password = /^\S+(?:\r\n?|\n)(\S+)(?:[\r\n]|$)/.exec(keys)?.[1];
  return password && LOGIN.test(line.slice(-MAX_PROMPT_LENGTH)) ? password : undefined;
}

/** Whether output ends with a request for a password that has its own line ending, or that log lines have followed. */
export function endsWithPasswordRequest(output: string): boolean {
  if (!MAY_REQUEST.test(output)) return false;
  // sulogin goes on with "(or press Control-D to continue): ".
  const mayAsk = (line: string): boolean => line.trim() !== "" && !line.startsWith("(or ") && !looksLikeLog(line);
  const last =
    output
      .split(/[\r\n]+/)
      .findLast(mayAsk)
      ?.slice(0, 2 * MAX_PROMPT_LENGTH) ?? "";
  const [, prompt, rest = ""] = /^(.*?: ?)((?:[EWIDV] \(|\[|\d\d).*)$/.exec(last) ?? [];
  if (prompt && looksLikeLog(rest)) return isPasswordPrompt(prompt);
  // In a list of settings, "password:" is a name with an empty value.
  return REQUEST.test(last.trim()) && !last.trim().startsWith("password");
}

/** Whether the output of a full-screen program draws a password field. */
export function drawsPasswordField(output: string): boolean {
  return DIALOG_FIELD.test(output);
}
