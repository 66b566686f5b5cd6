import { chmodSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { BenchError, messageOf } from "../base/errors.ts";
import type { Host } from "./host.ts";
import { type Listing, newListing, publish, withdraw } from "./registry.ts";

function accept(host: Host, socket: Socket): void {
  socket.on("error", () => {});
  import("./requests.ts").then(
    ({ serveSocket: answer }) => answer(host, socket),
    // The import fails if an upgrade has replaced the package under this process.
    () => socket.destroy(),
  );
}

/**
 * Opens the local socket, and returns a function that stops accepting clients. Connected clients stay until the process
 * ends. An `embedded` bench is a guest in its process: it drops its clients then, and never keeps the process alive.
 */
export async function listen(host: Host, { embedded }: Pick<Listing, "embedded"> = {}): Promise<() => void> {
  const server = createServer((socket) => accept(host, socket));
  const guests = new Set<Socket>();
  if (embedded) {
    server.unref().on("connection", (socket) => guests.add(socket.unref().once("close", () => guests.delete(socket))));
  }
  try {
    const listing = newListing(
      host.bench.workspace.stateDir,
      host.bench.workspace.projectDir,
      host.sharing !== undefined,
    );
    const close = (): void => {
      withdraw(listing);
      server.close();
      for (const socket of guests) socket.destroy();
      process.off("exit", close);
    };
    process.once("exit", close);
    await new Promise<void>((resolve, reject) => server.on("error", reject).listen(listing.address, resolve));
    if (process.platform !== "win32") chmodSync(listing.address, 0o600);
    publish({ ...listing, embedded });
    return close;
  } catch (error) {
    throw new BenchError(
      "no_socket",
      `The local socket cannot be opened, so no other benchwire command can reach this server: ${messageOf(error)}.`,
      "Give --state-dir a folder of your own on a local disk.",
    );
  }
}
