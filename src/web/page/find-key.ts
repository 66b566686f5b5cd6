const KEY_CODE_F = 70;

/**
 * True for the key that sends 0x06 with Ctrl. xterm.js goes by `keyCode`, which is the same on a Cyrillic or Greek layout.
 * Windows reports AltGr as Ctrl-Alt, and on a Czech layout AltGr-F types "[".
 */
export const isKeyF = ({ keyCode, key }: KeyboardEvent): boolean => keyCode === KEY_CODE_F && /^\p{L}$/u.test(key);
