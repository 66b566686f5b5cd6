import * as avr from "avr8js";
import { Timer } from "./timer.ts";

export const CLOCK_HZ = 16_000_000;
export const EEPROM_BYTES = 1024;
const SRAM_BYTES = 2048;
const SMCR = 0x53;
const SLEEP_ENABLE = 0x01;
const OPCODE = { sleep: 0x9588, sei: 0x9478, reti: 0x9518 };

/** The bits of MCUSR. */
export const RESET_CAUSE = { powerOn: 0x01, external: 0x02, watchdog: 0x08 };

/**
 * The chip from one reset to the next. avr8js cannot reset its peripherals, so each reset makes a new one. Every sleep
 * mode acts as idle, and the firmware cannot program its own flash.
 */
export class Atmega328p {
  readonly cpu: avr.CPU;
  readonly usart: avr.AVRUSART;
  readonly twi: avr.AVRTWI;
  readonly portB: avr.AVRIOPort;
  readonly portC: avr.AVRIOPort;
  readonly portD: avr.AVRIOPort;
  readonly adc: avr.AVRADC;
  readonly timers: [Timer, Timer, Timer];
  asleep = false;
  watchdogFired = false;
  private sleptAtCycle = 0;

  constructor(flash: Uint8Array, eeprom: avr.EEPROMBackend, resetCause: number) {
    const cpu = new avr.CPU(new Uint16Array(flash.buffer), SRAM_BYTES);
    this.portB = new avr.AVRIOPort(cpu, avr.portBConfig);
    this.portC = new avr.AVRIOPort(cpu, avr.portCConfig);
    this.portD = new avr.AVRIOPort(cpu, avr.portDConfig);
    this.timers = [
      new Timer(cpu, avr.timer0Config),
      new Timer(cpu, avr.timer1Config),
      new Timer(cpu, avr.timer2Config),
    ];
    new avr.AVRWatchdog(cpu, avr.watchdogConfig, new avr.AVRClock(cpu, CLOCK_HZ, avr.clockConfig));
    new avr.AVREEPROM(cpu, eeprom);
    this.adc = new avr.AVRADC(cpu, avr.adcConfig);
    new avr.AVRSPI(cpu, avr.spiConfig, CLOCK_HZ);
    this.twi = new avr.AVRTWI(cpu, avr.twiConfig, CLOCK_HZ);
    this.usart = new avr.AVRUSART(cpu, avr.usart0Config, CLOCK_HZ);
    this.cpu = cpu;
    cpu.data[avr.watchdogConfig.MCUSR] = resetCause;
    // avr8js calls `cpu.reset` only for the watchdog.
    cpu.reset = (): void => {
      this.watchdogFired = true;
    };
  }

  /** When a peripheral next has something to do. */
  get nextEventCycle(): number {
    // avr8js has no SLEEP, and so no public way to ask.
    const { nextClockEvent } = this.cpu as unknown as { nextClockEvent: { cycles: number } | null };
    return nextClockEvent?.cycles ?? Number.POSITIVE_INFINITY;
  }

  /** Runs up to a cycle, but for no more than `steps` instructions and events. */
  run(untilCycle: number, steps: number): void {
    const { cpu } = this;
    for (let step = 0; step < steps && cpu.cycles < untilCycle && !this.watchdogFired; step++) {
      if (this.asleep) this.doze(untilCycle);
      else this.execute();
    }
  }

  private execute(): void {
    const { cpu } = this;
    const opcode = cpu.progMem[cpu.pc];
    avr.avrInstruction(cpu);
    cpu.pc &= cpu.progMem.length - 1;
    if (opcode === OPCODE.sleep) {
      this.asleep = (cpu.readData(SMCR) & SLEEP_ENABLE) !== 0;
      this.sleptAtCycle = cpu.cycles;
    }
    // The chip runs one more instruction after these before any interrupt. `sei(); sleep_cpu();` relies on it.
    else if (opcode !== OPCODE.sei && opcode !== OPCODE.reti) cpu.tick();
  }

  private doze(untilCycle: number): void {
    const { cpu } = this;
    const wakeable = cpu.interruptsEnabled;
    const interruptWaits = wakeable && cpu.nextInterrupt >= 0;
    if (!interruptWaits) cpu.cycles = Math.max(cpu.cycles, Math.min(untilCycle, this.nextEventCycle));
    cpu.tick();
    // Entering an interrupt handler disables interrupts.
    this.asleep = !wakeable || cpu.interruptsEnabled;
    for (const timer of this.timers) {
      if (this.asleep) timer.skipAhead(cpu.cycles - this.sleptAtCycle);
      else timer.catchUp();
    }
  }
}
