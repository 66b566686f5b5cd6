/**
 * xterm.js's private core. The public `registerCsiHandler` passes a copy of the parameters, which cannot be clamped.
 */
interface TerminalCore {
  registerCsiHandler(id: { final: string }, handler: (csi: { params: Int32Array }) => boolean): void;
}

/** Clamps repeat counts. xterm.js loops that many times, so one `ESC[999999999L` would take it half an hour. */
export function clampCounts(terminal: { rows: number; cols: number }): void {
  const { _core: core } = terminal as unknown as { _core: TerminalCore };
  for (const final of "LMSTIZb") {
    core.registerCsiHandler({ final }, ({ params }) => {
      params[0] = Math.min(params[0] ?? 0, "LMST".includes(final) ? terminal.rows : terminal.cols);
      return false;
    });
  }
}
