import { reportOf } from "../base/errors.ts";
import { Connection } from "../connection/connection.ts";
import { STEP_CALLS } from "../steps/record/format.ts";
import { isRecorded, recordedCall } from "../steps/record/recording.ts";
import type { Fields, Reply, Tool, Workspace } from "./tool.ts";

/** Puts a call into its connection's journal when its work ends, which for a job is after the call has returned. */
export function recordCall({ connections }: Workspace, tool: Tool, args: Fields, work: Promise<Reply>): void {
  if (!STEP_CALLS.has(tool.name)) return;
  const beganMs = performance.now();
  const record = (connection: Connection, fields: Fields): void =>
    connections.recordCall(
      connection,
      recordedCall(connection, tool.name, args, fields, Math.round(performance.now() - beganMs)),
    );
  const done = ({ about, fields }: Reply): void => {
    if (about instanceof Connection && isRecorded(tool.name, args, fields as Fields)) record(about, fields as Fields);
  };
  // A call that was cancelled or cut off may have changed the device, and the reader of the steps must know.
  const failed = (error: unknown): void => {
    const { code } = reportOf(error);
    const [only, second] = connections.all().filter(({ name }) => (args.connection ?? name) === name);
    if (only && !second && only.writer.lastWriteMs > beganMs && tool.effect === "device") record(only, { error: code });
  };
  // A call that cannot be recorded, such as one whose data is not valid hex, still has its own result.
  work.then(done, failed).catch(() => {});
}
