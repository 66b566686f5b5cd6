// Classifies an unfinished line by its text alone. Callers remove trailing spaces first.

const PAGER =
  /^(?::|\(END\)|lines \d+-\d+.*)$|--\s?More\s?--|--Type <RET>|\b(?:press|hit) (?:any key|enter|return|\S+ to continue)\D*$/i;
const QUESTION =
  /\?(?: ?[[(][^[(]{0,40}[\])])?:?$|[[(](?:y|yes)(?:\/| or |,)\[?(?:n|no)\b.{0,30}$|\b(?:password|passphrase|passcode|login|username|pin)\b.{0,160}:$/i;
const CONTINUATION = /^(?:\.\.\.+:?|(?:[a-z]*quote|heredoc|for|if|then|while|function)?>)$/;
const PROMPT = /(?:(?<!<(?:err|wrn|inf|dbg))>|[$❯λ➜]|(?<!#)#|(?<![\d%])%|^\([\w+ .-]{1,20}\)|^In \[\d+\]:|^➜ .*)$/;
const LOG_LINE =
  /^(?:<(?:err|wrn|inf|dbg)> |--- \d+ messages dropped|[EWIDV] \([\d:.]+\) |\[ *\d+(?:[.:,]\d+)*\]|(?:\d{4}-\d\d-\d\d[ T])?\d\d:\d\d:\d\d)/;

/** The longest prompt or question. The limit keeps these patterns cheap on any line. */
export const MAX_PROMPT_LENGTH = 256;

/** True for a question or a pager's prompt, which expects an answer and not a command. */
export function isQuestion(line: string): boolean {
  const end = line.slice(-MAX_PROMPT_LENGTH);
  return PAGER.test(end) || QUESTION.test(end);
}

export function isContinuation(line: string): boolean {
  return line.length <= MAX_PROMPT_LENGTH && CONTINUATION.test(line.trimStart());
}

export function looksLikePrompt(line: string): boolean {
  return line.length <= MAX_PROMPT_LENGTH && PROMPT.test(line) && !isQuestion(line);
}

/** True for any line that may be waiting for input. */
export function looksLikeRequest(line: string): boolean {
  return line.endsWith(":") || isQuestion(line) || isContinuation(line) || looksLikePrompt(line);
}

export function looksLikeLog(line: string): boolean {
  return LOG_LINE.test(line.slice(0, MAX_PROMPT_LENGTH));
}
