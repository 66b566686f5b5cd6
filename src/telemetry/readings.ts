/** One named number in a line. `value` is NaN where the device printed nan, null or the like. */
export interface Reading {
  name: string;
  value: number;
  unit?: string;
}

/** The unit of an ISO time, whose value is in seconds since 1970. */
export const DATE_UNIT = "date";

const NUMBER = /^([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)([\p{L}%°][\p{L}%°/²]{0,5})?$/iu;
const HEX = /^0x[\da-f]+$/i;
/** Arduino's Print writes ovf for a float beyond 32 bits. */
const NO_NUMBER = /^[-+]?(?:nan|inf|infinity|ovf|null|n\/a)$/i;
/** 23,5 and 1,234.5 could each be one number or two. */
const AMBIGUOUS = /^[-+]?(?:\d+,\d+|\d{1,3}(?:,\d{3})+\.\d+|\d{1,3}(?:\.\d{3})+,\d+)[\p{L}%°]*$/u;
const GROUPED = /^[-+]?\d{1,3}(?:[\s'’]\d{3})+(?:[.,]\d+)?$/;
const DATE = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d/;

/** Reads a value as firmware prints it. Undefined for a word, a version, an address and the like. */
export function readingOf(name: string, printed: string): Reading | undefined {
  const text = printed.replace("−", "-");
  if (HEX.test(text)) return { name, value: Number(text) };
  const [, digits, unit] = NUMBER.exec(text) ?? [];
  if (digits) return { name, value: Number(digits), unit };
  if (NO_NUMBER.test(text) || AMBIGUOUS.test(text) || GROUPED.test(text)) return { name, value: Number.NaN };
  if (/^(?:true|false)$/i.test(text)) return { name, value: Number(text.toLowerCase() === "true") };
  return DATE.test(text) ? { name, value: Date.parse(text) / 1000, unit: DATE_UNIT } : undefined;
}
