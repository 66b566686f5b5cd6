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
import { PortView } from "./port-view.ts";

/**
 * Opens a port. serial-mcp's name is only a label, which may be any text and need not be unique. If it is taken, the
 * connection gets another id.
 */
function openWithLabel(request: OpenRequest, { workspace, signal }: Call): Promise<Opened> {
  const openAs = (name?: string): Promise<Opened> => workspace.boards.open({ ...request, name, onlyNew: true }, signal);
  return openAs(usableStem(request.name ?? "", "") || undefined).catch((error: unknown) => {
    if (codeOf(error) === "name_in_use") return openAs();
    throw error;
  });
}

async function open(request: OpenRequest, call: Call): Promise<Reply> {
  const { workspace, caller } = call;
  const { connection, persistence } = await openWithLabel(request, call);
  const view = PortView.of(connection);
  const { port } = connection.address;
  const prefix = connection.profile.defaults.name;
  view.name = request.name ?? (prefix === undefined ? null : `${prefix}-${basename(port)}`);
  view.openedBy = caller;
  try {
    connection.setReconnectPolicy(reconnectPolicyOf(view.settings.reconnect_policy));
  } catch (error) {
    // The port's profile holds an invalid value, so no later call could work.
    await workspace.connections.close(connection);
    throw error;
  }
  const fields = { ...view.identity, port, baud_rate: connection.settings.baud };
  return { fields: { ...fields, ...view.profileFields(persistence) } };
}

const close = dialectTool({
  name: "close",
  description: "Free the port. Its subscriptions end.",
  effect: "bench",
  destructive: true,
  needs: ["close"],
  input: { connection_id },
  async run({ connection_id: id }, { workspace, caller, native }) {
    const view = PortView.withId(workspace, id);
    // The native tool checks whether this client may close a port that another opened.
    if (view.openedBy === caller) await workspace.connections.close(view.port);
    else await native("close", { connection: id });
    return { fields: { ...view.identity, ...view.profileFields(await view.port.profile.close()) } };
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
    fields: statusOf(PortView.withId(workspace, args.connection_id), caller),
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
    const view = PortView.withId(workspace, args.connection_id);
    await view.port.reconnect(signal);
    return { fields: { ...view.identity, port: view.port.address.port, state: view.state } };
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
