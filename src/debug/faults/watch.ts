import type { Board } from "../../board/board.ts";
import type { FaultWatch } from "../../connection/output.ts";
import type { CrashSighting } from "../../journal/events.ts";
import type { Lookout } from "./lookout.ts";

/** A wait that is over sooner never reads the core, so it costs a round trip nothing. */
const FIRST_READ_MS = 200;

/** Watches a board's core for the length of one wait. The code that reads it loads only if the wait lasts. */
export function watchFaults(board: Board, onFault: () => void): FaultWatch {
  let lookout: Promise<Lookout> | undefined;
  let sighting: CrashSighting | undefined;
  const found = (crash: CrashSighting): void => {
    sighting = crash;
    onFault();
  };
  const timer = setTimeout(() => {
    lookout = import("./lookout.ts").then(({ Lookout }) => new Lookout(board, found));
  }, FIRST_READ_MS);
  return {
    get sighting() {
      return sighting;
    },
    conclude: async (readAgain) => (await lookout)?.conclude(readAgain),
    stop() {
      clearTimeout(timer);
      void lookout?.then((started) => started.stop());
    },
  };
}
