import type { EventEmitter } from "node:events";
import { watch } from "node:fs";
import { basename } from "node:path";
import * as z from "zod";
import { messageOf, reportOf } from "../base/errors.ts";
import { ServerRequest, titleOf } from "../ipc/client.ts";
import { type Listing, listings, runFile } from "../ipc/registry.ts";
import type { Decision, RecoverInput, ServerInput, ServerMessage } from "./messages.ts";
import type { PageSocket } from "./page-socket.ts";

/** The project that a page is about. */
export interface PageContext {
  projectDir: string;
  stateDir: string;
  /** True if the page can neither type nor approve. */
  watchOnly: boolean;
}

const INPUT: z.ZodType<ServerInput> = z.union([
  z.strictObject({ server: z.string(), id: z.string(), approved: z.boolean() }),
  z.strictObject({ server: z.string(), connection: z.string(), at: z.number(), action: z.enum(["resume", "reset"]) }),
]);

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

async function decide(server: Listing, decision: Decision, page: PageSocket<ServerMessage>): Promise<void> {
  const { id, approved } = decision;
  const late = { note: "That approval has expired or was answered elsewhere, so your answer changed nothing." };
  const reply = await new ServerRequest(server, "decide", { id, approved, by: "web" }).result().then(
    (counted) => (counted ? { decided: decision } : late),
    (error: unknown) => ({ note: messageOf(error) }),
  );
  await page.send(reply);
}

async function recover(server: Listing, input: RecoverInput, page: PageSocket<ServerMessage>): Promise<void> {
  const { connection, at, action } = input;
  const serverRequest = new ServerRequest(server, "recover", { connection, at, action });
  const leave = (): void => serverRequest.link.close();
  page.closed.addEventListener("abort", leave);
  const note = await serverRequest.result().catch((error: unknown) => `No ${action}: ${messageOf(error)}`);
  page.closed.removeEventListener("abort", leave);
  await page.send({ note });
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

  page.receive<ServerInput>(context.watchOnly ? z.never() : INPUT, async (input) => {
    const server = serverNamed(context, input.server);
    if (!server) await page.send({ note: "That server has ended, so nothing was done." });
    else if ("approved" in input) await decide(server, input, page);
    // A recovery may wait for an approval, which comes on this same socket.
    else void recover(server, input, page);
  });
}
