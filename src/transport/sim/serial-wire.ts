import * as avr from "avr8js";
import type { LineSettings } from "../transport.ts";
import { type Atmega328p, CLOCK_HZ } from "./atmega328p.ts";

const { UCSRA, UCSRB, rxCompleteInterrupt } = avr.usart0Config;
const RXC = 0x80;
const UDRE = 0x20;
const RECEIVED = {
  address: rxCompleteInterrupt,
  flagRegister: UCSRA,
  flagMask: RXC,
  enableRegister: UCSRB,
  enableMask: 0x80,
  constant: true,
};
const BITS_PER_FRAME = 10;
const BAUD_TOLERANCE = 0.05;

/** What crossed the wire. */
export interface Traffic {
  printed: Uint8Array;
  /** How many of the host's bytes have left the queue. */
  taken: number;
}

/**
 * The line between the host and the chip's USART. The host's bytes wait until the firmware has read the one before. A
 * baud rate more than 5% off, or other data bits or parity, garbles every byte. Stop bits and flow control are ignored.
 */
export class SerialWire {
  settings: LineSettings;
  private queue: number[] = [];
  private printed: number[] = [];
  private taken = 0;
  private chip: Atmega328p | undefined;
  private feeding = false;

  constructor(settings: LineSettings) {
    this.settings = settings;
  }

  attach(chip: Atmega328p): void {
    this.chip = chip;
    chip.usart.onByteTransmit = (byte): void => {
      if (chip.usart.txEnable) this.printed.push(this.across(chip.usart, byte));
    };
    keepStatusFlags(chip);
    this.feed(chip);
  }

  detach(): void {
    this.chip = undefined;
    this.dropQueue();
  }

  send(bytes: Uint8Array): void {
    this.queue.push(...bytes);
    if (this.chip && !this.feeding) this.feed(this.chip);
  }

  dropQueue(): void {
    this.taken += this.queue.splice(0).length;
  }

  /** The traffic since the last call, if any. */
  collect(): Traffic | undefined {
    if (this.printed.length === 0 && this.taken === 0) return undefined;
    const traffic = { printed: Uint8Array.from(this.printed.splice(0)), taken: this.taken };
    this.taken = 0;
    return traffic;
  }

  private feed(chip: Atmega328p): void {
    const { cpu, usart } = chip;
    const byte = this.queue[0];
    this.feeding = byte !== undefined;
    if (byte === undefined) return;
    if (usart.rxEnable && !(cpu.readData(UCSRA) & RXC)) {
      usart.writeByte(this.across(usart, byte), true);
      this.queue.shift();
      this.taken++;
    }
    cpu.addClockEvent(() => this.feed(chip), Math.round((BITS_PER_FRAME * CLOCK_HZ) / usart.baudRate));
  }

  /** Garbles a byte when the two ends' settings differ, though not into what a real receiver would sample. */
  private across(usart: avr.AVRUSART, byte: number): number {
    const { baud, data_bits, parity } = this.settings;
    const chipParity = usart.parityEnabled ? (usart.parityOdd ? "odd" : "even") : "none";
    const agree =
      Math.abs(usart.baudRate / baud - 1) <= BAUD_TOLERANCE && usart.bitsPerChar === data_bits && chipParity === parity;
    return agree ? byte : ((byte * 37) | 0x80) & 0xff;
  }
}

/** avr8js clears RXC and UDRE when firmware writes a control register, which loses input. On the chip they stay. */
function keepStatusFlags({ cpu, usart }: Atmega328p): void {
  for (const register of [UCSRA, UCSRB]) {
    const write = cpu.writeHooks[register];
    cpu.writeHooks[register] = (...access): boolean => {
      const before = cpu.readData(UCSRA);
      write?.(...access);
      cpu.data[UCSRA] = cpu.readData(UCSRA) | (before & UDRE);
      if (before & RXC && usart.rxEnable) cpu.setInterruptFlag(RECEIVED);
      return true;
    };
  }
}
