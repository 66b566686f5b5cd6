import { Profiles } from "../../devices/profiles/profiles.ts";
import { defaultProfilesPath } from "../../devices/profiles/store.ts";
import type { MakeDialect } from "../dialect.ts";
import { Budget } from "./budget.ts";
import { computeChecksum } from "./checksum.ts";
import { connectionTools } from "./connection-tools.ts";
import { CONTROL_TOOLS } from "./control-tools.ts";
import { exchangeTools } from "./exchange-tools.ts";
import { connectionList, type ProfilesOf, portList } from "./listings.ts";
import { eventLogLines, LOG_TOOLS } from "./log-tools.ts";
import { profileTools } from "./profile-tools.ts";
import { PROMPT_STEPS } from "./prompt-steps.ts";
import { Session } from "./session.ts";
import { subscriptionTools } from "./subscription-tools.ts";

const INSTRUCTIONS = `Serial ports. Call list_ports, then open, which gives the connection_id that other tools take. All that a port receives is recorded from then on, also between your calls.

transact sends a command and returns its reply; read returns what came unasked; capture_boot resets a board and returns its boot. Give match, no_new_rx_timeout_ms or max_frames in place of polling. stop_reason says why a read ended, and a timeout is an ordinary result. from replays earlier bytes, and bytes_lost counts those that the ring no longer shows.

protocol sets framing and parser together. tx_framing, rx_framing and rx_parser override it. Settings that you give are remembered for the device: rollback_profile undoes bad ones.`;

/** One for all clients, since it knows which profiles are in use. */
const USUAL_PROFILES = new Profiles(defaultProfilesPath("serial-mcp"));

export const makeDialect: MakeDialect = (options) => {
  const budget = new Budget(options);
  const profilesOf: ProfilesOf = ({ profiles }) => (options.profilesPath === undefined ? USUAL_PROFILES : profiles);
  return {
    instructions: INSTRUCTIONS,
    tools: [
      ...connectionTools(profilesOf),
      ...exchangeTools(budget),
      ...subscriptionTools(budget),
      ...CONTROL_TOOLS,
      ...profileTools(profilesOf),
      ...LOG_TOOLS,
      computeChecksum,
    ],
    resources: {
      ports: async (workspace) => JSON.stringify(await portList(profilesOf(workspace))),
      connections: async (workspace) => JSON.stringify(connectionList(workspace)),
      status: async (workspace, id) => JSON.stringify(Session.withId(workspace, id).summary),
      log: async (workspace, id, caller) => eventLogLines(workspace, id, caller).join(""),
    },
    promptSteps: PROMPT_STEPS,
    notifies: true,
  };
};
