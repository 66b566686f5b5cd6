import { BenchError, invalidArgument } from "../../base/errors.ts";
import { nearestName } from "../../base/nearest.ts";
import type { Defaults, Profile, Selector } from "./schema.ts";
import { sameDefaults } from "./settings.ts";

/** @limit A profile's revisions. @past The oldest goes. */
const KEPT_REVISIONS = 5;
/** @limit A profile's name. @past Refused with `invalid_argument`. */
const MAX_NAME_LENGTH = 128;

/** What `open` takes for "use no profile". */
export const NO_PROFILE = "none";

interface Contents {
  selector: Selector;
  defaults: Defaults;
}

export function profileNamed(profiles: Profile[], name: string): Profile {
  const found = profiles.find((profile) => profile.name === name);
  if (found) return found;
  const names = profiles.map((profile) => profile.name);
  const nearest = nearestName(name, names);
  throw new BenchError(
    "unknown_profile",
    `There is no profile named ${JSON.stringify(name)}.`,
    nearest ? `The nearest is "${nearest}". profile with action "list" shows all.` : "None has been saved yet.",
  );
}

function conflict(name: string, detail: string): BenchError {
  return new BenchError(
    "revision_conflict",
    `Profile "${name}" has a revision conflict: ${detail}.`,
    'It was changed in the meantime. See what it holds now with action "list".',
  );
}

export function checkRevision({ name, metadata }: Profile, expected: number): void {
  if (metadata.revision !== expected) throw conflict(name, `it is at ${metadata.revision}, not ${expected}`);
}

/** Compares the content too: an edit by hand raises no revision, and must not be overwritten. */
export function checkUnchanged(profile: Profile, known: Profile): void {
  checkRevision(profile, known.metadata.revision);
  if (!sameDefaults(profile.defaults, known.defaults)) throw conflict(profile.name, "it was edited in the file");
}

export function addProfile(profiles: Profile[], name: string, contents: Contents): Profile {
  if (name.trim() === "" || name === NO_PROFILE || name.length > MAX_NAME_LENGTH) {
    throw invalidArgument(
      "That cannot be a profile's name.",
      `Use 1 to ${MAX_NAME_LENGTH} characters, and not "${NO_PROFILE}", which means no profile.`,
    );
  }
  const now = Date.now();
  const metadata = { generated: false, revision: 1, created_at_ms: now, updated_at_ms: now, use_count: 0 };
  const profile = { name, ...contents, metadata };
  profiles.push(profile);
  return profile;
}

export function revise(profile: Profile, changed: Partial<Contents>): Profile {
  const { selector, defaults, metadata, revisions = [] } = profile;
  const now = Date.now();
  const earlier = { revision: metadata.revision, saved_at_ms: now, selector, defaults };
  profile.revisions = [...revisions, earlier].slice(-KEPT_REVISIONS);
  profile.selector = changed.selector ?? selector;
  profile.defaults = changed.defaults ?? defaults;
  metadata.revision++;
  metadata.updated_at_ms = now;
  return profile;
}

export function restoreRevision(profile: Profile, revision: number): Profile {
  const kept = profile.revisions ?? [];
  const earlier = kept.find((candidate) => candidate.revision === revision);
  if (earlier) return revise(profile, earlier);
  throw invalidArgument(
    `Profile "${profile.name}" is at revision ${profile.metadata.revision} and keeps no earlier revision ${revision}.`,
    kept.length > 0 ? `Choose one of ${kept.map((each) => each.revision).join(", ")}.` : "It has never been changed.",
  );
}

/** Makes this the most recently used profile, even within one millisecond or after the clock was set back. */
export function markUsed(profiles: Profile[], { metadata }: Profile): void {
  metadata.last_used_at_ms = Math.max(
    Date.now(),
    ...profiles.map((other) => (other.metadata.last_used_at_ms ?? 0) + 1),
  );
  metadata.use_count++;
}
