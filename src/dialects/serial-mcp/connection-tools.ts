import { basename } from "node:path";
import { codeOf } from "../../base/errors.ts";
import { usableStem } from "../../connection/connections.ts";
import type { Opened, OpenRequest } from "../../connection/port/port-opener.ts";
import { NO_PROFILE, profileNamed } from "../../devices/profiles/revisions.ts";
import { choice, required, text } from "../../tools/arguments.ts";
import type { Call, Reply } from "../../tools/tool.ts";
import { type DialectTool, dialectTool } from "../dialect.ts";
import { BUFFERS, connection_id, DEFAULTS, profileName } from "./arguments.ts";
import { nativeLine, reconnectPolicyOf, toStore } from "./defaults.ts";
import { connectionList, type ProfilesOf, portList, statusOf } from "./listings.ts";
import { Session } from "./port-state.ts";

/** A name is only a label: it may be any text, and two ports may have the same. Where it is taken, the id is another. */
function openLabelled(request: OpenRequest, { workspace, signal }: Call): Promise<Opened> {
  const openAs = (name?: string): Promise<Opened> => workspace.boards.open({ ...request, name, onlyNew: true }, signal);
  return openAs(usableStem(request.name ?? "", "") || undefined).catch((error: unknown) => {
    if (codeOf(error) === "name_in_use") return openAs();
    throw error;
  });
}

async function open(request: OpenRequest, call: Call): Promise<Reply> {
  const { workspace, caller } = call;
  const { connection, persistence } = await openLabelled(request, call);
  const session = Session.of(connection);
  const { port } = connection.address;
  const prefix = connection.profile.defaults.name;
  session.name = request.name ?? (prefix === undefined ? null : `${prefix}-${basename(port)}`);
  session.openedBy = caller;
  try {
    connection.setReconnectPolicy(reconnectPolicyOf(session.settings.reconnect_policy));
  } catch (error) {
    // Its profile holds a value that no call could work with.
    await workspace.connections.close(connection);
    throw error;
  }
  const fields = { ...session.identity, port, baud_rate: connection.settings.baud };
  return { fields: { ...fields, ...session.profileFields(persistence) } };
}

const close = dialectTool({
  name: "close",
  description: "Free the port. Its subscriptions end.",
  effect: "bench",
  destructive: true,
  needs: ["close"],
  input: { connection_id },
  async run({ connection_id: id }, { workspace, caller, native }) {
    const session = Session.withId(workspace, id);
    // The native tool knows who may close what another client opened.
    if (session.openedBy === caller) await workspace.connections.close(session.port);
    else await native("close", { connection: id });
    return { fields: { ...session.identity, ...session.profileFields(await session.port.profile.close()) } };
  },
});

const listConnections = dialectTool({
  name: "list_connections",
  description: "List the open connections with their ids.",
  effect: "none",
  needs: ["status"],
  input: {},
  run: async (_, { workspace }) => ({ fields: connectionList(workspace) }),
});

const getStatus = dialectTool({
  name: "get_status",
  description: "Show a connection's settings, state, counters, profile, ring offsets and your cursor.",
  effect: "none",
  needs: ["status"],
  input: { connection_id },
  run: async (args, { workspace, caller }) => ({
    fields: statusOf(Session.withId(workspace, args.connection_id), caller),
  }),
});

const reconnect = dialectTool({
  name: "reconnect",
  description:
    "Try once to reopen a port that has gone, keeping its id, settings and output. Does nothing if it is open.",
  effect: "bench",
  needs: ["open"],
  input: { connection_id },
  async run(args, { workspace, signal }) {
    const session = Session.withId(workspace, args.connection_id);
    await session.port.reconnect(signal);
    return { fields: { ...session.identity, port: session.port.address.port, state: session.state } };
  },
});

export function connectionTools(profilesOf: ProfilesOf): DialectTool[] {
  const listPorts = dialectTool({
    name: "list_ports",
    description: "List serial ports, and in profile_matches the profile that open would choose for each.",
    effect: "none",
    needs: ["list_ports"],
    input: {},
    run: async (_, { workspace }) => ({ fields: await portList(profilesOf(workspace)) }),
  });

  const openPort = dialectTool({
    name: "open",
    description:
      "Open a port and record all it receives. What is not given comes from the device's profile, or else is 115200 8N1. What is given is remembered for a device with a USB serial number, unless profile_mode is none.",
    effect: "bench",
    needs: ["open"],
    input: { port: required(text()), ...DEFAULTS, profile_mode: choice(["auto", "none"]) },
    run(args, call) {
      const { port, name, profile_mode } = args;
      const profile = profile_mode === "none" ? NO_PROFILE : undefined;
      const profiles = profilesOf(call.workspace);
      return open({ port, name, profile, profiles, settings: nativeLine(args), stored: toStore(args) }, call);
    },
  });

  const openProfile = dialectTool({
    name: "open_profile",
    description: "Open the one attached port that a saved profile selects, with its settings.",
    effect: "bench",
    needs: ["open"],
    input: { profile: profileName, name: text(), ...BUFFERS },
    run(args, call) {
      const profiles = profilesOf(call.workspace);
      const { name: profile } = profileNamed(profiles.stored(), args.profile);
      return open({ name: args.name, profile, profiles, settings: {}, stored: toStore(args) }, call);
    },
  });

  return [listPorts, listConnections, openPort, openProfile, close, getStatus, reconnect];
}
