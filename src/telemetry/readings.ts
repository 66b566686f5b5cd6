/** One named number in a line. `value` is NaN where the device printed nan, null or the like. */
export interface Reading {
  name: string;
  value: number;
  unit?: string;
  /** The words that say whose reading this is, such as the Gyro of `Gyro: x=1`. */
  source?: string;
}

/** The unit of an ISO time, whose value is in seconds since 1970. */
export const DATE_UNIT = "date";

/** Names of fields that hold the device's clock. A bare `t` is as often a temperature. */
export const CLOCK_NAME = /^(?:t_[mu]?s|(?:up)?time(?:stamp)?(?:_[mu]?s)?|millis|micros)$/i;

/** A pattern for the units that may stand apart from their number, in any letter case. */
export const UNIT = [
  String.raw`% ?RH|%|RH|[°º*] ?[CF]?|[℃℉]|deg(?:rees?)?(?: ?(?:C|F|Celsius|Fahrenheit))?(?:\/s(?:ec)?)?|°\/s|[CFK]|Celsius|Fahrenheit`,
  "[mµμuk]?(?:[VAWsgmTN]|Hz|Pa|bar|Ah|Wh|ohms?|Ω|gauss)|hPa|psi|inHg|mmHg|atm|rpm|bpm|ppm|ppb|lu?x|dB[mA]?|[mk]?dps",
  String.raw`cm|ns|ft|feet|inch(?:es)?|met(?:er|re)s|lbs?|volts|[kM]?B|bytes|rad(?:ians)?(?:\/s)?|ms\/2|[a-zµμ]{1,3}\/[a-z]{1,3}(?:\^?[23²³])?`,
].join("|");

const NUMBER =
  /^([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)([\p{L}%°℃℉][\p{L}%°/²³]{0,5}(?:(?<=\/\p{L}{1,2})\^?[23])?|\*[CF])?$/iu;
const HEX = /^0x[\da-f]+$/i;
/** Arduino's Print writes ovf for a float beyond 32 bits. */
const NO_NUMBER = /^[-+]?(?:nan|inf|infinity|ovf|null|none|n\/a)$/i;
/** 23,5 and 1,234.5 could each be one number or two. */
const AMBIGUOUS = /^[-+]?(?:\d+,\d+|\d{1,3}(?:,\d{3})+\.\d+|\d{1,3}(?:\.\d{3})+,\d+)[\p{L}%°]*$/u;
const GROUPED = /^[-+]?\d{1,3}(?:[\s'’]\d{3})+(?:[.,]\d+)?$/;
const DATE = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d/;

const DAY = /^(?:(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d\d?)([-/.])(\d\d?)\5(\d{4}))(?:[T _]+|$)/;
const TIME_OF_DAY = /^(\d\d?):(\d\d?)(?::(\d\d?(?:\.\d+)?))?$/;

/**
 * Reads a cell that holds a date, a time of day or both, in seconds. A time alone counts from `daySeconds`. With
 * slashes the month comes first, unless that cannot be.
 */
export function momentOf(cell: string, daySeconds = 0): number | undefined {
  const [date = "", year, month, day, first, mark, second, lastYear] = DAY.exec(cell) ?? [];
  const time = TIME_OF_DAY.exec(cell.slice(date.length));
  if (!time && (date === "" || date !== cell)) return undefined;
  const [, hours = 0, minutes = 0, seconds = 0] = time ?? [];
  const [m, d] = year ? [month, day] : mark === "/" && Number(first) <= 12 ? [first, second] : [second, first];
  const start = date ? new Date(Number(year ?? lastYear), Number(m) - 1, Number(d)).getTime() / 1000 : daySeconds;
  return start + 3600 * Number(hours) + 60 * Number(minutes) + Number(seconds);
}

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
