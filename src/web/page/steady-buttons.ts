import { element, requireElement } from "./dom.ts";

/** Longer than the pause within a double click. */
const SETTLE_MS = 700;

/**
 * The buttons of one list, whose effects cannot be undone. They do nothing for a moment after a click on one of them,
 * and after they have moved, since a click may have been aimed at what was there before.
 */
export class SteadyButtons {
  private readonly list: HTMLElement;
  private settling: number | undefined;

  /** `above` selects the parts of the page that move the list when their size changes. */
  constructor(list: HTMLElement, above: string[]) {
    this.list = list;
    const resizes = new ResizeObserver(() => this.settle());
    for (const selector of above) resizes.observe(requireElement(selector));
  }

  create(label: string, className: string, act: () => void): HTMLButtonElement {
    const button = element("button", `steady ${className}`, label);
    button.onclick = ({ detail: clicks }) => {
      if (button.ariaDisabled !== "false" || clicks > 1) return;
      this.settle();
      act();
    };
    return button;
  }

  /** Call when the list has changed. */
  settle(): void {
    const disable = (disabled: boolean): void => {
      for (const button of this.list.querySelectorAll(".steady")) button.ariaDisabled = String(disabled);
    };
    disable(true);
    clearTimeout(this.settling);
    this.settling = window.setTimeout(() => disable(false), SETTLE_MS);
  }
}
