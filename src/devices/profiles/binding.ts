import { codeOf, messageOf } from "../../base/errors.ts";
import { Mutex } from "../../base/mutex.ts";
import type { PortInfo } from "../port-info.ts";
import { addProfile, checkUnchanged, markUsed, profileNamed, revise } from "./revisions.ts";
import { builtInDefaults, type Defaults, type Profile } from "./schema.ts";
import { type Confidence, confidenceOf, generatedName, select } from "./selection.ts";
import { identitySelector } from "./selector.ts";
import { type SettingsChanges, type StoredSettings, sameDefaults, settingsOf, withChanges } from "./settings.ts";
import { changeProfiles } from "./store.ts";

type Source = "automatic" | "explicit" | "generated" | "transient" | "disabled";
type Operation = "open_override" | "learned" | "close_snapshot" | "rollback";

export interface ProfileReport {
  /** Its name. Empty when the connection has no profile. */
  profile_name: string;
  /** How it was chosen. `transient`: none applies. `disabled`: `open` was given `none`. */
  source: Source;
  /** How well the port can be recognised, as in `list_ports`. */
  confidence: Confidence;
  /** The connection has a stored profile. */
  persistent: boolean;
  /** Benchwire made the profile unasked. */
  generated: boolean;
  /** The revision in use. */
  revision: number | null;
  /** Some settings are not saved. The next change or `close` tries again. */
  dirty: boolean;
  /** Someone else changed or deleted the profile. The connection saves no more until it is reopened. */
  stale: boolean;
  /** The profiles that matched. */
  candidates: string[];
  /** Why the last save failed. */
  last_persistence_error?: string;
}

/** The outcome of saving settings in a profile. A failed save never fails the call. @shared Persistence */
export interface Persistence {
  /** `transient` means that there is no profile to save in. */
  state: "persisted" | "not_needed" | "transient" | "failed";
  /** What caused the save. */
  operation: Operation;
  /** The profile that was saved. */
  profile_name?: string;
  /** Its revision now. */
  revision?: number;
  /** Why the save failed. */
  error?: string;
}

export interface BindingPlan {
  port: PortInfo | undefined;
  path: string;
  /** With "generated", the profile is made once the port has opened. */
  source: Source;
  profile?: Profile;
  candidates?: string[];
  error?: string;
}

/** Ties one connection to its profile. No method rejects: a failed save must not fail the call that caused it. */
export class Binding {
  readonly port: PortInfo | undefined;
  readonly path: string;
  /** What to open with, beneath explicit arguments. Empty without a profile. */
  readonly settings: StoredSettings;
  private readonly file: string;
  private readonly live: Set<Binding>;
  private readonly candidates: string[];
  private readonly mutex = new Mutex();
  private source: Source;
  /** The profile as this binding last read or wrote it. */
  private profile: Profile | undefined;
  /** The profile's defaults with all that has been learned since. */
  private wanted: Defaults;
  private closing: Promise<Persistence> | undefined;
  private stale = false;
  private error: string | undefined;

  constructor(file: string, live: Set<Binding>, plan: BindingPlan) {
    this.file = file;
    this.live = live;
    this.port = plan.port;
    this.path = plan.path;
    this.source = plan.source;
    this.profile = plan.profile;
    this.candidates = plan.candidates ?? [];
    this.error = plan.error;
    this.wanted = plan.profile?.defaults ?? builtInDefaults();
    this.settings = plan.profile ? settingsOf(this.wanted) : {};
  }

  /** The connection's settings as the file spells them, whether or not they are kept there. */
  get defaults(): Defaults {
    return this.wanted;
  }

  report(): ProfileReport {
    return {
      profile_name: this.profile?.name ?? "",
      source: this.source,
      confidence: confidenceOf(this.port),
      persistent: this.profile !== undefined,
      generated: this.profile?.metadata.generated ?? false,
      revision: this.profile?.metadata.revision ?? null,
      dirty: this.dirty,
      stale: this.stale,
      candidates: this.candidates,
      ...(this.error !== undefined && { last_persistence_error: this.error }),
    };
  }

