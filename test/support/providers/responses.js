// OpenAI's Responses API.
import { prefixesOf } from "./cache.js";
import { checkFields, checkFunctions, checkPresent, checkString, openai } from "./openai.js";
import { THOUGHT } from "./script.js";
import { names, refuse, textOf } from "./strict.js";
import { NAMED_SSE, newId, newSignature, piecesOf } from "./wire.js";

const FIELDS = names(`
  access_programs background background_options context_management conversation image include input instructions
  max_output_tokens max_tool_calls metadata model moderation parallel_tool_calls previous_response_id prompt
  prompt_cache_key prompt_cache_options prompt_cache_retention reasoning safety_identifier service_tier storage_routing
  store stream stream_options temperature text tool_choice tools top_logprobs top_p truncation user`);
const ITEM_FIELDS = {
  message: names("type id role content status phase"),
  reasoning: names("type id summary content encrypted_content status"),
  function_call: names("type id call_id name arguments status async caller namespace"),
  function_call_output: names("type id call_id output status caller name namespace"),
  item_reference: names("type id"),
};
const ID_PREFIXES = { message: "msg", reasoning: "rs", function_call: "fc" };

export const responses = {
  ...openai,
  path: /^\/v1\/responses$/,
  format: NAMED_SSE,
  read,
  answer,
  overflow({ tokens }, { window }) {
    if (tokens <= window) return;
    const message = "Your input exceeds the context window of this model. Please adjust your input and try again.";
    return openai.error(400, message, { param: "input", code: "context_length_exceeded" });
  },
  failure(message, { model }) {
    const response = newResponse(model);
    const error = { code: "server_is_overloaded", message };
    return numbered([
      { type: "response.created", response },
      { type: "response.in_progress", response },
      { type: "error", error: { type: "service_unavailable_error", ...error, param: null } },
      { type: "response.failed", response: { ...response, status: "failed", error } },
    ]);
  },
};

function read({ body }, { issued }) {
  checkFields(body, FIELDS);
  checkString(body.model, "model");
  checkPresent(body.input, "input");
  const { model, instructions, tools = [] } = body;
  const outputLimit = body.max_output_tokens ?? undefined;
  if (outputLimit < 16) {
    const expected = `Expected a value >= 16, but got ${outputLimit} instead.`;
    const details = { param: "max_output_tokens", code: "integer_below_min_value" };
    refuse(`Invalid 'max_output_tokens': integer below minimum value. ${expected}`, details);
  }
  if (body.previous_response_id) refuse(`Previous response with id '${body.previous_response_id}' not found.`);
  if (body.tool_choice === "required" && tools.length === 0) {
    refuse("Tool choice 'required' must be specified with 'tools' parameter.", { param: "tool_choice" });
  }
  checkFunctions(tools, "name");

  const input = typeof body.input === "string" ? [{ role: "user", content: body.input }] : body.input;
  const items = input.map((item, index) => readItem({ type: "message", ...item }, `input[${index}]`, issued));
  checkReasoning(items, issued);
  checkCalls(items);
  const messages = items.map((item) => ({
    fromModel: item.role === "assistant" || item.type === "reasoning" || item.type === "function_call",
    text: textOf(item.content ?? item.output),
  }));
  return {
    body,
    model,
    outputLimit,
    stream: body.stream === true,
    thinks: body.reasoning?.effort !== "none",
    tools: tools.map((tool) => tool.name),
    messages: [...(instructions ? [{ text: instructions }] : []), ...messages],
    opaque: items.filter((item) => item.type === "reasoning").length,
    ...prefixesOf(model, [tools, instructions ?? "", ...items], "prompt_cache_breakpoint"),
  };
}

