import type * as avr from "avr8js";

const ADDRESS = 0x76;
const REGISTER = { calibration: 0x88, id: 0xd0, reset: 0xe0, ctrlHum: 0xf2, ctrlMeas: 0xf4, config: 0xf5, data: 0xf7 };
const TEMPERATURE = 0xfa;
const WRITABLE = [REGISTER.ctrlHum, REGISTER.ctrlMeas, REGISTER.config];
const CHIP_ID = 0x60;
const SOFT_RESET = 0xb6;
const MODE = { mask: 0x03, sleep: 0, normal: 3 };
/** What pressure, temperature and humidity read when they were not measured. */
const UNMEASURED = [0x80, 0, 0, 0x80, 0, 0, 0x80, 0];
/** The trimming values of Bosch's worked example. */
const [T1, T2, T3] = [27504, 26435, -1000];

/** The 20-bit reading that Bosch's compensation, a quadratic, turns into this temperature. */
function rawTemperature(celsius: number): number {
  const a = T3 / 64;
  const x = (Math.sqrt(T2 * T2 + 4 * a * celsius * 5120) - T2) / (2 * a);
  return Math.round((x + T1 / 1024) * 16384);
}

/**
 * A BME280 at I2C address 0x76, as far as temperature goes. A measurement takes no time, and has no noise or filter.
 */
export class Bme280 {
  private readonly registers = Buffer.alloc(256);
  private readonly celsius: () => number;
  private pointer = 0;

  constructor(celsius: () => number) {
    this.celsius = celsius;
    this.reset();
  }

  reset(): void {
    const { registers } = this;
    registers.fill(0);
    registers.set(new Uint8Array(Int16Array.of(T1, T2, T3).buffer), REGISTER.calibration);
    registers[REGISTER.id] = CHIP_ID;
    registers.set(UNMEASURED, REGISTER.data);
  }

  /** Answers on a bus while `present`. */
  connect(twi: avr.AVRTWI, present: () => boolean): void {
    let expectsRegister = true;
    twi.eventHandler = {
      start: (): void => twi.completeStart(),
      stop: (): void => twi.completeStop(),
      connectToSlave: (address, write): void => {
        const addressed = address === ADDRESS && present();
        if (addressed && !write && this.mode === MODE.normal) this.measure();
        expectsRegister = true;
        twi.completeConnect(addressed);
      },
      // Writes come as pairs of register and value. Only reads move on by themselves.
      writeByte: (byte): void => {
        if (expectsRegister) this.pointer = byte;
        else this.write(byte);
        expectsRegister = !expectsRegister;
        twi.completeWrite(true);
      },
      readByte: (): void => twi.completeRead(this.registers.readUInt8(this.pointer++ % 256)),
    };
  }

  private get mode(): number {
    return this.registers.readUInt8(REGISTER.ctrlMeas) & MODE.mask;
  }

  private write(value: number): void {
    if (this.pointer === REGISTER.reset && value === SOFT_RESET) this.reset();
    if (WRITABLE.includes(this.pointer)) this.registers[this.pointer] = value;
    if (this.mode === MODE.sleep || this.mode === MODE.normal) return;
    // Forced mode measures once and goes back to sleep.
    this.measure();
    this.registers[REGISTER.ctrlMeas] = value & ~MODE.mask;
  }

  private measure(): void {
    this.registers.set(UNMEASURED, REGISTER.data);
    const oversampling = this.registers.readUInt8(REGISTER.ctrlMeas) >> 5;
    if (oversampling === 0) return;
    // 16 bits, and one more for each doubling of the oversampling.
    const unresolvedBits = Math.max(0, 5 - oversampling);
    const raw = (rawTemperature(this.celsius()) >> unresolvedBits) << unresolvedBits;
    this.registers.writeUIntBE(raw << 4, TEMPERATURE, 3);
  }
}
