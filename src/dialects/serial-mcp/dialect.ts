import { LINE_ENDINGS } from "../../connection/settings.ts";
import { Profiles } from "../../devices/profiles/profiles.ts";
import { defaultProfilesPath } from "../../devices/profiles/store.ts";
import type { ChecksumResult } from "../../protocol/checksums.ts";
import { choice, required, verbatim } from "../../tools/arguments.ts";
import type { PromptPhrases } from "../../tools/prompt-phrases.ts";
import { dialectTool, type MakeDialect } from "../dialect.ts";
import { decoded, encoding } from "./arguments.ts";
import { Budget } from "./budget.ts";
import { connectionTools } from "./connection-tools.ts";
import { CONTROL_TOOLS } from "./control-tools.ts";
import { ioTools } from "./io-tools.ts";
import { connectionList, type ProfilesOf, portList } from "./listings.ts";
import { eventLogLines, LOG_TOOLS } from "./log-tools.ts";
import { PortView } from "./port-view.ts";
import { profileTools } from "./profile-tools.ts";
import { subscriptionTools } from "./subscription-tools.ts";

const quoted = JSON.stringify;
/** Turns framing off, since a connection's own framing would add a second line ending. */
const UNFRAMED = 'protocol {"type":"none"}';

const PROMPT_PHRASES: PromptPhrases = {
  diagnoseNeeds: ["list_ports", "open", "reconfigure", "read", "capture_boot", "transact", "rollback_profile", "close"],
  terminalNeeds: ["transact"],
  listPorts: "`list_ports`",
  open: (port, baud) => `\`open\` with port ${quoted(port)} and baud_rate ${baud}`,
  changeBaud: "`reconfigure` with baud_rate",
  listen: "`read` with timeout_ms 2000",
  captureBoot:
    "`capture_boot` with no_new_rx_timeout_ms 1000 and reset {assert_dtr: false, assert_rts: true, release_dtr: true, release_rts: true}",
  probe: `\`transact\` with CR LF at the end of data, and ${UNFRAMED}`,
  undoSettings: "`rollback_profile`, or `delete_profile` after closing if the profile is new",
  close: "`close`",
  command: (connection, ending, prompt) =>
    `\`transact\` with connection_id ${quoted(connection)}, the line and then ${quoted(LINE_ENDINGS[ending])} as data${
      prompt === undefined ? "" : `, match ${quoted({ pattern: prompt })}`
    }, ${UNFRAMED} and timeout_ms 2000`,
};

const computeChecksum = dialectTool({
  name: "compute_checksum",
  description: "Compute a one-byte checksum: xor (NMEA 0183) or lrc, the negated byte sum (Modbus ASCII).",
  effect: "none",
  needs: ["checksum"],
  input: {
    data: required(verbatim()),
    encoding,
    algorithm: required(choice(["xor", "lrc"])),
  },
  async run(args, { native }) {
    const data = decoded(args.data, args.encoding, "data").toString("base64");
    const { fields } = await native("checksum", { data, encoding: "base64", algorithm: args.algorithm });
    const { hex, value, byte_count } = fields as ChecksumResult;
    return { fields: { algorithm: args.algorithm, checksum_hex: hex.toUpperCase(), checksum: value, byte_count } };
  },
});

const INSTRUCTIONS = `Serial ports. Call list_ports, then open, which gives the connection_id that other tools take. All that a port receives is recorded from then on, also between your calls.

transact sends a command and returns its reply; read returns what came unasked; capture_boot resets a board and returns its boot. Give match, no_new_rx_timeout_ms or max_frames in place of polling. stop_reason says why a read ended, and a timeout is an ordinary result. from replays earlier bytes, and bytes_lost counts those that the ring no longer shows.

protocol sets framing and parser together. tx_framing, rx_framing and rx_parser override it. Settings that you give are remembered for the device: rollback_profile undoes bad ones.`;

/** serial-mcp's own profiles file. All clients share this instance, since it tracks which profiles are in use. */
const USUAL_PROFILES = new Profiles(defaultProfilesPath("serial-mcp"));

export const makeDialect: MakeDialect = (options) => {
  const budget = new Budget(options);
  const profilesOf: ProfilesOf = ({ profiles }) => (options.profilesPath === undefined ? USUAL_PROFILES : profiles);
  return {
    instructions: INSTRUCTIONS,
    tools: [
      ...connectionTools(profilesOf),
      ...ioTools(budget),
      ...subscriptionTools(budget),
      ...CONTROL_TOOLS,
      ...profileTools(profilesOf),
      ...LOG_TOOLS,
      computeChecksum,
    ],
    resources: {
      ports: async (workspace) => JSON.stringify(await portList(profilesOf(workspace))),
      connections: async (workspace) => JSON.stringify(connectionList(workspace)),
      status: async (workspace, id) => JSON.stringify(PortView.withId(workspace, id).summary),
      log: async (workspace, id, caller) => eventLogLines(workspace, id, caller).join(""),
    },
    promptPhrases: PROMPT_PHRASES,
    notifies: true,
  };
};
