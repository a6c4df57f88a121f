// A stand-in for the three providers that real agents can talk to. It takes any request that is JSON, and bills it.
// A script gives each reply as `{ run: COMMAND }`, `{ call: TOOL, args }`, a text, or `{ status, body }`.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/** Each agent's own tool for a shell command. */
const SHELLS = {
  exec: (cmd) => `text(await tools.exec_command(${JSON.stringify({ cmd })}))`,
  Bash: (command) => ({ command, description: "Run it" }),
  exec_command: (cmd) => ({ cmd }),
  shell_command: (command) => ({ command }),
  run_shell_command: (command) => ({ command }),
  bash: (command) => ({ command, description: "Run it" }),
};

const named = (events) => events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
const plain = (events) => events.map((event) => `data: ${JSON.stringify(event)}\n\n`);

function messages({ said, call }, { input, output }, model) {
  const id = `toolu_${randomUUID()}`;
  const message = { id: `msg_${randomUUID()}`, type: "message", role: "assistant", model, content: [] };
  const [content_block, delta] = call
    ? [
        { type: "tool_use", id, name: call.name, input: {} },
        { type: "input_json_delta", partial_json: JSON.stringify(call.args) },
      ]
    : [
        { type: "text", text: "" },
        { type: "text_delta", text: said },
      ];
  return named([
    { type: "message_start", message: { ...message, usage: { input_tokens: input, output_tokens: 1 } } },
    { type: "content_block_start", index: 0, content_block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage: { output_tokens: output } },
    { type: "message_stop" },
  ]);
}

function responses({ said, call }, { input, output }, model) {
  const id = randomUUID();
  const item = call
    ? {
        type: "function_call",
        id,
        call_id: id,
        name: call.name,
        namespace: call.namespace,
        arguments: JSON.stringify(call.args),
        status: "completed",
      }
    : { type: "message", id, role: "assistant", content: [{ type: "output_text", text: said, annotations: [] }] };
  // Codex's newest models get one tool, which takes JavaScript.
  if (typeof call?.args === "string") Object.assign(item, { type: "custom_tool_call", input: call.args });
  const response = { id: `resp_${id}`, model, created_at: 1 };
  const usage = { input_tokens: input, output_tokens: output, total_tokens: input + output };
  return named([
    { type: "response.created", response },
    { type: "response.output_item.added", output_index: 0, item: call ? item : { ...item, content: [] } },
    ...(call
      ? []
      : [{ type: "response.output_text.delta", item_id: id, output_index: 0, content_index: 0, delta: said }]),
    { type: "response.output_item.done", output_index: 0, item },
    { type: "response.completed", response: { ...response, output: [item], usage } },
  ]);
}

function completions({ said, call }, { input, output }, model, body) {
  const tool_calls = call && [
    {
      index: 0,
      id: randomUUID(),
      type: "function",
      function: { name: call.name, arguments: JSON.stringify(call.args) },
    },
  ];
  const chunks = [
    { choices: [{ index: 0, delta: { role: "assistant", content: said, tool_calls } }] },
    { choices: [{ index: 0, delta: {}, finish_reason: call ? "tool_calls" : "stop" }] },
    ...(body.stream_options?.include_usage
      ? [{ choices: [], usage: { prompt_tokens: input, completion_tokens: output } }]
      : []),
  ];
  return [...plain(chunks.map((chunk) => ({ id: "c", model, ...chunk }))), "data: [DONE]\n\n"];
}

function gemini({ said, call }, { input, output }, _model, _body, url) {
  const parts = [call ? { functionCall: call } : { text: said }];
  const usageMetadata = { promptTokenCount: input, candidatesTokenCount: output, totalTokenCount: input + output };
  const reply = { candidates: [{ content: { role: "model", parts }, finishReason: "STOP" }], usageMetadata };
  return url.includes(":stream") ? plain([reply]) : [JSON.stringify(reply)];
}

const APIS = [
  [/\/messages(\?|$)/, messages],
  [/\/responses$/, responses],
  [/\/completions$/, completions],
  [/enerateContent/, gemini],
];

/** The tools of a request, wherever its protocol has them. */
const toolsIn = (tools = [], namespace = undefined) =>
  tools.flatMap((tool) =>
    tool.tools || tool.functionDeclarations
      ? toolsIn(tool.tools ?? tool.functionDeclarations, tool.name)
      : { name: tool.name ?? tool.function?.name ?? "", namespace },
  );

/** @param script Answers the requests that offer a shell. The others, such as for a title, get a word. */
export async function agentProvider(script) {
  const key = `real-${randomUUID()}`;
  const requests = [];
  const bill = [];

  async function serve(request, response) {
    const { url, headers } = request;
    const source = await text(request);
    if (![headers.authorization, headers["x-api-key"], headers["x-goog-api-key"]].some((given) => given?.endsWith(key)))
      return response
        .writeHead(401)
        .end(JSON.stringify({ error: { message: `Incorrect API key: ${headers.authorization}` } }));
    const [, write] = APIS.find(([path]) => path.test(url)) ?? [];
    if (!write) return response.writeHead(404).end("{}");
    const body = JSON.parse(source);
    const model = body.model ?? /models\/([^:]+)/.exec(url)[1];
    const tools = toolsIn(body.tools ?? body.input?.[0]?.tools);
    // Codex asks a second model for a title, and offers that its tools too.
    const shell = !body.text?.format && tools.find(({ name }) => name in SHELLS);
    const asked = { index: requests.length, model, source, body, tools: tools.map(({ name }) => name) };
    if (shell) requests.push(asked);
    const reply = shell ? await script(asked) : "Fine.";
    if (reply.status) return response.writeHead(reply.status, reply.headers).end(JSON.stringify(reply.body));

    const call = reply.run
      ? { ...shell, args: SHELLS[shell.name](reply.run) }
      : reply.call && { ...tools.find(({ name }) => name.endsWith(reply.call)), args: reply.args };
    const usage = { model, input: Math.ceil(source.length / 4), output: 20 };
    bill.push(usage);
    const [first, ...rest] = write({ said: call ? undefined : reply, call }, usage, model, body, url);
    response
      .writeHead(200, { "content-type": first.startsWith("{") ? "application/json" : "text/event-stream" })
      .write(first);
    for (const part of rest) await new Promise((written) => response.write(part, () => setImmediate(written)));
    response.end();
  }

  const server = createServer((request, response) => serve(request, response).catch(() => response.destroy()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  return {
    ...{ key, url, requests, bill },
    tokens: () => bill.reduce((sum, { input, output }) => sum + input + output, 0),
    env: {
      ...{ OPENAI_BASE_URL: `${url}/v1`, ANTHROPIC_BASE_URL: url, GOOGLE_GEMINI_BASE_URL: url },
      ...{ OPENAI_API_KEY: key, ANTHROPIC_API_KEY: key, GEMINI_API_KEY: key, LONGHAUL_MODEL: "" },
    },
    close: () => server.close().closeAllConnections(),
  };
}
