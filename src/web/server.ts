import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse, STATUS_CODES } from "node:http";
import type { AddressInfo } from "node:net";
import type { Duplex } from "node:stream";
import { type WebSocket, WebSocketServer } from "ws";
import { invalidArgument, messageOf } from "../base/errors.ts";
import { HttpAccess } from "../bench/http-access.ts";
import { serveCharts } from "./charts-socket.ts";
import { serveConnection } from "./connection-socket.ts";
import { Journals } from "./journals.ts";
import { serveLog } from "./log-socket.ts";
import { MAX_TYPED_BYTES } from "./messages.ts";
import { PageSocket } from "./page-socket.ts";
import { type PageContext, serveServers, watchListings } from "./servers-socket.ts";

const HOST = "127.0.0.1";
/** JSON takes up to six characters for a byte. */
const MAX_MESSAGE_BYTES = 8 * MAX_TYPED_BYTES;

/** The static files: each one's route, its name in the build's `page` folder, and its content type. */
const ASSETS: [route: string, file: string, type: string][] = [
  ["", "index.html", "text/html"],
  ["main.js", "main.js", "text/javascript"],
  ["style.css", "style.css", "text/css"],
  ["icon.svg", "icon.svg", "image/svg+xml"],
];

const HEADERS = {
  // xterm.js needs inline styles. They cannot load anything, since images and fonts must come from this server.
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  "cache-control": "no-store",
};

const REASONS = {
  401: "This address has no valid token. Use the whole address that `benchwire ui` printed: it changes at each start.",
  403: "This page is only for a browser that opens it directly, at 127.0.0.1 or localhost.",
  404: "There is nothing at this address. Use the whole address that `benchwire ui` printed, with its last slash.",
  405: "Only GET and HEAD are answered.",
};

/**
 * Splits a URL into token, route and query. The token is in the path, because a cookie would also go to this host's
 * other ports.
 */
function parseUrl({ url = "" }: IncomingMessage): { token?: string; route?: string; query: URLSearchParams } {
  const [, token, route, query] = /^\/([^/?]+)(?:\/([^?]*))?(?:\?(.*))?$/.exec(url) ?? [];
  return { token, route, query: new URLSearchParams(query) };
}

/** Serves the page on loopback. Resolves with its address, which holds a token that exists nowhere else. */
export async function servePage(context: PageContext, port: number): Promise<string> {
  const secret = randomBytes(24).toString("base64url");
  const access = new HttpAccess(secret);
  const assets = new Map<string | undefined, { type: string; body: Buffer }>(
    ASSETS.map(([route, file, type]) => [
      route,
      { type, body: readFileSync(new URL(`./page/${file}`, import.meta.url)) },
    ]),
  );
  // Turn off autoPong: browsers send no pings, and pongs would pile up for a client that does not read.
  const sockets = new WebSocketServer({ noServer: true, maxPayload: MAX_MESSAGE_BYTES, autoPong: false });
  const changes = watchListings(context);
  const journals = new Journals(context.stateDir);
  const socketRoutes = new Map<string | undefined, (opened: WebSocket, query: URLSearchParams) => void>([
    ["servers", (opened) => serveServers(context, changes, new PageSocket(opened))],
    ["connection", (opened, query) => void serveConnection(context, query, new PageSocket(opened))],
    ["log", (opened) => serveLog(journals, new PageSocket(opened))],
    ["charts", (opened, query) => serveCharts(journals, query.get("name") ?? "", new PageSocket(opened))],
  ]);

  function answer(request: IncomingMessage, response: ServerResponse): void {
    const { token = "", route } = parseUrl(request);
    const reply = (status: number, type: string, body: Buffer | string): void => {
      response.writeHead(status, { ...HEADERS, "content-type": `${type}; charset=utf-8` }).end(body);
    };
    const refuse = (status: keyof typeof REASONS): void => reply(status, "text/plain", `${REASONS[status]}\n`);
    const [refusal, asset] = [access.refusal(request, token), assets.get(route)];
    if (refusal) refuse(refusal.status);
    else if (!asset) refuse(404);
    else if (request.method !== "GET" && request.method !== "HEAD") refuse(405);
    else reply(200, asset.type, asset.body);
  }

  function upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    const { token = "", route, query } = parseUrl(request);
    const serve = socketRoutes.get(route);
    const status = access.refusal(request, token)?.status ?? (serve ? undefined : 404);
    if (status) {
      const refusal = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n`;
      socket.on("error", () => {}).end(refusal, () => socket.destroy());
      return;
    }
    sockets.handleUpgrade(request, socket, head, (opened) => serve?.(opened, query));
  }

  const server = createServer(answer).on("upgrade", upgrade).listen(port, HOST);
  await once(server, "listening").catch((error: unknown) => {
    throw invalidArgument(
      `Cannot listen on port ${port}: ${messageOf(error)}.`,
      "Leave out --port to take a free one.",
    );
  });
  return `http://${HOST}:${(server.address() as AddressInfo).port}/${secret}/`;
}
