// Ollama's own API. It refuses little, so what it would silently ignore or drop is answered, and listed in `refused`.
import { tokensOf } from "./billing.js";
import { UNCACHED } from "./cache.js";
import { THOUGHT } from "./script.js";
import { isObject, names, refuse, unknownField } from "./strict.js";
import { bearerOf, NDJSON, newId, piecesOf } from "./wire.js";

const FIELDS = names(
  "model messages stream format keep_alive tools options think truncate shift logprobs top_logprobs",
);
const MESSAGE_FIELDS = names("role content thinking images tool_calls tool_name tool_call_id");
const DEFAULT_CONTEXT = 4096;

const error = (status, message) => ({ status, body: { error: message } });
const sizeOf = (value) => tokensOf(JSON.stringify(value));

export const ollama = {
  path: /^\/api\/(chat|show)$/,
  format: NDJSON,
  error,
  read,
  answer,
  keyOf: bearerOf,
  wrongKey: () => error(401, "unauthorized"),
  useCache: () => UNCACHED,
  overflow: ({ tokens, context }) => tokens > context && error(400, "the input length exceeds the context length"),
  failure: (message) => [{ error: message }],
  describeModel(path, { window }) {
    if (path !== "/api/show") return;
    const body = {
      details: { format: "gguf", family: "qwen3", parameter_size: "8.2B", quantization_level: "Q4_K_M" },
      model_info: { "general.architecture": "qwen3", "qwen3.context_length": window, "qwen3.embedding_length": 4096 },
      capabilities: ["completion", "tools", "thinking"],
    };
    return { status: 200, body };
  },
};

function read({ body }, { window, issued, refused }) {
  const { model, messages = [], options } = body;
  const tools = body.tools ?? [];
  if (!model) refuse("model is required");
  for (const message of messages) checkTypes(message);
  const ignored = unknownField(body, FIELDS) ?? messages.map((one) => unknownField(one, MESSAGE_FIELDS)).find(Boolean);
  if (ignored) refused.push(`Ollama ignores the field "${ignored}"`);
  const unpaired = pairingFault(messages);
  if (unpaired) refused.push(`Ollama was sent ${unpaired}`);

  const context = Math.min(options?.num_ctx ?? DEFAULT_CONTEXT, window);
  let tokens = messages.reduce((sum, message) => sum + sizeOf(message), sizeOf(tools));
  let kept = messages;
  if (tokens > context && body.truncate !== false) {
    const asked = tokens;
    kept = messages.filter((message, index) => {
      if (tokens <= context || message.role === "system" || index === messages.length - 1) return true;
      tokens -= sizeOf(message);
      return false;
    });
    tokens = Math.min(tokens, context);
    const dropped = messages.length - kept.length;
    refused.push(
      `Ollama silently cut a prompt of ${asked} tokens to num_ctx ${context}, and dropped ${dropped} messages`,
    );
  }
  return {
    model,
    tokens,
    context,
    outputLimit: options?.num_predict > 0 ? options.num_predict : undefined,
    stream: body.stream !== false,
    thinks: body.think !== false,
    tools: tools.map((tool) => tool.function.name),
    messages: kept.map(({ role, content }) => ({ fromModel: role === "assistant", text: content ?? "" })),
    opaque: kept.filter((message) => issued.has(message.thinking)).length,
  };
}

function checkTypes({ content, tool_calls }) {
  if (typeof (content ?? "") !== "string") {
    refuse("json: cannot unmarshal array into Go struct field ChatRequest.messages.content of type string");
  }
  if (tool_calls?.some((call) => !isObject(call.function.arguments ?? {}))) {
    refuse("Value looks like object, but can't find closing '}' symbol");
  }
}

function pairingFault(messages) {
  let open = 0;
  for (const { role, tool_calls } of messages) {
    if (role === "tool") {
      if (open-- === 0) return "a tool result without a call";
    } else if (open > 0) break;
    else open = tool_calls?.length ?? 0;
  }
  if (open > 0) return "a tool call without a result";
}

/** Ollama sends a call whole, or as text if it does not parse. It has no content filter, so a refusal is only text. */
function answer(turn, usage, { model }, { issued }) {
  const thinking = turn.reasoning > 0 ? `${THOUGHT} (${newId("")})` : "";
  if (thinking) issued.set(thinking, {});
  const calls = turn.calls
    .filter(({ args }) => isObject(args))
    .map(({ name, args }, index) => ({ id: newId("call_"), function: { index, name, arguments: args } }));
  const broken = turn.calls.filter(({ args }) => !isObject(args));
  const content = turn.text + broken.map(({ name, json }) => `{"name": "${name}", "arguments": ${json}`).join("\n");

  const chunk = (message, ending = { done: false }) => ({
    model,
    created_at: new Date().toISOString(),
    message: { role: "assistant", content: "", ...message },
    ...ending,
  });
  const ending = {
    done: true,
    done_reason: turn.ending === "limit" ? "length" : "stop",
    total_duration: 3_000_000,
    load_duration: 1_000_000,
    prompt_eval_count: usage.input,
    prompt_eval_duration: 1_000_000,
    eval_count: usage.output,
    eval_duration: 1_000_000,
  };
  return {
    whole: chunk({ content, ...(thinking && { thinking }), ...(calls.length > 0 && { tool_calls: calls }) }, ending),
    events: [
      ...piecesOf(thinking).map((piece) => chunk({ thinking: piece })),
      ...piecesOf(content).map((piece) => chunk({ content: piece })),
      ...calls.map((call) => chunk({ tool_calls: [call] })),
    ],
    finish: [chunk({}, ending)],
  };
}
