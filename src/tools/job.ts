import { BenchError } from "../base/errors.ts";
import { DEFAULTS } from "../base/limits.ts";
import { ApprovalPending } from "../guard/approvals.ts";
import { flag, required, text } from "./arguments.ts";
import { type RunningJob, runningReply } from "./results.ts";
import { milliseconds } from "./shared-arguments.ts";
import { defineTool, type Fields, type Reply, readOnlyRefusal } from "./tool.ts";

/** A job that is done has the fields of its tool's result too. */
export type JobResult = (
  | RunningJob
  | {
      /** A job that is `done` also has the fields of its tool's result. */
      state: "done" | "cancelled";
      /** The job's id. */
      job: string;
      /** After a cancel, what may be half done. */
      hint?: string;
    }
) &
  Fields;

export const jobTool = defineTool({
  name: "job",
  description: "Await the result of a call that returned a job, or cancel it.",
  effect: "bench",
  neverJob: true,
  input: {
    /** The job's id. */
    job: required(text()),
    /** End it. */
    cancel: flag(),
    /** How long to wait for it. Default 45000. */
    wait_ms: milliseconds(),
  },
  async run(
    { job: id, cancel, wait_ms = DEFAULTS.jobWaitMs },
    { workspace, session, signal, progress },
  ): Promise<Reply<JobResult>> {
    const job = workspace.jobs.get(id);
    if (cancel && session.ownConnections && !session.offers(job.tool))
      throw readOnlyRefusal(`cancel another client's ${job.tool}`);
    if (cancel) await job.cancel();
    const stopForwarding = job.forwardProgress(progress);
    await job.watch(wait_ms, signal);
    stopForwarding();
    if (job.state === "running") return { fields: { ...runningReply(id, job).fields } };
    if (job.state === "cancelled") {
      const hint = job.tool === "flash" ? "If the flasher had begun, the board may be half flashed." : undefined;
      return { fields: { state: "cancelled", job: id, hint } };
    }
    const reply = await job.result.catch((error: unknown) => {
      if (!(error instanceof ApprovalPending)) throw error;
      // Do not ask for approval here: the job has ended, and an approval would not resume it.
      const hint = `Repeat the ${job.tool} call exactly as it was previewed, with its token.`;
      throw new BenchError(error.code, `${id} ended before it was approved, so nothing was sent.`, hint);
    });
    // The stored reply is changed in place, so that delivering it moves the cursor only once.
    return Object.assign(reply, { fields: { state: "done" as const, job: id, ...reply.fields } });
  },
});
