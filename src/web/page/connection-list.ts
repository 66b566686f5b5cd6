import type { ConnectionSummary } from "../../ipc/views.ts";
import type { Stop } from "../../ipc/work-views.ts";
import type { ServerMessage } from "../messages.ts";
import { arrange, element, requireElement, setText } from "./dom.ts";
import { clockTime } from "./format.ts";

export type Server = Extract<ServerMessage, { server: string }>;

export interface ListedConnection extends ConnectionSummary {
  server: string;
  key: string;
  readOnly: boolean;
  /** Set while the board's core is known to stand still. */
  stopped?: Stop["state"];
}

export function connectionsOf({ server, overview }: Server): ListedConnection[] {
  if (!overview) return [];
  const { connections, readOnly, stops } = overview;
  return connections.map((each) => {
    const stopped = stops.find(({ connection, state }) => connection === each.name && state !== "crashed")?.state;
    return { ...each, server, readOnly, stopped, key: `${server} ${each.name} ${each.openedMs}` };
  });
}

export function stateBadge({ state, stopped, exitCode }: ListedConnection): HTMLElement {
  const shown = (state === "open" && stopped) || state;
  return element("span", `state ${shown}`, exitCode === undefined ? shown : `${shown} ${exitCode}`);
}

function partsOf(connection: ListedConnection): HTMLElement[] {
  const { name, target, crash } = connection;
  const crashed = crash ? [element("span", "crashed", `${clockTime(crash.at)} ${crash.reason}`)] : [];
  return [element("strong", "", name), stateBadge(connection), element("code", "", target), ...crashed];
}

type Choose = (connection: ListedConnection, byPointer: boolean) => void;

export class ConnectionList {
  private rows = new Map<string, HTMLElement>();
  private readonly choose: Choose;
  private chosen: string | undefined;

  constructor(choose: Choose) {
    this.choose = choose;
  }

  show(servers: Server[], chosen: string | undefined): void {
    const rows = new Map<string, HTMLElement>();
    for (const server of servers) {
      const title = this.rows.get(server.server) ?? element("h3");
      setText(title, [server.title, server.problem].filter(Boolean).join(": "));
      rows.set(server.server, title);
      for (const connection of connectionsOf(server)) {
        const { key } = connection;
        const button = this.rows.get(key) ?? element("button");
        const parts = partsOf(connection);
        // Replace the children only when they change: a click is lost if the element that it began on is replaced.
        if (button.textContent !== parts.map(({ textContent }) => textContent).join(""))
          button.replaceChildren(...parts);
        button.title = connection.target;
        button.ariaCurrent = String(key === chosen);
        button.onclick = ({ detail: clicks }) => this.choose(connection, clicks > 0);
        rows.set(key, button);
      }
    }
    this.rows = rows;
    arrange(requireElement("#connections"), [...rows.values()]);
    if (chosen && chosen !== this.chosen) rows.get(chosen)?.scrollIntoView({ block: "nearest", inline: "nearest" });
    this.chosen = chosen;
  }
}
