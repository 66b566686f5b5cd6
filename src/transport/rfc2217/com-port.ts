import type { LineSettings } from "../transport.ts";
import { subnegotiation } from "./telnet.ts";

export const COM_PORT = 44;

export const COMMAND = {
  baud: 1,
  data_bits: 2,
  parity: 3,
  stop_bits: 4,
  control: 5,
  modemState: 7,
  modemMask: 11,
  purge: 12,
};
/** The server answers under the command's number plus this. */
const ANSWER_OFFSET = 100;

/** Values of the control command. Each group starts with the value that asks for its state. */
export const CONTROL = {
  flow: { ask: 0, none: 1, software: 2, hardware: 3 },
  break: { ask: 4, on: 5, off: 6 },
  dtr: { ask: 7, on: 8, off: 9 },
  rts: { ask: 10, on: 11, off: 12 },
};
export const PURGE = { input: 1, output: 2, both: 3 };
export const MODEM_BIT = { cts: 0x10, dsr: 0x20, ri: 0x40, dcd: 0x80 };
const PARITIES = ["unknown", "none", "odd", "even", "mark", "space"];
const FLOWS = ["unknown", "none", "software", "hardware"];

export interface Message {
  command: number;
  value: number;
}

export function encodeMessage({ command, value }: Message): Buffer {
  const width = command === COMMAND.baud ? 4 : 1;
  const bytes = Buffer.alloc(2 + width);
  bytes.set([COM_PORT, command]);
  bytes.writeUIntBE(value, 2, width);
  return subnegotiation(bytes);
}

/** Undefined for anything but an answer or notification that carries a number. */
export function decodeAnswer(bytes: Buffer): Message | undefined {
  const command = (bytes[1] ?? 0) - ANSWER_OFFSET;
  const width = command === COMMAND.baud ? 4 : 1;
  if (bytes[0] !== COM_PORT || command < 1 || bytes.length < 2 + width) return undefined;
  return { command, value: bytes.readUIntBE(2, width) };
}

/** The last answer about one group of the control command. */
export function controlAnswer(answers: Message[], group: keyof typeof CONTROL): number | undefined {
  const values = Object.values(CONTROL[group]);
  return answers.filter(({ command, value }) => command === COMMAND.control && values.includes(value)).at(-1)?.value;
}

/** What to send to get from one state to the other. With no `from`, everything. */
export function settingsMessages(to: LineSettings, from?: LineSettings): Message[] {
  const messages: Message[] = [];
  for (const name of ["baud", "data_bits", "parity", "stop_bits"] as const) {
    const value = name === "parity" ? PARITIES.indexOf(to.parity) : to[name];
    if (to[name] !== from?.[name]) messages.push({ command: COMMAND[name], value });
  }
  if (to.flow_control !== from?.flow_control) {
    // Flow control is first set to none, since pyserial adds one kind to the other.
    for (const value of new Set([CONTROL.flow.none, CONTROL.flow[to.flow_control]])) {
      messages.push({ command: COMMAND.control, value });
    }
  }
  return messages;
}

/** The settings that the server reported. A value of 0 means that it does not know. */
export function reportedSettings(answers: Message[]): Partial<Record<keyof LineSettings, string | number>> {
  const reported: Partial<Record<keyof LineSettings, string | number>> = {};
  for (const name of ["baud", "data_bits", "parity", "stop_bits"] as const) {
    const value = answers.filter(({ command }) => command === COMMAND[name]).at(-1)?.value;
    if (value) reported[name] = name === "parity" ? (PARITIES[value] ?? value) : value;
  }
  const flow = controlAnswer(answers, "flow");
  if (flow) reported.flow_control = FLOWS[flow] ?? flow;
  return reported;
}
