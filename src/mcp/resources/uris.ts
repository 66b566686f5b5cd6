export const PORTS_URI = "serial://ports";
export const CONNECTIONS_URI = "serial://connections";
/** A page's URI is this, then its path in the package's `docs` folder. */
export const MANUAL_URI = "benchwire://docs/";

/** The suffixes of a connection's three URIs. */
export type View = "" | "/raw" | "/log";

export function connectionUri(name: string, view: View): string {
  return `${CONNECTIONS_URI}/${name}${view}`;
}

export function parseConnectionUri(uri: string): { name: string; view: View } | undefined {
  const [, name, view] = /^serial:\/\/connections\/([A-Za-z0-9][\w.-]{0,63})(|\/raw|\/log)$/.exec(uri) ?? [];
  return name === undefined ? undefined : { name, view: view as View };
}

/** True if the URI has the form of a Benchwire resource, even if its connection is not open yet. */
export function isResourceUri(uri: string): boolean {
  return (
    uri === PORTS_URI || uri === CONNECTIONS_URI || uri.startsWith(MANUAL_URI) || parseConnectionUri(uri) !== undefined
  );
}
