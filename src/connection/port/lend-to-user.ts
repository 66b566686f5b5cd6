import { setTimeout as sleep } from "node:timers/promises";
import { holdersOf, watchOpens } from "../../transport/holders.ts";
import type { PortConnection } from "./port-connection.ts";

/** A lent port is taken back after this long if no program opens it. */
const UNUSED_LOAN_MS = 60_000;
const CHECK_MS = process.platform === "linux" ? 100 : 500;
/** The port must be unused for this long, because flashers close and reopen it between their steps. */
const FREE_MS = 500;

/** Frees the port for another program. Takes it back when that program has closed it, or if none opens it. */
export async function lendToUser(connection: PortConnection): Promise<void> {
  const { port, local } = connection.address;
  const holders = async (): Promise<number[]> =>
    local ? ((await holdersOf([port])).get(port) ?? []).map(({ pid }) => pid) : [];
  connection.requireTransport();
  const earlierHolders = new Set(await holders());
  const opens = local ? watchOpens(port) : undefined;
  await connection.lend("user").catch((error: unknown) => {
    opens?.close();
    throw error;
  });

  let ended = false;
  const unsubscribe = connection.subscribe(() => {
    ended ||= connection.state !== "lent";
  });
  const watch = async (): Promise<void> => {
    let takeBackMs = performance.now() + UNUSED_LOAN_MS;
    while (!ended && performance.now() < takeBackMs) {
      await sleep(CHECK_MS, undefined, { ref: false });
      const used = (await holders()).some((pid) => !earlierHolders.has(pid));
      if (opens?.any() || used) takeBackMs = performance.now() + FREE_MS;
    }
  };
  const takeBack = async (): Promise<void> => {
    unsubscribe();
    opens?.close();
    if (!ended) await connection.reclaim();
  };
  void watch().then(takeBack, takeBack);
}