/** Checks one input item, and returns it, or the stored item that it refers to. */
function readItem(item, at, issued) {
  const { type, id } = item;
  if (!ITEM_FIELDS[type]) refuse(`Invalid value: '${type}'.`, { param: `${at}.type`, code: "invalid_value" });
  checkFields(item, ITEM_FIELDS[type], `${at}.`);
  if (id !== undefined && id !== null) {
    checkString(id, `${at}.id`, 64);
    const prefix = ID_PREFIXES[type] ?? "";
    if (!id.startsWith(prefix)) refuse(`Invalid '${at}.id': '${id}'. Expected an ID that begins with '${prefix}'.`);
  }
  if (type === "reasoning") checkPresent(item.summary, `${at}.summary`);
  if (type === "reasoning" && item.encrypted_content) {
    const owner = issued.get(item.encrypted_content)?.id;
    if (owner && owner === (id ?? owner)) return { ...item, id: owner };
    refuse(`The encrypted content for item ${id} could not be verified.`, { code: "invalid_encrypted_content" });
  }
  if (type === "reasoning" || type === "item_reference") {
    const advice = "Try again with `store` set to true, or remove this item from your input.";
    const message = `Item with id '${id}' not found. Items are not persisted when \`store\` is set to false. ${advice}`;
    return issued.get(id)?.stored ?? refuse(message, { status: 404, param: "input" });
  }
  if (type === "message") checkMessage(item, at);
  else checkString(item.call_id, `${at}.call_id`, 64);
  if (type === "function_call_output") checkPresent(item.output, `${at}.output`);
  if (type === "function_call") {
    checkString(item.name, `${at}.name`);
    if (item.arguments !== "") checkString(item.arguments, `${at}.arguments`);
  }
  return item;
}

function checkMessage({ role, content }, at) {
  if (!["assistant", "system", "developer", "user"].includes(role)) {
    refuse(`Invalid value: '${role}'. Supported values are: 'assistant', 'system', 'developer', and 'user'.`);
  }
  checkPresent(content, `${at}.content`);
  const allowed = role === "assistant" ? ["output_text", "refusal"] : ["input_text", "input_image", "input_file"];
  for (const [index, part] of (Array.isArray(content) ? content : []).entries()) {
    const param = `${at}.content[${index}]`;
    if (!allowed.includes(part.type)) {
      refuse(`Invalid value: '${part.type}'. Supported values are: '${allowed.join("', '")}'.`, { param });
    }
    if ("cache_control" in part) refuse(`Unknown parameter: '${param}.cache_control'.`, { code: "unknown_parameter" });
  }
}

/** An item that keeps its id needs the reasoning that led to it, and reasoning needs something that it led to. */
function checkReasoning(items, issued) {
  const seen = new Set();
  for (const [index, { id, type }] of items.entries()) {
    if (!id) continue;
    if (seen.has(id))
      refuse(`Duplicate item found with id ${id}. Remove duplicate items from your input and try again.`);
    seen.add(id);
    const without = `Item '${id}' of type '${type}' was provided without its required`;
    const reasoningId = issued.get(id)?.reasoningId;
    if (reasoningId && !seen.has(reasoningId)) refuse(`${without} 'reasoning' item: '${reasoningId}'.`);
    const next = items[index + 1];
    const leads = next?.role === "assistant" || next?.type === "function_call" || next?.type === "reasoning";
    if (type === "reasoning" && !leads) refuse(`${without} following item.`);
  }
}

function checkCalls(items) {
  const used = new Set();
  const open = new Set();
  for (const { type, call_id: id } of items) {
    if (type === "function_call") {
      if (used.has(id)) refuse(`Duplicate function call found with call_id ${id}.`, { param: "input" });
      used.add(id);
      open.add(id);
    } else if (type === "function_call_output" && !open.delete(id)) {
      refuse(`No tool call found for function call output with call_id ${id}.`, { param: "input" });
    }
  }
  for (const id of open) refuse(`No tool output found for function call ${id}.`, { param: "input" });
}

