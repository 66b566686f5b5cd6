import * as z from "zod";
import { invalidArgument } from "../base/errors.ts";
import { requirePort } from "../connection/port/port-connection.ts";
import { checkPrompt, withChanges } from "../connection/settings.ts";
import type { ProfileView, Rollback, SavedProfile } from "../devices/profiles/profiles.ts";
import { type Selector, selectorSchema } from "../devices/profiles/schema.ts";
import { resolveProtocol } from "../protocol/protocol.ts";
import { checkedBy, choice, described, flag, integer, nested, required, text } from "./arguments.ts";
import { connection, SETTINGS } from "./shared-arguments.ts";
import { defineTool, type Reply } from "./tool.ts";

/** `save` and `set` give `profile` and `created`, `list` gives `profiles`, and `rollback` gives the revisions. */
export interface ProfileResult extends Partial<SavedProfile>, Partial<Rollback> {
  /** `list`: how many profiles there are. */
  count?: number;
  /** `list`: the profiles. */
  profiles?: ProfileView[];
  /** `delete`: the name of the profile. */
  deleted?: string;
}

const revision = integer(0, Number.MAX_SAFE_INTEGER);

/** Accepts a USB ID as a number, or in hex as `list_ports` prints it. */
const usbId = z.preprocess(
  (id) => (typeof id === "string" && /^(0x)?[\da-f]{4}$/i.test(id) ? Number.parseInt(id, 16) : id),
  selectorSchema.shape.vid,
);
const selectorAsListed = selectorSchema.extend({ vid: usbId.optional(), pid: usbId.optional() });
type SelectorAsListed = Omit<Selector, "vid" | "pid"> & {
  /** The USB vendor ID, also in hex as `list_ports` shows it. */
  vid?: number | string;
  /** The USB product ID, likewise. */
  pid?: number | string;
};

function needed<Value>(value: Value | undefined, name: string, action: string): Value {
  if (value === undefined)
    throw invalidArgument(`profile ${action} needs ${name}.`, `Give ${name}. Action "list" shows what is stored.`);
  return value;
}

/**
 * Settings that `open` or `control` apply are saved in the connection's profile. Of several profiles that fit a board,
 * the most recently used wins. A profile that `open` names applies whatever its selector says, and without `port`
 * exactly one attached port must match it. To give an open port another profile, close it first.
 *
 * `save` selects the connection's device, or its path if it has no USB identity. `set` keeps the settings that it is
 * not given, and changes no open connection. A new profile without a selector is used only by name. No profile can be
 * named `none`.
 */
export const profileTool = defineTool({
  name: "profile",
  description:
    "Manage remembered port settings, which USB boards get by themselves. save stores a connection's, set edits a stored one.",
  effect: "host",
  destructive: true,
  input: {
    /** What to do. `rollback` restores an earlier revision as a new one. */
    action: required(choice(["list", "save", "set", "delete", "rollback"])),
    /** The profile's name. Only `list` can do without. */
    name: text(),
    /** For `save`: the port whose settings are stored. */
    connection,
    settings: nested(
      {
        ...SETTINGS,
        /** What connections to the device are named after. */
        name: text(),
      },
      "As for open",
    ),
    selector: checkedBy<Selector, SelectorAsListed>(
      selectorAsListed,
      "Which ports: vid, pid, serial_number, port_pattern...",
    ),
    /** Let `save` and `set` change a profile that exists. */
    overwrite: flag(),
    /** `list` shows a profile's revisions. */
    revision: described("To roll back to", revision),
    /** Roll back only if the profile is still at this revision. */
    expected_revision: revision,
  },
  async run(args, { workspace }): Promise<Reply<ProfileResult>> {
    const { profiles, connections, protocols } = workspace;
    const { action, settings, selector, overwrite } = args;
    if (action === "list") {
      const listed = profiles.list().filter(({ name }) => (args.name ?? name) === name);
      return { fields: { count: listed.length, profiles: listed } };
    }
    const name = needed(args.name, "name", action);
    await checkPrompt(settings?.prompt);
    if (settings?.protocol) resolveProtocol({}, settings, protocols);
    switch (action) {
      case "save": {
        const port = requirePort(connections.get(args.connection), "have a profile");
        return {
          fields: await profiles.save(port.profile, name, withChanges(port.settings, settings ?? {}), overwrite),
          about: port,
        };
      }
      case "set":
        return {
          fields: await profiles.set(name, needed(settings ?? (selector && {}), "settings", action), {
            overwrite,
            selector,
          }),
        };
      case "rollback":
        return {
          fields: await profiles.rollback(name, needed(args.revision, "revision", action), args.expected_revision),
        };
      case "delete":
        await profiles.delete(name);
        return { fields: { deleted: name } };
    }
  },
});
