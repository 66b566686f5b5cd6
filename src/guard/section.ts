import { createRequire } from "node:module";
import type { RE2JS } from "re2js";
import * as z from "zod";
import { messageOf } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import { CHIP_NAMES } from "./chips.ts";

const PERMITS = ["flash", "reset", "control", "transfer", "debug"] as const;
export const TOKEN_LIFE_MS = 600_000;
export const HIGHEST_PIN = 255;

/** A pattern of `deny` or `allow`. RE2 is loaded synchronously, so that reading the file can check the pattern. */
export function linePattern(source: string, ignoreCase: boolean): RE2JS {
  const library: { RE2JS: typeof RE2JS } = createRequire(import.meta.url)("re2js");
  // Lines come without their ending, so a pattern that spells it out means the end of the line.
  const anchored = source.replace(/(?<!\\)(?:\\r\??|\r|(?:\\r\??|\r)?(?:\\n|\n))\$?$/, "$");
  return library.RE2JS.compile(anchored, ignoreCase ? library.RE2JS.CASE_INSENSITIVE : 0);
}

const printable = z.string().regex(/^[ -~]+$/, "must be one line of printable ASCII, without its ending");
const usbId = z.preprocess(
  (id) => (typeof id === "string" && /^(?:0x)?[\da-f]{1,4}$/i.test(id.trim()) ? Number.parseInt(id, 16) : id),
  z.int().min(0).max(0xffff),
);
const usbIds = z.union(
  [usbId, z.array(usbId).min(1)],
  'must be four hex digits as list_ports shows them, such as "2341"',
);
const i2cAddresses = z.array(z.int().min(0).max(0x7f, "must be a 7-bit address, such as 0x76"));

/** A port pattern of any other shape is refused, since it would match nothing. */
const port = z
  .string()
  .regex(
    /^(?:\.{0,2}\/|\*|(?:.*\\|[a-z]:(?:.*\/)?)?(?:com|cnc[ab])[\d*?[]|(?:tcp|rfc2217):\/\/.+:[\d*?[]|(?:sim|qemu):\/\/[a-z*]|(?:rtt|probe):\/\/)(?:.*\S)?$/i,
    "must be a path that starts with / or ./, COMn, tcp://HOST:PORT, rfc2217://HOST:PORT or another URL that `open` takes; * and ? may stand for parts",
  );

const pattern = z
  .string()
  .min(1)
  .max(LIMITS.patternLength)
  .superRefine((source, context) => {
    try {
      linePattern(source, false);
    } catch (error) {
      context.addIssue({ code: "custom", message: `is not an RE2 regex: ${messageOf(error)}` });
    }
  });

const setpoint = z
  .strictObject({
    /** The lowest value. */
    min: z.number(),
    /** The highest value. */
    max: z.number(),
    /** The largest change from the last value sent. Give `min_interval_ms` too, or steps can follow at once. */
    max_step: z.number().positive().optional(),
    /** The shortest time between two changes. */
    min_interval_ms: z.int().min(0).optional(),
    /** The firmware's value after a boot. Without it, the first value under `max_step` is a dry run. */
    initial: z.number().optional(),
    /** The line that sets it, with `{value}` once. Default: `NAME {value}`. */
    line: printable
      .refine(
        (line) => /^[^a-z]*[a-z].*\{value\}/i.test(line) && line.split("{value}").length === 2,
        'must have a word and then {value} once, such as "TEMP={value}"',
      )
      .optional(),
  })
  .refine(({ min, max }) => min <= max, { path: ["min"], message: "is above max" });

const guard = z
  .strictObject({
    /** A path, `COMn` or URL, with `*` and `?`. Links to it and other names of its host match too. */
    port: z.preprocess((value) => (typeof value === "string" ? [value] : value), z.array(port).min(1)).optional(),
    /**
     * The USB vendor ID in hex, as `list_ports` shows it. Unquoted decimal digits guard both their hex and their
     * decimal meaning.
     */
    vid: usbIds.optional(),
    /** The USB product ID, written like `vid`. */
    pid: usbIds.optional(),
    /** The USB serial number. */
    serial_number: z.string().trim().min(1).optional(),
    /** The chip, whose flash, USB and input-only pins can never be outputs. */
    chip: z
      .preprocess(
        (name) => (typeof name === "string" ? name.toLowerCase().replace(/[-_ ]/g, "") : name),
        z.enum(CHIP_NAMES),
      )
      .optional(),
    /** More pins that can never be outputs. Reading one is a dry run. */
    never_drive: z.array(z.int().min(0).max(HIGHEST_PIN)).default([]),
    /** The 7-bit I2C addresses that may be written, each time after a dry run. */
    i2c_write: i2cAddresses.optional(),
    /** More addresses whose reads need no approval. Reading a port expander or multiplexer can write to it. */
    i2c_read: i2cAddresses.optional(),
    /** RE2 patterns of lines that are refused, in any letter case. */
    deny: z.array(pattern).default([]),
    /** RE2 patterns of lines that need no approval, matched as typed. Anchor them with `^` and `$`. */
    allow: z.array(pattern).default([]),
    /**
     * The actions that need no approval. `control` includes lending the port, and `transfer` passes any file with no
     * refused line. `flash` and `debug` let the agent get past every other rule.
     */
    permit: z.array(z.enum(PERMITS)).default([]),
    /** Who confirms a dry run: a person, or the token alone, for an unattended bench. */
    approval: z.enum(["human", "token"]).default("human"),
    /** How long a dry run's token is good. */
    token_life_ms: z.int().min(1).max(LIMITS.timeoutMs).default(TOKEN_LIFE_MS),
    /** By name, the values that may be set without approval, within bounds. */
    setpoints: z.record(z.string().regex(/^[A-Za-z][\w.-]*$/), setpoint).default({}),
    /**
     * A line that is sent without approval while the port is open, so that firmware can notice a dead host. Every port
     * that matches gets it, so name the board exactly. Read-only clients do not start it, and on a shared bench it goes
     * on with no client left. A line that an edit adds is sent only if the guards from the server's start allow it. On
     * `sim://uno` it follows the board's clock.
     */
    keep_alive: z
      .strictObject({
        /** The line, without its ending. */
        line: printable,
        /** The time between two. */
        interval_ms: z.int().min(20).max(3_600_000).default(1000),
      })
      .optional(),
  })
  .refine(({ port, vid, pid, serial_number }) => (port ?? vid ?? pid ?? serial_number) !== undefined, {
    message: "names no device. Give port, or vid, pid and serial_number.",
  });

export const guardsSection = z.array(guard, "must be written [[guard]], with two pairs of brackets");
export const spawnSection = z.strictObject({
  /** The programs that may run, each alone or with its first arguments, such as `ssh pi@bench`. */
  allow: z.array(z.string().trim().min(1)).default([]),
  /** The environment variables that a call may set. */
  env: z.array(z.string()).default([]),
});

export type GuardSection = z.output<typeof guard>;
export type SetpointSection = z.output<typeof setpoint>;
export type SpawnSection = z.output<typeof spawnSection>;
