// The Chat Completions API, as OpenAI, Gemini's compatible endpoint and OpenRouter serve it.
import { prefixesOf } from "./cache.js";
import { isGenuine, needsSignatures, refuseUnsigned, sign } from "./google-signatures.js";
import {
  checkFields,
  checkFunctions,
  checkPresent,
  checkString,
  isCurrentGpt,
  isReasoningGpt,
  openai,
} from "./openai.js";
import { THOUGHT } from "./script.js";
import { names, refuse, textOf } from "./strict.js";
import { newId, piecesOf, SSE } from "./wire.js";

const FIELDS = names(`
  audio frequency_penalty function_call functions logit_bias logprobs max_completion_tokens max_tokens messages metadata
  modalities model moderation n parallel_tool_calls prediction presence_penalty prompt_cache_key prompt_cache_options
  prompt_cache_retention reasoning_effort response_format safety_identifier seed service_tier stop store stream
  stream_options temperature tool_choice tools top_logprobs top_p user verbosity web_search_options`);
const GATEWAY_FIELDS = names("cache_control models plugins provider reasoning session_id top_k transforms usage");

const isClaude = (model) => model.includes("claude");

export const chatCompletions = {
  ...openai,
  path: /^\/v1\/chat\/completions$/,
  format: SSE,
  read,
  answer,
  useCache(prompt, state) {
    if (!isClaude(prompt.model)) return openai.useCache(prompt, state);
    return state.cache.atBreakpoints(prompt.prefixes, { lookBack: 20, automatic: Boolean(prompt.body.cache_control) });
  },
  overflow({ tokens }, { window }) {
    if (tokens <= window) return;
    const message = `This model's maximum context length is ${window} tokens. However, your messages resulted in ${tokens} tokens. Please reduce the length of the messages.`;
    return openai.error(400, message, { param: "messages", code: "context_length_exceeded" });
  },
  failure: (message) => [{ error: { message, type: "server_error", param: null, code: "server_is_overloaded" } }],
};

function read({ body }, { issued, gateway }) {
  checkFields(body, gateway ? [...FIELDS, ...GATEWAY_FIELDS] : FIELDS);
  checkString(body.model, "model");
  checkPresent(body.messages, "messages");
  const { model, messages, tools = [] } = body;
  checkParameters(body);
  const functions = tools.map((tool) => tool.function ?? {});
  checkFunctions(functions, "function.name");
  checkMessages(messages);
  // A mark can only sit on a part, so a string must count the same as one text part.
  const blocks = messages.map(({ content, ...rest }) => [
    rest,
    typeof content === "string" ? [{ type: "text", text: content }] : content,
  ]);
  return {
    body,
    model,
    outputLimit: body.max_completion_tokens ?? body.max_tokens ?? undefined,
    stream: body.stream === true,
    thinks: body.reasoning_effort !== "none",
    tools: functions.map(({ name }) => name),
    messages: messages.map(({ role, content }) => ({ fromModel: role === "assistant", text: textOf(content) })),
    opaque: needsSignatures(model)
      ? countSignatures(messages, issued)
      : messages.filter((message) => issued.has(message.reasoning_content)).length,
    ...prefixesOf(model, [tools, ...blocks], isClaude(model) ? "cache_control" : "prompt_cache_breakpoint"),
  };
}

function checkParameters({ model, tools, tool_choice, reasoning_effort, max_tokens, stream, stream_options }) {
  if (tools && isCurrentGpt(model) && reasoning_effort !== "none") {
    const advice = "To use function tools, use /v1/responses or set reasoning_effort to 'none'.";
    const message = `Function tools with reasoning_effort are not supported for ${model} in /v1/chat/completions. ${advice}`;
    refuse(message, { param: "reasoning_effort" });
  }
  if (max_tokens !== undefined && isReasoningGpt(model)) {
    const message =
      "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.";
    refuse(message, { param: "max_tokens", code: "unsupported_parameter" });
  }
  if (tools?.length === 0) refuse("Invalid 'tools': empty array. Expected an array with minimum length 1.");
  if (tool_choice && !tools) {
    refuse("Invalid value for 'tool_choice': 'tool_choice' is only allowed when 'tools' are specified.");
  }
  if (stream_options && !stream) refuse("The 'stream_options' parameter is only allowed when 'stream' is enabled.");
}