  /** Call once the port is open, with the settings that the caller named. */
  opened(overrides: SettingsChanges): Promise<Persistence> {
    this.live.add(this);
    return this.mutex.runExclusive(undefined, async () => {
      this.wanted = withChanges(this.wanted, overrides);
      if (this.source === "generated" && this.port) return this.generate(this.port, overrides);
      return this.persist("open_override");
    });
  }

  /** Call once the changes have been applied to the connection. */
  learn(changes: SettingsChanges): Promise<Persistence> {
    return this.mutex.runExclusive(undefined, () => {
      this.wanted = withChanges(this.wanted, changes);
      return this.persist("learned");
    });
  }

  /** Retries any save that failed. */
  close(): Promise<Persistence> {
    this.closing ??= this.mutex
      .runExclusive(undefined, () => this.persist("close_snapshot"))
      .finally(() => this.live.delete(this));
    return this.closing;
  }

  /** Runs a save of this connection's settings. If that replaces its own profile, the two agree again. */
  saveWith(save: (defaults: Defaults | undefined) => Promise<Profile>): Promise<Profile> {
    return this.mutex.runExclusive(undefined, async () => {
      const saved = await save(this.profile && this.wanted);
      if (saved.name === this.profile?.name) this.agreeWith(saved);
      return saved;
    });
  }

  markStale(reason: string): void {
    this.stale = true;
    this.error = `${reason} Reopen the port to use it, or save over it.`;
  }

  private get dirty(): boolean {
    return this.profile !== undefined && (this.stale || !sameDefaults(this.wanted, this.profile.defaults));
  }

  private agreeWith(profile: Profile): void {
    this.profile = profile;
    this.wanted = profile.defaults;
    this.stale = false;
    this.error = undefined;
  }

  private outcome(state: Persistence["state"], operation: Operation): Persistence {
    return {
      state,
      operation,
      ...(this.profile && { profile_name: this.profile.name, revision: this.profile.metadata.revision }),
      ...(this.error !== undefined && { error: this.error }),
    };
  }

  private async generate(port: PortInfo, overrides: SettingsChanges): Promise<Persistence> {
    try {
      const profile = await changeProfiles(this.file, async (profiles) => {
        // Select again under the lock: another server may have made this board's profile meanwhile.
        let [profile] = (await select(profiles, port, [])).candidates;
        if (profile) {
          this.source = "automatic";
          const defaults = withChanges(profile.defaults, overrides);
          if (!sameDefaults(defaults, profile.defaults)) revise(profile, { defaults });
        } else {
          const contents = { selector: identitySelector(port), defaults: this.wanted };
          profile = addProfile(profiles, generatedName(port, profiles), contents);
          profile.metadata.generated = true;
        }
        markUsed(profiles, profile);
        return profile;
      });
      this.agreeWith(profile);
      return this.outcome("persisted", "open_override");
    } catch (error) {
      this.source = "transient";
      this.error = messageOf(error);
      return this.outcome("failed", "open_override");
    }
  }

  private async persist(operation: Operation): Promise<Persistence> {
    const { profile: known, dirty } = this;
    if (!known) return this.outcome("transient", operation);
    if (this.stale) return this.outcome("failed", operation);
    const opening = operation === "open_override";
    try {
      if (dirty || opening) {
        this.profile = await changeProfiles(this.file, (profiles) => {
          const profile = profileNamed(profiles, known.name);
          checkUnchanged(profile, known);
          if (opening) markUsed(profiles, profile);
          return dirty ? revise(profile, { defaults: this.wanted }) : profile;
        });
      }
      this.error = undefined;
      return this.outcome(dirty ? "persisted" : "not_needed", operation);
    } catch (error) {
      if (codeOf(error) === "revision_conflict" || codeOf(error) === "unknown_profile")
        this.markStale(messageOf(error));
      else this.error = messageOf(error);
      return this.outcome("failed", operation);
    }
  }
}
