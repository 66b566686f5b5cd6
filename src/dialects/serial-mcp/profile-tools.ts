import { BenchError, codeOf, invalidArgument } from "../../base/errors.ts";
import type { Profiles } from "../../devices/profiles/profiles.ts";
import { profileNamed } from "../../devices/profiles/revisions.ts";
import { flag, required, text, type Values, withDefault } from "../../tools/arguments.ts";
import type { Fields } from "../../tools/tool.ts";
import { type DialectTool, dialectTool } from "../dialect.ts";
import { BUFFERS, connection_id, count, DEFAULTS, LINE, object, profileName } from "./arguments.ts";
import {
  allToStore,
  defaultsFields,
  lineFields,
  nativeLine,
  profileFields,
  reconnectPolicyOf,
  toStore,
} from "./defaults.ts";
import { checkFramings } from "./framing.ts";
import type { ProfilesOf } from "./listings.ts";
import { PortView } from "./port-view.ts";

const overwrite = withDefault(false, flag());
const FIXED_AT_OPEN = ["name", ...Object.keys(LINE), ...Object.keys(BUFFERS)];

function storedFields(profiles: Profiles, name: string): Fields {
  return profileFields(profileNamed(profiles.stored(), name));
}

async function configureConnection(view: PortView, given: Values<typeof DEFAULTS>): Promise<Fields> {
  const { port } = view;
  const changes = Object.fromEntries(Object.entries(given).filter(([key]) => !FIXED_AT_OPEN.includes(key)));
  if (given.protocol?.type !== "none") checkFramings({ ...view.settings, ...changes });
  const persistence = await port.profile.learn({ stored: toStore(changes) });
  if (given.reconnect_policy) port.setReconnectPolicy(reconnectPolicyOf(given.reconnect_policy));
  const defaults = { ...defaultsFields(port.profile.defaults), ...lineFields(port.settings) };
  return { mode: "connection", defaults, ...view.profileFields(persistence) };
}

export function profileTools(profilesOf: ProfilesOf): DialectTool[] {
  const list = dialectTool({
    name: "list_profiles",
    description: "List the saved profiles with their selectors, defaults, metadata and earlier revisions.",
    effect: "none",
    needs: ["list_ports"],
    input: {},
    async run(_, { workspace }) {
      const profiles = profilesOf(workspace).stored().map(profileFields);
      return { fields: { count: profiles.length, profiles } };
    },
  });

  const save = dialectTool({
    name: "save_profile",
    description: "Save a connection's settings as a named profile that selects its device.",
    effect: "host",
    destructive: true,
    needs: ["profile"],
    input: { connection_id, profile_name: profileName, overwrite },
    async run(args, { workspace }) {
      const profiles = profilesOf(workspace);
      const { port, settings } = PortView.withId(workspace, args.connection_id);
      const all = { ...port.settings, name: port.profile.defaults.name, stored: allToStore(settings) };
      const { created } = await profiles.save(port.profile, args.profile_name, all, args.overwrite);
      const { name, selector, defaults } = storedFields(profiles, args.profile_name);
      return { fields: { name, selector, defaults, created } };
    },
  });

  const remove = dialectTool({
    name: "delete_profile",
    description: "Delete a profile that no open connection uses.",
    effect: "host",
    destructive: true,
    needs: ["profile"],
    input: { profile_name: profileName },
    async run({ profile_name }, { workspace }) {
      try {
        await profilesOf(workspace).delete(profile_name);
      } catch (error) {
        if (codeOf(error) !== "profile_in_use") throw error;
        const users = workspace.ports.ports().filter(({ profile }) => profile.report().profile_name === profile_name);
        const ids = users.map(({ name }) => name).join(", ");
        throw new BenchError("profile_in_use", `Profile "${profile_name}" is in use by ${ids}.`, "Close that first.");
      }
      return { fields: { profile_name } };
    },
  });

  const configure = dialectTool({
    name: "configure",
    description:
      "Change the named defaults of either a stored profile (no open connection changes) or a connection. A connection takes only framings, parser, protocol, reconnect_policy, max_buffered_bytes and poll_interval_ms; see reconfigure for its line. protocol none removes preset, framings and parser.",
    effect: "host",
    destructive: true,
    needs: ["profile", "control"],
    input: { profile: text(), connection_id: text(), defaults: object(DEFAULTS), overwrite },
    async run({ profile, connection_id: id, defaults = {}, overwrite }, { workspace }) {
      if (id !== undefined && profile === undefined)
        return { fields: await configureConnection(PortView.withId(workspace, id), defaults) };
      if (id !== undefined || profile === undefined)
        throw invalidArgument("configure needs exactly one of profile and connection_id.", "Give one of them.");
      const profiles = profilesOf(workspace);
      const changes = { ...nativeLine(defaults), name: defaults.name, stored: toStore(defaults) };
      const { created } = await profiles.set(profile, changes, { overwrite });
      return { fields: { mode: "profile", defaults: storedFields(profiles, profile).defaults, created } };
    },
  });

  const rollback = dialectTool({
    name: "rollback_profile",
    description:
      "Restore an earlier revision of a profile as a new one. expected_revision is its present revision. Open connections keep their settings.",
    effect: "host",
    destructive: true,
    needs: ["profile"],
    input: { profile_name: profileName, revision: required(count(0)), expected_revision: required(count(0)) },
    async run({ profile_name, revision, expected_revision }, { workspace }) {
      const profiles = profilesOf(workspace);
      const { settings: _, ...outcome } = await profiles.rollback(profile_name, revision, expected_revision);
      const { selector, defaults, metadata } = storedFields(profiles, profile_name);
      return { fields: { ...outcome, selector, defaults, metadata } };
    },
  });

  return [list, save, remove, configure, rollback];
}
