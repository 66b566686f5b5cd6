import type { Approval } from "../../guard/approvals.ts";
import type { Server } from "./connection-list.ts";
import { arrange, element, requireElement, setText } from "./dom.ts";
import { minutesAndSeconds } from "./format.ts";
import { SteadyButtons } from "./steady-buttons.ts";

export interface Pending {
  server: string;
  approval: Approval;
}

/** A person's own line comes first. In a small window only the first card is in view, and they expect it to be theirs. */
export function pendingOf(servers: Server[]): Pending[] {
  const rank = ({ approval }: Pending): number => (approval.byPerson ? 0 : 1);
  return servers
    .flatMap(({ server, overview }) => (overview?.approvals ?? []).map((approval) => ({ server, approval })))
    .sort((a, b) => rank(a) - rank(b));
}

const [list, title] = [requireElement("#approvals"), requireElement("#approvals-title")];

function field(label: string, ...values: HTMLElement[]): HTMLElement[] {
  return values.length > 0 ? [element("dt", "", label), element("dd", "", ...values)] : [];
}

/** An approval gains a warning when the agent's client declines it, and then needs a new card. */
const keyOf = ({ approval }: Pending): string => `${approval.id} ${approval.warnings.length}`;

export class Approvals {
  private cards = new Map<string, HTMLElement>();
  private readonly buttons = new SteadyButtons(list, ["#masthead", "nav"]);
  private readonly decide: (pending: Pending, approved: boolean) => void;

  constructor(decide: (pending: Pending, approved: boolean) => void) {
    this.decide = decide;
  }

  /** `doubt` says why `pending` may be incomplete. Every server's heartbeat calls this, which drives the countdown. */
  show(pending: Pending[], watchOnly: boolean, doubt: string | undefined): void {
    const unknown = `Not known whether anything${pending.length > 0 ? " else" : ""} waits: ${doubt}.`;
    const none = pending.length === 0 ? "Nothing is waiting for you." : "";
    setText(requireElement("#approvals-note"), doubt ? unknown : none);
    if (pending.map(keyOf).join() !== [...this.cards.keys()].join()) this.replaceCards(pending, watchOnly);
    for (const time of list.querySelectorAll("time"))
      setText(time, `expires in ${minutesAndSeconds(Date.parse(time.dateTime) - Date.now())}`);
  }

  private replaceCards(pending: Pending[], watchOnly: boolean): void {
    const focused = list.contains(document.activeElement);
    const hasNewOwn = pending.some((each) => each.approval.byPerson && !this.cards.has(keyOf(each)));
    this.cards = new Map(
      pending.map((each) => [keyOf(each), this.cards.get(keyOf(each)) ?? this.card(each, watchOnly)]),
    );
    arrange(list, [...this.cards.values()]);
    if (hasNewOwn) list.scrollTop = 0;
    if (focused && !list.contains(document.activeElement)) title.focus();
    setText(title, pending.length > 0 ? `Approvals · ${pending.length} waiting` : "Approvals");
    this.buttons.settle();
  }

  private card(pending: Pending, watchOnly: boolean): HTMLElement {
    const { connection, device, actions, hex, warnings, expires_at } = pending.approval;
    const expiry = Object.assign(element("time", "muted"), { dateTime: expires_at, ariaLive: "off" });
    const facts = [
      ...field("Action", ...actions.map((action) => element("code", "action", action))),
      ...field("Device", element("code", "", device)),
      ...field(`${hex.length / 2} B`, ...(hex ? [element("code", "hex", hex.replace(/..\B/g, "$& "))] : [])),
      ...field("Warning", ...warnings.map((warning) => element("span", "warning", warning))),
    ];
    const answers = watchOnly
      ? [element("span", "muted", "This page only watches. Answer with benchwire approve.")]
      : [
          this.buttons.create("Decline", "decline", () => this.decide(pending, false)),
          this.buttons.create("Approve", "approve primary", () => this.decide(pending, true)),
        ];
    const heading = element("header", "", element("strong", "", connection), expiry);
    return element("article", "card", heading, element("dl", "", ...facts), element("footer", "", ...answers));
  }
}
