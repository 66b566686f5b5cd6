import { EventEmitter, once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { tempDir } from "./scratch.ts";

const SERVER = "mcp__benchwire";

/** OpenAI's Responses API, which Codex speaks. */
export const RESPONSES = {
  path: "/v1/responses",
  tools: ({ tools }) => tools.find(({ name }) => name === SERVER)?.tools ?? [],
  events(id, call) {
    const item = call
      ? { type: "function_call", call_id: id, namespace: SERVER, name: call.name, arguments: JSON.stringify(call.args) }
      : { type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] };
    return [
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id } },
    ];
  },
  result: ({ input }, id) => input.find((item) => item.type === "function_call_output" && item.call_id === id).output,
  image: (block) => block.image_url?.replace("data:image/png;base64,", ""),
};

/** Anthropic's Messages API, which Claude Code speaks. */
export const MESSAGES = {
  path: "/v1/messages",
  tools: ({ tools = [] }) =>
    tools.flatMap((tool) => (tool.name.startsWith(SERVER) ? { ...tool, name: tool.name.split("__")[2] } : [])),
  events(id, call) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const [content_block, delta] = call
      ? [
          { type: "tool_use", id, name: `${SERVER}__${call.name}`, input: {} },
          { type: "input_json_delta", partial_json: JSON.stringify(call.args) },
        ]
      : [
          { type: "text", text: "" },
          { type: "text_delta", text: "Done." },
        ];
    return [
      { type: "message_start", message: { id, type: "message", role: "assistant", content: [], usage } },
      { type: "content_block_start", index: 0, content_block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ];
  },
  result: ({ messages }, id) =>
    messages.flatMap(({ content }) => content).find((block) => block.tool_use_id === id).content,
  image: (block) => block.source?.data,
};

/** A model on a Unix socket, whose every turn the test plays. */
export async function startModel(api) {
  const socket = join(tempDir(), "model");
  const arrivals = new EventEmitter();
  let turn: { body: unknown; response: ServerResponse };
  let turns = 0;
  const server = createServer(async (request, response) => {
    if (request.url?.split("?")[0] !== api.path) return void response.writeHead(404).end();
    turn = { body: await json(request), response };
    arrivals.emit("turn");
  });
  await once(server.listen(socket), "listening");
  onTestFinished(() => server.close().closeAllConnections());

  const answer = (call?: { name: string; args: object }): string => {
    const id = `call_${++turns}`;
    const events = api.events(id, call).map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
    turn.response.writeHead(200, { "content-type": "text/event-stream" }).end(events.join(""));
    return id;
  };
  return {
    socket,
    nextTurn: () => once(arrivals, "turn"),
    /** The names of Benchwire's tools that the model is offered. */
    tools: (): string[] => api.tools(turn.body).map(({ name }) => name),
    /** Calls a tool, and returns what the client's next request shows the model of its result. */
    async call(name: string, args = {}): Promise<{ text: string; images: Buffer[] }> {
      const id = answer({ name, args });
      await once(arrivals, "turn");
      const result = api.result(turn.body, id);
      const blocks = typeof result === "string" ? [{ text: result }] : result;
      return {
        text: blocks.flatMap(({ text }) => text ?? []).join("\n"),
        images: blocks.flatMap((block) => api.image(block) ?? []).map((data) => Buffer.from(data, "base64")),
      };
    },
    finish: () => void answer(),
  };
}
