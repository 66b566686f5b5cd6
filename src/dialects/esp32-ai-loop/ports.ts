import { addressOf, onlyLikelyBoard, sameAddress } from "../../connection/port/address.ts";
import type { PortConnection } from "../../connection/port/port-connection.ts";
import { namesOf } from "../../connection/port/port-opener.ts";
import type { Call } from "../../tools/tool.ts";
import type { DialectCall } from "../dialect.ts";

/** Ports that were opened only for a flash or a reset, and how many of those are using each. */
const borrowed = new WeakMap<PortConnection, number>();

export async function detectPort({ workspace }: Call): Promise<string> {
  return (
    process.env.ESPPORT || onlyLikelyBoard((info) => info.is_known_esp && workspace.allowlist.allows(namesOf(info)))
  );
}

export async function connectionOn(port: string, { workspace }: Call): Promise<PortConnection | undefined> {
  const address = await addressOf(port, workspace.projectDir);
  return workspace.ports.ports().find((connection) => sameAddress(connection.address, address));
}

/** Returns the connection on a port, and opens it if need be. Call `done` when it is no longer needed. */
export async function borrow(port: string, call: DialectCall): Promise<{ board: PortConnection; done(): void }> {
  const open = await connectionOn(port, call);
  const board = open ?? ((await call.native("open", { port, profile: "none" })).about as PortConnection);
  const count = (change: number): void => {
    const users = borrowed.get(board);
    if (users !== undefined) borrowed.set(board, users + change);
  };
  if (!open && !borrowed.has(board)) borrowed.set(board, 0);
  count(1);
  return { board, done: () => count(-1) };
}

/** Closes those of `ports` that were borrowed and are now unused, unless the monitor has taken one over. */
export async function freeBorrowed(
  { workspace }: Call,
  monitored: PortConnection | undefined,
  ports = workspace.ports.ports(),
): Promise<void> {
  for (const port of ports)
    if (borrowed.get(port) === 0 && borrowed.delete(port) && port !== monitored)
      await workspace.connections.close(port);
}
