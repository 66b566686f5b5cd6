import { BenchError } from "../../base/errors.ts";
import type { PortConnection } from "../../connection/port/port-connection.ts";
import { ApprovalPending, DryRun } from "../../guard/approvals.ts";
import { checkBridgeWrites } from "../../guard/bridge.ts";
import { CallContext } from "../../guard/call-context.ts";
import { flag, withDefault } from "../../tools/arguments.ts";
import { I2C_WRITE, i2cWriteLine } from "../../tools/bridge.ts";
import type { Call, Fields } from "../../tools/tool.ts";
import { dialectTool } from "../dialect.ts";
import { clientStateOf, connectedPort, NOT_CONNECTED } from "./client-state.ts";

const failure = (error_kind: string, message: string): Fields => ({ ok: false, error_kind, message });

/**
 * Runs `attempt`, and returns the guard's preview if it makes one. The token is kept here, since this dialect's results
 * have no field for it.
 */
async function previewOf(call: Call, attempt: () => Promise<unknown>): Promise<Fields | undefined> {
  try {
    await attempt();
    return undefined;
  } catch (error) {
    if (!(error instanceof DryRun)) throw error;
    clientStateOf(call).token = error.ticket.token;
    const { dry_run, would_send, warnings, approval_id } = error.fields;
    return { dry_run, would_send, ...(Array.isArray(warnings) && warnings.length > 0 && { warnings }), approval_id };
  }
}

async function write(port: PortConnection, line: string, dryRun: boolean, call: Call): Promise<Fields> {
  const bytes = Buffer.from(line);
  const context = CallContext.current();
  if (dryRun) {
    const admit = async (): Promise<void> => port.guard.admit({ type: "write", bytes });
    const preview = await previewOf(call, () => context.with({ token: undefined }).run(admit));
    return { ok: true, dry_run: true, would_send: line, ...preview };
  }
  const kept = call.workspace.approvals.find(clientStateOf(call).token);
  const token = context.token ?? (kept?.approval.hex.endsWith(bytes.toString("hex")) ? kept.token : undefined);
  const preview = await previewOf(call, () => context.with({ token }).run(() => port.write(bytes, call.signal)));
  if (!preview) return { ok: true, sent: line };
  return { ...failure("preview_required", "Nothing was sent. Check would_send, then repeat this call."), ...preview };
}

export const i2cWrite = dialectTool({
  name: "i2c_write",
  description:
    "Write to a whitelisted I2C address through the firmware. By default nothing is sent: check would_send against the datasheet, then repeat the call with dry_run false. The user may be asked to agree.",
  effect: "device",
  needs: ["send"],
  input: { ...I2C_WRITE, dry_run: withDefault(true, flag()) },
  async run(args, call) {
    const line = `${i2cWriteLine(args)}\n`;
    const port = connectedPort(call);
    try {
      // A port that no guard matches has an empty whitelist.
      checkBridgeWrites(port ? (port.guard.rules?.guards ?? []) : call.workspace.policy.guards, line, true);
      if (port) return { fields: await write(port, line, args.dry_run, call) };
      if (args.dry_run) return { fields: { ok: true, dry_run: true, would_send: line } };
      return { fields: failure("not_connected", NOT_CONNECTED) };
    } catch (error) {
      // The front end asks the person when it sees a pending approval.
      if (!(error instanceof BenchError) || error instanceof ApprovalPending) throw error;
      return { fields: failure(error.code, `${error.message} ${error.hint}`) };
    }
  },
});
