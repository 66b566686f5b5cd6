import type { EventEmitter } from "node:events";
import { watch } from "node:fs";
import { basename } from "node:path";
import * as z from "zod";
import { reportOf } from "../base/errors.ts";
import { ServerRequest, titleOf } from "../ipc/client.ts";
import { type Listing, listings, runFile } from "../ipc/registry.ts";
import type { Decision, ServerMessage } from "./messages.ts";
import type { PageSocket } from "./page-socket.ts";

/** The project that a page is about. */
export interface PageContext {
  projectDir: string;
  stateDir: string;
  /** True if the page can neither type nor approve. */
  watchOnly: boolean;
}

const DECISION: z.ZodType<Decision> = z.strictObject({ server: z.string(), id: z.string(), approved: z.boolean() });

const idOf = ({ file }: Listing): string => basename(file, ".json");

export function serverNamed({ stateDir }: PageContext, id: string | null): Listing | undefined {
  return listings(stateDir).find((server) => idOf(server) === id);
}

/** Emits "change" when one of the project's servers may have started. */
export function watchListings({ stateDir }: PageContext): EventEmitter {
  return watch(runFile(stateDir, "."), { persistent: false }).setMaxListeners(0);
}

async function follow(server: Listing, page: PageSocket<ServerMessage>): Promise<void> {
  const about = { server: idOf(server), title: titleOf(server) };
  const serverRequest = new ServerRequest(server, "overview", {});
  const leave = (): void => serverRequest.link.close();
  page.closed.addEventListener("abort", leave);
  try {
    await page.send({ ...about, problem: "no answer yet" });
    await serverRequest.result((overview) => page.send({ ...about, overview }));
  } catch (error) {
    const { code, message, hint } = reportOf(error);
    await page.send({ ...about, problem: code === "bench_ended" ? undefined : `${message} ${hint}` });
  }
  page.closed.removeEventListener("abort", leave);
}

/**
 * Streams the overview of every server of the project, including those that start later, so that a page outlives a
 * client's restart.
 */
export function serveServers(context: PageContext, changes: EventEmitter, page: PageSocket<ServerMessage>): void {
  void page.send({ projectDir: context.projectDir, watchOnly: context.watchOnly });
  const followed = new Set<string>();
  const followNew = (): void => {
    for (const server of listings(context.stateDir).filter(({ file }) => !followed.has(file))) {
      followed.add(server.file);
      void follow(server, page);
    }
  };
  changes.on("change", followNew);
  page.closed.addEventListener("abort", () => changes.off("change", followNew));
  followNew();

  page.receive<Decision>(context.watchOnly ? z.never() : DECISION, async ({ server, id, approved }) => {
    const listing = serverNamed(context, server);
    const request = listing && new ServerRequest(listing, "decide", { id, approved, by: "web" });
    let note = "That approval has expired or was answered elsewhere, so your answer changed nothing.";
    try {
      if (await request?.result()) return await page.send({ decided: { server, id, approved } });
    } catch (error) {
      const { code, message } = reportOf(error);
      if (code !== "bench_ended") note = message;
    }
    await page.send({ note });
  });
}
