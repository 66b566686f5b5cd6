import { type AVRIOPort, PinState } from "avr8js";
import { type Atmega328p, CLOCK_HZ } from "./atmega328p.ts";
import {
  FIRST_ANALOG_PIN,
  FIRST_FREE_PIN,
  PIN_COUNT,
  type PinDrives,
  type PinOutputs,
  pinName,
  SUPPLY_VOLTS,
} from "./pin-names.ts";
import type { Peripheral } from "./uno.ts";

export interface PinReading {
  outputs: PinOutputs;
  /** How long the firmware has run, on the board's clock. */
  ranMs: number;
}

const FIRST_PORT_B_PIN = 8;
const PINS = Array.from({ length: PIN_COUNT - FIRST_FREE_PIN }, (_, index) => FIRST_FREE_PIN + index);
const PWM_PINS: Record<number, [timer: 0 | 1 | 2, output: "A" | "B"]> = {
  3: [2, "B"],
  5: [0, "B"],
  6: [0, "A"],
  9: [1, "A"],
  10: [1, "B"],
  11: [2, "A"],
};

function placeOf({ portB, portC, portD }: Atmega328p, pin: number): [port: AVRIOPort, bit: number] {
  if (pin < FIRST_PORT_B_PIN) return [portD, pin];
  return pin < FIRST_ANALOG_PIN ? [portB, pin - FIRST_PORT_B_PIN] : [portC, pin - FIRST_ANALOG_PIN];
}

/**
 * The board's headers. An input has the voltage that it is driven to, or else its pull-up's, or else none. A drive
 * raises interrupts, lasts through resets and flashes, and has no effect while the pin is an output.
 */
export class Pins implements Peripheral {
  private readonly driven = new Map<number, number>();
  private chip: Atmega328p | undefined;
  private earlierCycles = 0;

  attach(chip: Atmega328p): void {
    this.chip = chip;
    for (const port of [chip.portB, chip.portC, chip.portD]) {
      const pins = PINS.filter((pin) => placeOf(chip, pin)[0] === port);
      // A pull-up is on while the pin is an input and its PORT bit is set. Most writes change only outputs.
      let pullUps = 0;
      port.addListener((levels) => {
        const now = levels & ~chip.cpu.readData(port.portConfig.DDR);
        if (now === pullUps) return;
        pullUps = now;
        this.apply(pins);
      });
    }
    this.apply(PINS);
  }

  detach(): void {
    this.earlierCycles += this.chip?.cpu.cycles ?? 0;
    this.chip = undefined;
  }

  drive(drives: PinDrives): void {
    for (const [pin, volts] of drives) {
      if (volts === null) this.driven.delete(pin);
      else this.driven.set(pin, volts);
    }
    this.apply(PINS);
  }

  read(): PinReading {
    const { chip } = this;
    const outputs: PinOutputs = {};
    for (const pin of PINS) {
      const output = chip && outputOf(chip, pin);
      if (output !== undefined) outputs[pinName(pin)] = output;
    }
    return { outputs, ranMs: ((this.earlierCycles + (chip?.cpu.cycles ?? 0)) * 1000) / CLOCK_HZ };
  }

  private apply(pins: number[]): void {
    const { chip } = this;
    if (!chip) return;
    for (const pin of pins) {
      const [port, bit] = placeOf(chip, pin);
      const volts = this.driven.get(pin) ?? (port.pinState(bit) === PinState.InputPullUp ? SUPPLY_VOLTS : 0);
      port.setPin(bit, volts > SUPPLY_VOLTS / 2);
      if (pin >= FIRST_ANALOG_PIN) chip.adc.channelValues[bit] = volts;
    }
  }
}

function outputOf(chip: Atmega328p, pin: number): number | string | undefined {
  const [port, bit] = placeOf(chip, pin);
  const state = port.pinState(bit);
  if (state !== PinState.High && state !== PinState.Low) return undefined;
  const pwm = PWM_PINS[pin];
  const duty = pwm && chip.timers[pwm[0]].duty(pwm[1]);
  return duty === undefined ? Number(state === PinState.High) : `pwm ${Math.round(duty * 100)}%`;
}
