import type { Prompt } from "./prompt.ts";

export const firmwareLoop: Prompt = {
  name: "firmware_loop",
  title: "Change the firmware until it works",
  description: "Edit, flash and read the board's output until it shows that a goal is met.",
  arguments: [
    { name: "goal", description: "What the firmware should do", required: true },
    { name: "port", description: "The board's port. Default: the only likely board", completions: "ports" },
    { name: "project", description: "The firmware's folder. Default: the project" },
  ],
  needs: ["flash", "job", "log", "exec"],
  text: ({ goal, port, project }) => {
    const given = Object.entries({ port, project })
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) => `${name} ${JSON.stringify(value)}, `)
      .join("");
    return `Change the firmware until the board itself shows that this goal is met: ${JSON.stringify(goal)}

1. Read the source. Decide which line of serial output would prove the goal, and which would disprove it. If the firmware prints neither, add them.
2. Make the smallest edit that could work.
3. Call \`flash\` with ${given}until set to the proof and fail_on to the disproof. That one call builds, flashes, resets and returns the boot. Do not close the port, or run a flasher or a monitor yourself. If it returns a job, call \`job\`.
4. Act on the result, then go back to step 2:
   - stage "build": fix the diagnostics, starting with the first.
   - stage "flash": follow its hint. If a button or a cable is needed, ask me.
   - stop "crash": the backtrace has the file and line.
   - stop "fail" or "timeout": read the output, and search it with \`log\`. Change something before you flash again.
5. If the goal needs input, try it with \`exec\`. Look at events in every reply: a reboot after the proof is a failure.

Finish by quoting the output that proves the goal, and say what you changed. If three rounds in a row teach you nothing new, stop and tell me what you know.`;
  },
};

const DEFAULT_GOAL = "overshoot under 10%, no lasting oscillation, and then the shortest settling time";

export const tuneController: Prompt = {
  name: "tune_controller",
  title: "Tune a controller",
  description: "Tune a control loop that runs in firmware, through bounded setpoints and gains and its telemetry.",
  arguments: [
    { name: "connection", description: "The controller's connection, or the port to open", completions: "connections" },
    { name: "goal", description: `What good control means here. Default: ${DEFAULT_GOAL}` },
  ],
  needs: ["status", "read", "telemetry"],
  text: ({ connection, goal = DEFAULT_GOAL }) =>
    `Tune the controller on ${connection === undefined ? "this bench" : JSON.stringify(connection)}. The goal: ${JSON.stringify(goal)}.

You are the operator and the firmware is the controller. You take seconds to answer, so anything you drive directly will oscillate. Change only the setpoint and the gains, and only with the \`setpoint\` tool. Never drive the output or answer single samples, and do not flash, reset or use gpio or i2c_write. The firmware keeps itself safe while you wait, and needs no message from you.

1. Call \`status\`, after \`open\` if need be. The guard's setpoints are all that you may change, and their bounds are final. If there are none, stop and ask the user to add [guard.setpoints.NAME] to benchwire.toml.
2. \`read\` a few lines to learn the fields, the device's clock and the present values. Note the values, so that you can restore them.
3. Once the loop is steady, make one small setpoint step. Keep the offset from before it, and let the response run its course with \`read\` (timeout_ms, and a small max_bytes).
4. Call \`telemetry\` with \`since\` that offset and \`time_field\` the device's clock. Judge by its overshoot, settling time, steady error and oscillation, and by \`plot\` when they are unclear. A step that has not settled needs more time. If the output sat at its limit, take a smaller step.
5. Change one gain, by a factor of two or three at most, let the loop settle, and repeat the step. Slow oscillation with overshoot: lower the integral gain. Quick oscillation: lower the proportional gain. A slow creep to the setpoint: raise the integral gain.
6. If the oscillation grows, go back to the best gains so far at once. If the firmware reports a fault, reboots or goes silent, stop and tell the user. Do not look for a way around a refusal.

Stop when the goal is met in both directions, or when three trials in a row gain nothing. Leave the best gains and the original setpoint in place. Report a table of each trial's gains and figures, and say whether the gains will outlast a reset.`,
};
