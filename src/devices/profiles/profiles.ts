import { BenchError, type ErrorReport, invalidArgument, reportOf } from "../../base/errors.ts";
import type { PortInfo } from "../port-info.ts";
import { Binding, type BindingPlan, type Persistence } from "./binding.ts";
import { addProfile, checkRevision, NO_PROFILE, profileNamed, restoreRevision, revise } from "./revisions.ts";
import { builtInDefaults, type Defaults, type Profile, type Selector } from "./schema.ts";
import { type Confidence, confidenceOf, type Selection, select } from "./selection.ts";
import { literalPath, selectorFor, selects } from "./selector.ts";
import { type SettingsChanges, type StoredSettings, settingsOf, withChanges, withSettings } from "./settings.ts";
import { changeProfiles, readProfiles } from "./store.ts";

export interface ProfileMatch {
  port: string;
  /**
   * How well the port can be recognised: by its own serial number (`high`), by USB IDs, by its bus, or not at all. Only
   * `high` gets a profile unasked.
   */
  confidence: Confidence;
  /**
   * `ambiguous`: the best two are tied. `duplicate`: another port has this identity. `ineligible`: the identity is too
   * weak. Open such a profile by name.
   */
  outcome: Selection["outcome"];
  selected_profile: string | null;
  candidates: { profile_name: string; generated: boolean; revision: number; last_used_at_ms: number | null }[];
}

/** A profile in `profiles.toml`. @shared Stored profile */
export interface ProfileView {
  /** Its name. */
  name: string;
  /** The ports that it applies to. */
  selector: Selector;
  /** What it gives them. */
  settings: StoredSettings;
  /** What Benchwire notes about it. */
  metadata: Profile["metadata"];
  /** Its earlier versions. */
  revisions: {
    /** The number to give `rollback`. */
    revision: number;
    /** When it was saved, in Unix time. */
    saved_at_ms: number;
    /** Its selector then. */
    selector: Selector;
    /** Its settings then. */
    settings: StoredSettings;
  }[];
}

export interface BindRequest {
  /** Undefined for a port that discovery does not list. */
  port: PortInfo | undefined;
  path: string;
  attached: PortInfo[];
  /** A name, or "none". Omitted, the profile is chosen by the port's identity. */
  profile?: string;
}

export interface SavedProfile {
  /** `save`, `set`: the profile as stored. */
  profile: ProfileView;
  /** `save`, `set`: it did not exist before. */
  created: boolean;
}

export interface Rollback {
  /** `rollback`: the profile's name. */
  profile_name: string;
  /** `rollback`: the revision that was restored. */
  restored_from_revision: number;
  /** `rollback`: the revision that it replaced. */
  previous_revision: number;
  /** `rollback`: the new, higher revision. */
  revision: number;
  /** `rollback`: the settings now. */
  settings: StoredSettings;
  /** `rollback`: how many open connections keep their settings. */
  active_connections_unchanged: number;
  /** `rollback`: the outcome of the save. */
  persistence: Persistence;
}

function viewOf({ name, selector, defaults, metadata, revisions = [] }: Profile): ProfileView {
  return {
    name,
    selector,
    settings: settingsOf(defaults),
    metadata,
    revisions: revisions.map(({ revision, saved_at_ms, selector, defaults }) => ({
      revision,
      saved_at_ms,
      selector,
      settings: settingsOf(defaults),
    })),
  };
}

/** A profile that was just added has no earlier revision, and one that was just replaced has. */
function savedAs(profile: Profile): SavedProfile {
  return { profile: viewOf(profile), created: profile.revisions === undefined };
}

function upsert(
  profiles: Profile[],
  name: string,
  { overwrite, selector }: { overwrite?: boolean; selector?: Selector },
  edit: (defaults: Defaults) => Defaults,
): Profile {
  const existing = profiles.find((profile) => profile.name === name);
  if (!existing) return addProfile(profiles, name, { selector: selector ?? {}, defaults: edit(builtInDefaults()) });
  if (overwrite) return revise(existing, { selector, defaults: edit(existing.defaults) });
  throw new BenchError("profile_exists", `Profile "${name}" already exists.`, "Pass overwrite: true, or another name.");
}

/** Remembered device settings in one file. Nothing is cached, so other servers' changes show at once. */
export class Profiles {
  private readonly path: string;
  private readonly live = new Set<Binding>();

  constructor(path: string) {
    this.path = path;
  }

  /** What `bind` would choose for each port. An unreadable file gives `error`, and matches as if it were empty. */
  async preview(ports: PortInfo[]): Promise<{ matches: ProfileMatch[]; error?: ErrorReport }> {
    const { profiles, error } = this.tryRead();
    const matchOf = async (port: PortInfo): Promise<ProfileMatch> => {
      const { outcome, selected, candidates } = await select(profiles, port, ports);
      return {
        port: port.port,
        confidence: confidenceOf(port),
        outcome,
        selected_profile: selected?.name ?? null,
        candidates: candidates.map(({ name, metadata: { generated, revision, last_used_at_ms = null } }) => ({
          profile_name: name,
          generated,
          revision,
          last_used_at_ms,
        })),
      };
    };
    return { matches: await Promise.all(ports.map(matchOf)), ...(error && { error }) };
  }

