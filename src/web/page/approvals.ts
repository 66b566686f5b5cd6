import type { Approval } from "../../guard/approvals.ts";
import { arrange, element, requireElement, setText } from "./dom.ts";

export interface Pending {
  server: string;
  approval: Approval;
}

/** Approve is disabled for this long after the cards move, since a click may have been aimed at another card. */
const SETTLE_MS = 700;

const list = requireElement("#approvals");

function field(label: string, ...values: HTMLElement[]): HTMLElement[] {
  return values.length > 0 ? [element("dt", "", label), element("dd", "", ...values)] : [];
}

export class Approvals {
  private cards = new Map<string, HTMLElement>();
  private readonly decide: (pending: Pending, approved: boolean) => void;
  private ticking: number | undefined;
  private settling: number | undefined;

  constructor(decide: (pending: Pending, approved: boolean) => void) {
    this.decide = decide;
  }

  show(pending: Pending[], watchOnly: boolean): void {
    const ids = pending.map(({ approval }) => approval.id);
    if (ids.join() === [...this.cards.keys()].join()) return;
    const focused = list.contains(document.activeElement);
    this.cards = new Map(
      pending.map((each) => [each.approval.id, this.cards.get(each.approval.id) ?? this.card(each, watchOnly)]),
    );
    arrange(list, [...this.cards.values()]);
    if (focused && !list.contains(document.activeElement)) requireElement("#approvals-title").focus();
    setText(requireElement("#approvals-title"), ids.length > 0 ? `Approvals · ${ids.length} waiting` : "Approvals");
    this.arm(false);
    clearTimeout(this.settling);
    this.settling = window.setTimeout(() => this.arm(true), SETTLE_MS);
    clearInterval(this.ticking);
    if (ids.length > 0) this.ticking = window.setInterval(() => this.countDown(), 1000);
    this.countDown();
  }

  private arm(armed: boolean): void {
    for (const button of list.querySelectorAll(".approve")) button.ariaDisabled = String(!armed);
  }

  private countDown(): void {
    for (const time of list.querySelectorAll("time")) {
      const left = Math.max(0, Math.round((Date.parse(time.dateTime) - Date.now()) / 1000));
      setText(time, `expires in ${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`);
    }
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
    const button = (label: string, approved: boolean): HTMLElement => {
      const node = element("button", label.toLowerCase(), label);
      node.onclick = () => node.ariaDisabled === "true" || this.decide(pending, approved);
      return node;
    };
    const answers = watchOnly
      ? [element("span", "muted", "This page only watches. Answer with benchwire approve.")]
      : [button("Decline", false), button("Approve", true)];
    const heading = element("header", "", element("strong", "", connection), expiry);
    return element("article", "", heading, element("dl", "", ...facts), element("footer", "", ...answers));
  }
}
