import type { Place } from "./device.ts";

/** Data and FIFO registers, whose read takes a byte or clears a flag. Most vendors do not mark them. */
const DATA_REGISTERS = [
  // ST: DR, RDR, RXDR, JDR1, DMAR, DOUTR and the USB receive queue. Arm's PrimeCells: UARTDR, SSPDR.
  /^(?:UART|SSP|[RJC]|RX)?DR\d*$|^(?:DMAR|DOUTR?)\d*$|^GRXSTSP/,
  // Nordic, Microchip, NXP, TI and Silicon Labs.
  /^(?:D|RXD|RX|RBR|RHR|RB|UDR|R?DAT|RXDAT\w*|RXDOUBLEX?|RXF|RESULT)\d*$|R(?:X|CV)_?BUF/,
  /(?:DATA|FIFO)(?!.*(?:CONF|CFG|CTRL|CTL|STAT|_ST|LEVEL|CNT|SIZE|THR|PTR|MASK|READY|EMPTY))/,
  // Raspberry Pi: a read pops an interpolator, claims a spinlock or clears an I2C interrupt.
  /^POPR?(?:_|$)|^SPINLOCK\d|^IC_CLR_/,
];

/** Names that are harmless in other peripherals, as PERIPHERAL.REGISTER. */
const IN_CONTEXT = [
  // SysTick's COUNTFLAG.
  /^(?:STK|SYST|SYSTICK)\.(?:CTRL|CSR)$|\.SYST_CSR$/,
  // ST's I2C ADDR flag, and its timers' capture flags.
  /^I2C\d*\.SR2$|^TIM\d+\.CCR\d$/,
  // The 16550's status registers.
  /UART\w*\.(?:IIR|LSR|MSR)$/,
];

/** Pins, backup memory and Nordic's events have such names too. */
const ONLY_STORAGE = /^(?:GPIO|BKP)|\.(?:EVENTS|PUBLISH|SUBSCRIBE)_/;

const CLEARED_BY_READ =
  /\b(?:clear(?:ed|s)?|reset) (?:\w+ ){0,2}(?:on|by|upon|after|when) (?:\w+ ){0,2}read([^.]{0,60})/gi;
const READ_CLEARS = /\bread(?:ing)?[ -]((?:\w+ ){0,4})(?:to-)?(?:clears?|pops?|claims?)\b/gi;

/** "Cleared by reading RDR" says nothing against a read of any other register. */
function saysSo(description: string, register: string): boolean {
  const text = description.replace(/\s+/g, " ");
  return [...text.matchAll(CLEARED_BY_READ), ...text.matchAll(READ_CLEARS)].some(([, object = ""]) => {
    const other = /\b[A-Z][\w]*[A-Z\d]\b/.exec(object)?.[0];
    return !other || other.endsWith(register) || register.endsWith(other);
  });
}

/** True if reading the register may change the chip: the file says so, or its name or description suggests it. */
export function readHasSideEffect({ element, name, path }: Place): boolean {
  const whole = name.toUpperCase().replace(/[[\]]/g, "");
  const parts = [element, ...element.members];
  if (parts.some((part) => part.text("readAction") || saysSo(part.text("description") ?? "", whole))) return true;
  if (ONLY_STORAGE.test(path)) return false;
  const peripheral = path.slice(0, path.indexOf(".")).toUpperCase();
  // Some files put the peripheral before each name, as in SPI_RXDR and OTG_HS_GRXSTSP_Host.
  const names = whole.split("_").map((_, index, words) => words.slice(index).join("_"));
  return names.some(
    (each) =>
      DATA_REGISTERS.some((pattern) => pattern.test(each)) ||
      IN_CONTEXT.some((pattern) => pattern.test(`${peripheral}.${each}`)),
  );
}