function checkMessages(messages) {
  const used = new Set();
  const open = new Set();
  const checkAnswered = () => {
    if (open.size === 0) return;
    const rule =
      "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'.";
    refuse(`${rule} The following tool_call_ids did not have response messages: ${[...open].join(", ")}`);
  };
  for (const [index, { role, content, tool_calls, tool_call_id }] of messages.entries()) {
    const at = `messages[${index}]`;
    if (!["system", "developer", "user", "assistant", "tool"].includes(role)) refuse(`Invalid value: '${role}'.`);
    if (tool_calls?.length === 0) refuse(`Invalid '${at}.tool_calls': empty array.`, { code: "empty_array" });
    if (!tool_calls && typeof content !== "string" && !Array.isArray(content)) {
      refuse("Invalid value for 'content': expected a string, got null.", { param: `${at}.content` });
    }
    if (role !== "tool") checkAnswered();
    else if (!open.delete(tool_call_id)) {
      refuse(
        "Invalid parameter: messages with role 'tool' must be a response to a preceeding message with 'tool_calls'.",
      );
    }
    for (const [position, { id, function: called }] of (tool_calls ?? []).entries()) {
      const call = `${at}.tool_calls[${position}]`;
      checkString(id, `${call}.id`, 40);
      checkString(called?.name, `${call}.function.name`);
      checkString(called.arguments, `${call}.function.arguments`);
      if (used.has(id)) refuse(`Invalid '${call}.id': duplicate tool call id '${id}'.`);
      if (!isJson(called.arguments)) refuse(`Invalid '${call}.function.arguments': not valid JSON.`);
      used.add(id);
      open.add(id);
    }
  }
  checkAnswered();
}

function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

function countSignatures(messages, issued) {
  const turnStart = messages.findLastIndex((message) => message.role === "user");
  const signatureOf = (call) => call.extra_content?.google?.thought_signature;
  return messages.flatMap(({ tool_calls }, index) => {
    const [first] = tool_calls ?? [];
    if (first && index > turnStart && !signatureOf(first)) refuseUnsigned(first.function.name, index);
    return (tool_calls ?? []).filter((call) => isGenuine(signatureOf(call), issued));
  }).length;
}

function answer(turn, usage, { body, model }, { issued, gateway }) {
  const signs = needsSignatures(model);
  const thought = turn.reasoning > 0 && !signs ? `${THOUGHT} (${newId("")})` : "";
  if (thought) issued.set(thought, {});
  const calls = turn.calls.map(({ name, json }, index) => ({
    id: newId("call_"),
    type: "function",
    function: { name, arguments: json },
    ...(signs && index === 0 && { extra_content: { google: { thought_signature: sign(issued) } } }),
  }));
  const field = turn.ending === "refusal" ? "refusal" : "content";
  const finish_reason =
    { limit: "length", refusal: "content_filter" }[turn.ending] ?? (calls.length > 0 ? "tool_calls" : "stop");
  const start = { role: "assistant", content: null, refusal: null };
  const message = {
    ...start,
    ...(thought && { reasoning_content: thought }),
    ...(calls.length > 0 ? { tool_calls: calls } : { [field]: turn.text }),
  };
  const deltas = [
    start,
    ...piecesOf(thought).map((piece) => ({ reasoning_content: piece })),
    ...piecesOf(turn.text).map((piece) => ({ [field]: piece })),
    ...calls.flatMap((call, index) => [
      { tool_calls: [{ index, ...call, function: { name: call.function.name, arguments: "" } }] },
      ...piecesOf(call.function.arguments).map((piece) => ({
        tool_calls: [{ index, function: { arguments: piece } }],
      })),
    ]),
  ];

  const head = { id: newId("chatcmpl-"), created: Math.floor(Date.now() / 1000), model };
  const chunk = (choices) => ({ ...head, object: "chat.completion.chunk", choices });
  const reported = { usage: usageOf(usage, gateway) };
  return {
    whole: { ...head, object: "chat.completion", choices: [{ index: 0, message, finish_reason }], ...reported },
    events: deltas.map((delta) => chunk([{ index: 0, delta, finish_reason: null }])),
    finish: [
      chunk([{ index: 0, delta: {}, finish_reason }]),
      ...(gateway || body.stream_options?.include_usage ? [{ ...chunk([]), ...reported }] : []),
      "[DONE]",
    ],
  };
}

const usageOf = ({ input, output, cached, written, reasoning, fee, upstream }, gateway) => ({
  prompt_tokens: input,
  completion_tokens: output,
  total_tokens: input + output,
  prompt_tokens_details: { cached_tokens: cached, cache_write_tokens: written },
  completion_tokens_details: { reasoning_tokens: reasoning },
  ...(gateway === "byok" && { is_byok: true, cost: fee, cost_details: { upstream_inference_cost: upstream } }),
});
