import { Mutex } from "../../base/mutex.ts";
import type { PortConnection } from "../../connection/port/port-connection.ts";
import type { Call } from "../../tools/tool.ts";
import { perClient } from "../dialect.ts";

export const NOT_CONNECTED = "not connected. Call connect first.";

/** A client's one connection. */
interface ClientState {
  port?: PortConnection;
  /** True if another client of the shared bench opened the port first. */
  joined?: boolean;
  /** The token from the last preview of an I2C write. */
  token?: string;
  readonly connecting: Mutex;
  readonly receiving: Mutex;
}

export const clientStateOf = perClient((): ClientState => ({ connecting: new Mutex(), receiving: new Mutex() }));

export function connectedPort(call: Call): PortConnection | undefined {
  const { port } = clientStateOf(call);
  return port?.state === "closed" ? undefined : port;
}
