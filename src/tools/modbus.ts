import { MODBUS_TIMEOUT_MS, type ModbusOutcome, modbusTransaction } from "../connection/modbus.ts";
import { MAX_READ_BITS, MAX_WRITE_BITS } from "../protocol/modbus/messages.ts";
import { MODBUS_TYPES, WORD_ORDERS } from "../protocol/modbus/registers.ts";
import { type Argument, choice, integer, list, required, text } from "./arguments.ts";
import { connection, milliseconds } from "./shared-arguments.ts";
import { defineTool, type Reply } from "./tool.ts";
import { type WaitedResult, waitedReply, withFields } from "./waiting.ts";

/** The wait's fields are present only when no reply came. */
export interface ModbusResult extends ModbusOutcome, Partial<WaitedResult> {}

/** A value to write. `modbusRequest` checks it against `type`. Coils take booleans, and 64-bit integers take text. */
const value: Argument<number | string | boolean, false> = {
  schema: { type: "number" },
  required: false,
  read: (given, name) => (typeof given === "number" || typeof given === "boolean" ? given : text().read(given, name)),
};

/** The schema says integer, but a function's name is accepted too. */
const functionCode: Argument<string | number, false> = {
  ...text(),
  schema: {
    type: "integer",
    description:
      "Read: 1 coils, 2 discrete inputs, 3 holding, 4 input registers. Write: 5 coil, 6 register, 15 coils, 16 registers",
  },
};

/**
 * `function` also takes a name, such as `read_holding_registers`. `count` counts values, so 3 of `float32` reads 6
 * registers, but for a `string` it counts registers. The default timeout grows by the exchange's time on the wire.
 */
export const modbusTool = defineTool({
  name: "modbus",
  description: "One Modbus request, decoded. RTU, unless the protocol is modbus_ascii.",
  effect: "device",
  dryRun: "guarded",
  writesWholeMessages: true,
  step: "recorded",
  input: {
    connection,
    /** The unit's address. 0 is a broadcast. */
    unit: required(integer(0, 255)),
    function: required(functionCode),
    address: required(integer(0, 0xffff, "From 0: a manual's 40001 is 0")),
    count: integer(1, MAX_READ_BITS, "Values to read. Default 1"),
    /** Coils take booleans, and a 64-bit integer may be text. */
    values: list(value, MAX_WRITE_BITS, "To write"),
    /** How registers are read and written as values. */
    type: choice(MODBUS_TYPES, "Default uint16"),
    /** `big` puts a value's most significant register first. */
    word_order: choice(WORD_ORDERS, "Default big"),
    /** How long to wait for the reply. */
    timeout_ms: milliseconds(`Default ${MODBUS_TIMEOUT_MS}`),
  },
  async run(args, { workspace, caller, signal }): Promise<Reply<ModbusResult>> {
    const target = workspace.connections.get(args.connection);
    const { outcome, answered, wait, waited } = await modbusTransaction(target, args, workspace.protocols, signal);
    if (!waited) return { fields: outcome, about: target };
    const reply = await waitedReply(target, wait, waited, caller, true);
    if (answered) return { ...reply, fields: outcome };
    // After silence, the wait's hint names another program that reads the port.
    const { hint } = reply.fields;
    return withFields(hint && target.journal.end === waited.from ? { ...outcome, hint } : outcome, reply);
  },
});
