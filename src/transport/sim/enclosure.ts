import { PinState } from "avr8js";
import { type Atmega328p, CLOCK_HZ } from "./atmega328p.ts";
import { Bme280 } from "./bme280.ts";
import type { Peripheral } from "./uno.ts";

/** Pin 9, which is also output A of timer 1. */
const FAN_BIT = 1;
const DDRB = 0x24;
/** Pin 7. */
const UNPLUG_BIT = 7;
const STEP_S = 0.1;
const CELSIUS = { room: 18, start: 26, fanOff: 38, fanFull: 22 };
/** Time constants. The air's is with the fan off, and shortens as the fan speeds up. */
const LAG_S = { fan: 2, air: 75, sensor: 6 };
const RISE = CELSIUS.fanOff - CELSIUS.room;
/** The heat that the fan carries off at full speed, as a multiple of what the walls do. */
const FAN_COOLING = RISE / (CELSIUS.fanFull - CELSIUS.room) - 1;

/** A box with a steady heater in it, a 4-wire fan that cools it, and a BME280 that measures it. */
export class Enclosure implements Peripheral {
  /** From 0 to 1. */
  fanSpeed = 0;
  airCelsius = CELSIUS.start;
  private sensorCelsius = CELSIUS.start;
  private readonly sensor = new Bme280(() => this.sensorCelsius);

  attach(chip: Atmega328p): void {
    const plugged = (): boolean => chip.portD.pinState(UNPLUG_BIT) !== PinState.High;
    this.sensor.connect(chip.twi, plugged);
    // An unplugged sensor forgets its settings.
    chip.portD.addListener(() => plugged() || this.sensor.reset());
    const step = (): void => {
      this.step(fanDuty(chip));
      chip.cpu.addClockEvent(step, STEP_S * CLOCK_HZ);
    };
    step();
  }

  /** There is nothing to stop: the model's steps are clock events of the chip, and end with it. */
  detach(): void {}

  private step(duty: number): void {
    const cooling = (1 + FAN_COOLING * this.fanSpeed) * (this.airCelsius - CELSIUS.room);
    this.fanSpeed += ((duty - this.fanSpeed) * STEP_S) / LAG_S.fan;
    this.airCelsius += ((RISE - cooling) * STEP_S) / LAG_S.air;
    this.sensorCelsius += ((this.airCelsius - this.sensorCelsius) * STEP_S) / LAG_S.sensor;
  }
}

/** A 4-wire fan pulls its input up, so it runs at full speed while nothing drives the pin. */
function fanDuty({ cpu, portB, timers }: Atmega328p): number {
  if (!(cpu.readData(DDRB) & (1 << FAN_BIT))) return 1;
  return timers[1].duty("A") ?? Number(portB.pinState(FAN_BIT) === PinState.High);
}
