import { onTestFinished } from "vitest";
import type { Fixture } from "../../support/manual/fixture.ts";
import { openDevice } from "../../support/manual/ports.ts";
import type { Reader } from "../../support/manual/reader.ts";
import { startModbus } from "../../support/rigs.ts";

async function openModem(reader: Reader): Promise<void> {
  const modem = await openDevice(reader);
  modem.onLine(() => modem.write("\r\n+CSQ: 21,0\r\n\r\nOK\r\n"));
}

async function openModbusUnit(reader: Reader): Promise<void> {
  const { path, stop } = await startModbus("rtu");
  onTestFinished(stop);
  await (await reader.server()).call("open", { port: path, baud: 19200 });
}

async function openLoopback(reader: Reader): Promise<void> {
  const device = await openDevice(reader);
  device.onData(device.write);
}

export default { setUp: () => ({ before: { send: openModem } }) } satisfies Fixture;

export const sections = {
  Modbus: {
    rigs: ["modbus"],
    // On a loaded machine, pymodbus can miss the default timeout.
    setUp: () => ({ before: { modbus: openModbusUnit }, standIns: { '"count":2}': '"count":2,"timeout_ms":20000}' } }),
  },
  "Your own protocol": { setUp: () => ({ before: { send: openLoopback } }) },
} satisfies Record<string, Fixture>;