function answer(turn, usage, { body, model }, { issued }) {
  const output = outputOf(turn, body);
  const reasoningId = output.find((item) => item.type === "reasoning")?.id;
  for (const item of output) {
    issued.set(item.id, { reasoningId, stored: body.store === false ? undefined : item });
    if (item.encrypted_content) issued.set(item.encrypted_content, { id: item.id });
  }
  const response = newResponse(model);
  const whole = {
    ...response,
    ...(turn.ending === "limit"
      ? { status: "incomplete", incomplete_details: { reason: "max_output_tokens" } }
      : { status: "completed" }),
    output,
    usage: {
      input_tokens: usage.input,
      input_tokens_details: { cached_tokens: usage.cached, cache_write_tokens: usage.written },
      output_tokens: usage.output,
      output_tokens_details: { reasoning_tokens: usage.reasoning },
      total_tokens: usage.input + usage.output,
    },
  };
  const events = numbered([
    { type: "response.created", response },
    { type: "response.in_progress", response },
    ...output.flatMap((item, output_index) => itemEvents(item).map((event) => ({ ...event, output_index }))),
    { type: `response.${whole.status}`, response: whole },
  ]);
  return { whole, events: events.slice(0, -1), finish: events.slice(-1) };
}

function outputOf({ reasoning, text, calls, ending }, body) {
  const output = [];
  if (reasoning > 0) {
    const summary = body.reasoning?.summary ? [{ type: "summary_text", text: THOUGHT }] : [];
    const encrypted = body.include?.includes("reasoning.encrypted_content") && { encrypted_content: newSignature() };
    output.push({ id: newId("rs_"), type: "reasoning", summary, ...encrypted });
  }
  if (text) {
    const part =
      ending === "refusal" ? { type: "refusal", refusal: text } : { type: "output_text", text, annotations: [] };
    output.push({ id: newId("msg_"), type: "message", status: "completed", role: "assistant", content: [part] });
  }
  for (const { name, json } of calls) {
    const call = { call_id: newId("call_"), name, arguments: json };
    output.push({ id: newId("fc_"), type: "function_call", status: "completed", ...call });
  }
  if (ending === "limit" && output.at(-1)?.status) output.at(-1).status = "incomplete";
  return output;
}

function itemEvents(item) {
  const item_id = item.id;
  const streamed = (name, field, text, place) => [
    ...piecesOf(text).map((delta) => ({ type: `response.${name}.delta`, item_id, ...place, delta })),
    { type: `response.${name}.done`, item_id, ...place, [field]: text },
  ];
  const partEvents = (container, name, field, part, place) => [
    { type: `response.${container}.added`, item_id, ...place, part: { ...part, [field]: "" } },
    ...streamed(name, field, part[field], place),
    { type: `response.${container}.done`, item_id, ...place, part },
  ];
  const around = (empty, events) => [
    { type: "response.output_item.added", item: { ...item, ...empty } },
    ...events,
    { type: "response.output_item.done", item },
  ];

  if (item.type === "function_call") {
    const events = streamed("function_call_arguments", "arguments", item.arguments);
    return around({ status: "in_progress", arguments: "" }, events);
  }
  if (item.type === "message") {
    const [part] = item.content;
    const field = part.type === "refusal" ? "refusal" : "text";
    const events = partEvents("content_part", part.type, field, part, { content_index: 0 });
    return around({ status: "in_progress", content: [] }, events);
  }
  const events = item.summary.flatMap((part, summary_index) =>
    partEvents("reasoning_summary_part", "reasoning_summary_text", "text", part, { summary_index }),
  );
  // The encrypted content is documented as possibly incomplete until the item is done.
  return around({ summary: [], encrypted_content: item.encrypted_content?.slice(0, 16) }, events);
}

const numbered = (events) => events.map((event, sequence_number) => ({ ...event, sequence_number }));

const newResponse = (model) => ({
  id: newId("resp_"),
  object: "response",
  created_at: Math.floor(Date.now() / 1000),
  status: "in_progress",
  error: null,
  incomplete_details: null,
  model,
  output: [],
  usage: null,
});