  /** Has no side effects. Rejects only when a profile is named and cannot be had. */
  async bind(request: BindRequest): Promise<Binding> {
    return new Binding(this.path, this.live, { port: request.port, path: request.path, ...(await this.plan(request)) });
  }

  /** The path of the one port that a profile selects. */
  async portFor(name: string, attached: PortInfo[]): Promise<string> {
    const { selector } = profileNamed(readProfiles(this.path), name);
    const path = literalPath(selector);
    if (path) return path;
    const matching: string[] = [];
    for (const port of attached) if (await selects(selector, port)) matching.push(port.port);
    const [only, second] = matching;
    if (only && !second) return only;
    if (second) throw invalidArgument(`Profile "${name}" matches ${matching.join(", ")}.`, "Name one of them as port.");
    throw new BenchError(
      "port_not_found",
      `No attached port matches profile "${name}", which selects ${JSON.stringify(selector)}.`,
      "Plug the device in, or name a port to use the profile with. `list_ports` shows them.",
    );
  }

  /** The profiles as the file stores them. */
  stored(): Profile[] {
    return readProfiles(this.path);
  }

  list(): ProfileView[] {
    return this.stored().map(viewOf);
  }

  /** Stores all of a connection's settings, selecting its device. The connection keeps the profile it has. */
  async save(binding: Binding, name: string, settings: SettingsChanges, overwrite = false): Promise<SavedProfile> {
    const options = { overwrite, selector: selectorFor(binding.port, binding.path) };
    const saved = await binding.saveWith((bound) =>
      changeProfiles(this.path, (profiles) => {
        const profile = upsert(profiles, name, options, (own) => withSettings({ ...own, ...bound }, settings));
        profile.metadata.generated = false;
        return profile;
      }),
    );
    return savedAs(saved);
  }

  /** Changes only what is named, and no open connection. */
  async set(
    name: string,
    changes: SettingsChanges,
    options: { overwrite?: boolean; selector?: Selector } = {},
  ): Promise<SavedProfile> {
    const edit = (defaults: Defaults): Defaults => withChanges(defaults, changes);
    return savedAs(await changeProfiles(this.path, (profiles) => upsert(profiles, name, options, edit)));
  }

  delete(name: string): Promise<void> {
    return changeProfiles(this.path, (profiles) => {
      const ports = this.boundTo(name).map(({ path }) => path);
      if (ports.length > 0) {
        throw new BenchError(
          "profile_in_use",
          `Profile "${name}" is in use on ${ports.join(", ")}.`,
          "Close that first.",
        );
      }
      profiles.splice(profiles.indexOf(profileNamed(profiles, name)), 1);
    });
  }

  async rollback(name: string, revision: number, expectedRevision?: number): Promise<Rollback> {
    const { defaults, metadata } = await changeProfiles(this.path, (profiles) => {
      const profile = profileNamed(profiles, name);
      if (expectedRevision !== undefined) checkRevision(profile, expectedRevision);
      return restoreRevision(profile, revision);
    });
    const bound = this.boundTo(name);
    for (const binding of bound) binding.markStale(`Profile "${name}" was rolled back to revision ${revision}.`);
    return {
      profile_name: name,
      restored_from_revision: revision,
      previous_revision: metadata.revision - 1,
      revision: metadata.revision,
      settings: settingsOf(defaults),
      active_connections_unchanged: bound.length,
      persistence: { state: "persisted", operation: "rollback", profile_name: name, revision: metadata.revision },
    };
  }

  private boundTo(name: string): Binding[] {
    return [...this.live].filter((binding) => binding.report().profile_name === name);
  }

  private tryRead(): { profiles: Profile[]; error?: ErrorReport } {
    try {
      return { profiles: readProfiles(this.path) };
    } catch (error) {
      return { profiles: [], error: reportOf(error) };
    }
  }

  private async plan({ port, attached, profile }: BindRequest): Promise<Omit<BindingPlan, "port" | "path">> {
    if (profile === NO_PROFILE) return { source: "disabled" };
    if (profile !== undefined) return { source: "explicit", profile: profileNamed(readProfiles(this.path), profile) };
    const { profiles, error } = this.tryRead();
    if (error || !port || confidenceOf(port) !== "high") return { source: "transient", error: error?.message };
    const { outcome, selected, candidates } = await select(profiles, port, attached);
    if (selected) return { source: "automatic", profile: selected };
    if (outcome === "none") return { source: "generated" };
    return { source: "transient", candidates: candidates.map(({ name }) => name) };
  }
}
