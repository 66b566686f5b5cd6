import { counted } from "../../text/counted.ts";
import type { ServerInput, ServerMessage } from "../messages.ts";
import { Approvals, pendingOf } from "./approvals.ts";
import { ConnectionList, connectionsOf, type ListedConnection } from "./connection-list.ts";
import { Console } from "./console.ts";
import { requireElement, setText } from "./dom.ts";
import { baseName } from "./format.ts";
import { Jobs } from "./jobs.ts";
import { LogView } from "./log-view.ts";
import { Servers } from "./servers.ts";
import { openSocket, UI_ENDED } from "./socket.ts";
import { Stops } from "./stops.ts";

const WELCOME = {
  server: [
    "No server is running for this project",
    "Start your MCP client, or run benchwire serve. This page follows.",
  ],
  unknown: ["This page is out of touch", "It does not know which connections are open."],
  connection: ["No connection is open", "Ask the agent to open a port, or try benchwire open sim://uno."],
} as const;

const NOTICE_MS = 8000;

const servers = new Servers(show);
let projectDir = "";
let noticeTimer: number | undefined;
let watchOnly = true;
let chosen: Console | undefined;
/** The id of the agent's write that was last approved here. */
let approvedForAgent: string | undefined;

const socket = openSocket<ServerMessage, ServerInput>("servers", take, () => {
  servers.loseAll();
  show();
  clearTimeout(noticeTimer);
  setText(requireElement("#notice"), UI_ENDED);
});

const log = new LogView(show);

const list = new ConnectionList((connection, byPointer) => {
  log.close();
  choose(connection);
  show();
  // After a choice by key, the next Tab must not go to the device.
  if (byPointer) chosen?.terminal.focus();
});

window.addEventListener("hashchange", () => {
  const named = servers.all.flatMap(connectionsOf).find(isInAddress);
  const name = location.hash.slice(1);
  log.close();
  if (named) choose(named);
  else if (name && !log.openRecorded(name)) notify(`No connection is named ${name}.`);
  showAddress();
  show();
});

const approvals = new Approvals(({ server, approval: { id, byPerson } }, approved) => {
  socket.send({ server, id, approved });
  notify("");
  if (approved && !byPerson) approvedForAgent = id;
  if (chosen?.typedLine.awaits === id) chosen.terminal.focus();
});

const stops = new Stops((input) => {
  socket.send(input);
  notify(`Asked to ${input.action} ${input.connection}.`);
});
const jobs = new Jobs();

function notify(text: string): void {
  setText(requireElement("#notice"), text);
  clearTimeout(noticeTimer);
  noticeTimer = window.setTimeout(() => setText(requireElement("#notice"), ""), NOTICE_MS);
}

function showLink(state: string, text: string): void {
  requireElement("#link").className = `state ${state}`;
  setText(requireElement("#link"), text);
}

function isInAddress({ name }: ListedConnection): boolean {
  return `#${name}` === location.hash;
}

function choose(connection: ListedConnection): void {
  if (chosen?.connection.key === connection.key) return;
  chosen?.dispose();
  requireElement("#welcome").hidden = true;
  requireElement("#console").hidden = requireElement("#telemetry").hidden = false;
  chosen = new Console(connection, projectDir, show, (end, linesUp) => log.scrollBack(end, linesUp));
  showAddress();
}

/** The address names the connection in the terminal, which is the one that gets the keys. */
function showAddress(): void {
  if (chosen) history.replaceState(null, "", `#${chosen.connection.name}`);
}

/**
 * The connections that were open beside the chosen one. A closed connection stays on the screen until its name is back,
 * or one opens that is not among these.
 */
let alreadyOpen = new Set<string>();

function keepChoice(connections: ListedConnection[]): ListedConnection | undefined {
  const same = connections.find(({ key }) => key === chosen?.connection.key);
  if (same) alreadyOpen = new Set(connections.map(({ key }) => key));
  // When the page loads, the connection in its address may be on a server that has not answered yet.
  const awaitsNamed = !chosen && location.hash !== "" && servers.doubt !== undefined;
  const fresh = awaitsNamed ? undefined : connections.find(({ key }) => !alreadyOpen.has(key));
  const next = same ?? connections.find(isInAddress) ?? fresh;
  if (next) choose(next);
  if (next || !chosen) return next;
  const state = servers.knows(chosen.connection.server) ? "closed" : "unknown";
  return { ...chosen.connection, state, exitCode: undefined };
}

function show(): void {
  const { all, doubt } = servers;
  const pending = pendingOf(all);
  const connections = all.flatMap(connectionsOf);
  const current = keepChoice(connections);
  if (current) chosen?.show(current, watchOnly);
  log.show(
    current?.name,
    connections.map(({ name }) => name),
  );
  list.show(all, log.isElsewhere ? undefined : current?.key);
  approvals.show(pending, watchOnly, doubt);
  stops.show(all, watchOnly, projectDir);
  jobs.show(all, projectDir);
  const [title, advice] = WELCOME[doubt ? "unknown" : all.length > 0 ? "connection" : "server"];
  setText(requireElement("#welcome strong"), title);
  setText(requireElement("#welcome span"), advice);
  const hiddenRows = chosen?.terminal.hiddenRows ?? 0;
  if (servers.lost) showLink("disconnected", "Disconnected");
  else if (all.length === 0) showLink("reconnecting", "Waiting for a server");
  else if (current?.state === "unknown" || all.every(({ overview }) => !overview))
    showLink("reconnecting", "No answer");
  else if (log.isOpen || (chosen && !chosen.terminal.showsNewest)) showLink("", "Scrolled back");
  else if (hiddenRows > 0) showLink("partial", `Live, ${counted(hiddenRows, "row")} out of view`);
  else showLink("open", watchOnly ? "Live, watching only" : "Live");
  document.title = `${pending.length > 0 ? `(${pending.length}) ` : ""}${baseName(projectDir)} · Benchwire`;
}

function take(message: ServerMessage): void {
  if ("projectDir" in message) {
    ({ projectDir, watchOnly } = message);
    setText(requireElement("#project"), baseName(projectDir));
  } else if ("note" in message) notify(message.note);
  else if ("decided" in message) {
    if (message.decided.id === approvedForAgent) notify("Approved. It happens when the agent repeats its call.");
  } else servers.take(message);
  show();
}
