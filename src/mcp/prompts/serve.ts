import {
  type CompleteRequestParams,
  type CompleteResult,
  type GetPromptRequestParams,
  type GetPromptResult,
  type ListPromptsResult,
  ProtocolError,
  ProtocolErrorCode,
} from "@modelcontextprotocol/server";
import { nearestName } from "../../base/nearest.ts";
import type { Bench } from "../../bench/bench.ts";
import type { Session } from "../../bench/session.ts";
import { namesOf } from "../../connection/port/port-opener.ts";
import { listPorts } from "../../devices/discovery.ts";
import { BENCHWIRE_PHRASES } from "../../tools/prompt-phrases.ts";
import { listTemplates, unknownResource } from "../resources/contents.ts";
import { consolePrompts } from "./console.ts";
import type { Prompt, PromptArgument } from "./prompt.ts";
import { firmwareLoop, tuneController } from "./workflows.ts";

const PROMPTS: readonly Prompt[] = [...consolePrompts(BENCHWIRE_PHRASES), firmwareLoop, tuneController];

/** MCP allows at most this many completions. */
const MAX_COMPLETIONS = 100;

function invalid(message: string): ProtocolError {
  return new ProtocolError(ProtocolErrorCode.InvalidParams, message);
}

function offered(session: Session): Prompt[] {
  const { dialect } = session;
  const prompts = dialect?.promptPhrases ? consolePrompts(dialect.promptPhrases) : PROMPTS;
  return prompts.filter(({ needs }) => needs.every((needed) => session.offers(needed)));
}

function promptNamed(session: Session, wanted: string): Prompt {
  const prompts = offered(session);
  const prompt = prompts.find(({ name }) => name === wanted);
  if (prompt) return prompt;
  throw invalid(
    `This server has no prompt "${wanted}". It has: ${prompts.map(({ name }) => name).join(", ") || "none"}.`,
  );
}

export function listPrompts(session: Session): ListPromptsResult {
  return {
    prompts: offered(session).map(({ name, title, description, arguments: list }) => ({
      name,
      title,
      description,
      arguments: list.map(({ name, description, required = false }) => ({ name, description, required })),
    })),
  };
}

export function getPrompt(session: Session, params: GetPromptRequestParams): GetPromptResult {
  const prompt = promptNamed(session, params.name);
  const names = prompt.arguments.map(({ name }) => name);
  // Clients send a field that was left blank as an empty string.
  const args = Object.fromEntries(Object.entries(params.arguments ?? {}).filter(([, value]) => value !== ""));
  const unknown = Object.keys(args).find((name) => !names.includes(name));
  if (unknown !== undefined)
    throw invalid(`${prompt.name} has no argument "${unknown}". The nearest is "${nearestName(unknown, names)}".`);
  const missing = prompt.arguments.find(({ name, required }) => required && args[name] === undefined);
  if (missing) throw invalid(`${prompt.name} needs ${missing.name}: ${missing.description}.`);
  return {
    description: prompt.description,
    messages: [{ role: "user", content: { type: "text", text: prompt.text(args) } }],
  };
}

function completionsFor(session: Session, { ref, argument }: CompleteRequestParams): PromptArgument["completions"] {
  if (ref.type === "ref/prompt")
    return promptNamed(session, ref.name).arguments.find(({ name }) => name === argument.name)?.completions;
  if (!listTemplates().some(({ uriTemplate }) => uriTemplate === ref.uri)) throw unknownResource(ref.uri);
  return argument.name === "id" ? "connections" : undefined;
}

async function candidates(bench: Bench, completions: PromptArgument["completions"] = []): Promise<readonly string[]> {
  if (completions === "connections") return bench.workspace.connections.all().map(({ name }) => name);
  if (completions !== "ports") return completions;
  return (await listPorts()).filter((info) => bench.workspace.allowlist.allows(namesOf(info))).map(({ port }) => port);
}

/** Completes by substring, so that "usb" finds /dev/ttyUSB0. Prefix matches come first. */
export async function complete(session: Session, params: CompleteRequestParams): Promise<CompleteResult> {
  const typed = params.argument.value.toLowerCase();
  const position = (value: string): number => Math.sign(value.toLowerCase().indexOf(typed));
  const values = (await candidates(session.bench, completionsFor(session, params)))
    .filter((value) => position(value) >= 0)
    .sort((a, b) => position(a) - position(b));
  const total = values.length;
  return { completion: { values: values.slice(0, MAX_COMPLETIONS), total, hasMore: total > MAX_COMPLETIONS } };
}
