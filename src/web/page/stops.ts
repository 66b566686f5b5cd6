import type { Recovery, SourceExcerpt, Stop } from "../../ipc/work-views.ts";
import type { RecoverInput } from "../messages.ts";
import { frameItems } from "./backtrace.ts";
import type { Server } from "./connection-list.ts";
import { arrange, element, requireElement } from "./dom.ts";
import { clockTime, shortenPaths } from "./format.ts";
import { SteadyButtons } from "./steady-buttons.ts";

const LABELS: Record<Recovery, string> = { resume: "Resume", reset: "Reset" };

const list = requireElement("#stops");

function sourceView({ firstLine, lines }: SourceExcerpt, stoppedAt: number | undefined): HTMLElement {
  const indent = Math.min(...lines.map((text) => text.search(/\S/)).filter((column) => column >= 0));
  const rows = lines.map((text, index) => {
    const number = firstLine + index;
    const row = element(
      "div",
      "line",
      element("span", "muted", String(number)),
      element("code", "", text.slice(indent)),
    );
    if (number === stoppedAt) row.ariaCurrent = "location";
    return row;
  });
  return element("div", "source", ...rows);
}

/** A card for each board that is halted or faulted: where it stands, and a button to get it going again. */
export class Stops {
  private cards = new Map<string, HTMLElement>();
  private readonly buttons = new SteadyButtons(list, ["#masthead", "nav", "#pending"]);
  private readonly recover: (input: RecoverInput) => void;

  constructor(recover: (input: RecoverInput) => void) {
    this.recover = recover;
  }

  show(servers: Server[], watchOnly: boolean, projectDir: string): void {
    const stops = servers.flatMap(({ server, overview }) =>
      (overview?.stops ?? []).map((stop) => ({ server, stop, key: JSON.stringify([server, stop]) })),
    );
    if (stops.map(({ key }) => key).join() === [...this.cards.keys()].join()) return;
    const focused = list.contains(document.activeElement);
    this.cards = new Map(
      stops.map(({ server, stop, key }) => [
        key,
        this.cards.get(key) ?? this.card(server, stop, watchOnly, projectDir),
      ]),
    );
    arrange(list, [...this.cards.values()]);
    // The focus of a removed card goes to a heading. That of Work is hidden if the section is now empty.
    const title = document.querySelector("#work :is(article, li)") ? "#work-title" : "#approvals-title";
    if (focused && !list.contains(document.activeElement)) requireElement(title).focus();
    this.buttons.settle();
  }

  private card(server: string, stop: Stop, watchOnly: boolean, projectDir: string): HTMLElement {
    const { connection, state, at, reason, task, fault_address, backtrace, source, warning, recoveries } = stop;
    const buttons = (watchOnly ? [] : recoveries).map((action, index) =>
      this.buttons.create(LABELS[action], index === 0 ? "primary" : "", () =>
        this.recover({ server, connection, at, action }),
      ),
    );
    const title = element(
      "strong",
      "",
      connection,
      state === "crashed" ? " has " : " is ",
      element("span", "verdict", state),
    );
    const when = state === "crashed" ? `At ${clockTime(at)}, and no boot seen since` : `Since ${clockTime(at)}`;
    const facts = [when, task && `task ${task}`, fault_address && `address ${fault_address}`];
    const frames = frameItems(backtrace, projectDir);
    if (source) frames[source.frame]?.append(sourceView(source, backtrace[source.frame]?.line));
    return element(
      "article",
      `card ${state}`,
      element("header", "", title, ...buttons),
      element("p", "", reason),
      element("p", "muted", facts.filter(Boolean).join(" · ")),
      element("ol", "", ...frames),
      element("p", "warning", shortenPaths(warning ?? "", projectDir)),
    );
  }
}
