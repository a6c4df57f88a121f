// Anthropic's Messages API.
import Ajv from "ajv/dist/2020.js";
import { hashOf, prefixesOf } from "./cache.js";
import { THOUGHT } from "./script.js";
import { isObject, names, refuse, repeated, textOf, unknownField } from "./strict.js";
import { bearerOf, NAMED_SSE, newId, newSignature, piecesOf } from "./wire.js";

const FIELDS = names(`
  cache_control container diagnostics inference_geo max_tokens messages metadata model output_config service_tier speed
  stop_sequences stream system thinking tool_choice tools`);
const SAMPLING_FIELDS = names("temperature top_k top_p");
const TOOL_FIELDS = names(`
  name description input_schema type cache_control strict allowed_callers defer_loading eager_input_streaming
  input_examples`);
const BLOCK_FIELDS = {
  text: names("type text citations cache_control"),
  image: names("type source cache_control"),
  thinking: names("type thinking signature"),
  redacted_thinking: names("type data"),
  tool_use: names("type id name input caller toolset_name cache_control"),
  tool_result: names("type tool_use_id content is_error status toolset_name cache_control"),
};
const ERROR_TYPES = {
  401: "authentication_error",
  402: "billing_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  504: "timeout_error",
  529: "overloaded_error",
};
const BINDING_BETA = "thinking-binding-controls-2026-08-01";
const MAX_MARKS = 4;
const draft2020 = new Ajv();

export const SEND_BETWEEN_TOOLS =
  'To turn thinking off on this model, send "thinking": {"type": "between_tools"} instead of {"type": "disabled"}.';
export const CANNOT_DISABLE_THINKING =
  '"thinking.type.disabled" is not supported for this model. Use "thinking.type.adaptive" and "output_config.effort".';

function error(status, message) {
  const type = ERROR_TYPES[status] ?? (status >= 500 ? "api_error" : "invalid_request_error");
  return { status, body: { type: "error", error: { type, message }, request_id: newId("req_") } };
}

export const anthropic = {
  path: /^\/v1\/messages$/,
  format: NAMED_SSE,
  error,
  read,
  answer,
  keyOf: (request) => request.headers["x-api-key"] ?? bearerOf(request),
  wrongKey: () => error(401, "invalid x-api-key"),
  useCache: ({ prefixes, automatic }, { cache }) => cache.atBreakpoints(prefixes, { lookBack: 20, automatic }),
  overflow: ({ tokens }, { window }) =>
    tokens > window && error(400, `prompt is too long: ${tokens} tokens > ${window} maximum`),
  failure: (message) => [{ type: "ping" }, error(529, message).body],
};

/** Models before Claude 5 think only when asked to, and take sampling parameters. */
const isOlder = (model) => /^claude-(3|[a-z]+-4)/.test(model);
/** A script says what such a model refuses. */
const isUnreleased = (model) => model.startsWith("claude-next");
const blocksOf = (content) => (typeof content === "string" ? [{ type: "text", text: content }] : content);
const isThinking = ({ type }) => type === "thinking" || type === "redacted_thinking";

function checkFields(object, known, at) {
  const name = unknownField(object, known);
  if (name) refuse(`${at}${name}: Extra inputs are not permitted`);
}

function read({ body, headers }, { issued }) {
  if (!headers["anthropic-version"]) refuse("anthropic-version: header is required");
  checkFields(body, isOlder(body.model) ? [...FIELDS, ...SAMPLING_FIELDS] : FIELDS, "");
  for (const name of ["model", "max_tokens", "messages"])
    if (body[name] === undefined) refuse(`${name}: Field required`);
  const { model, thinking, tools = [] } = body;
  const thinks = thinking ? !["disabled", "between_tools"].includes(thinking.type) : !isOlder(model);
  checkThinking(body, thinks, headers);
  checkTools(tools);
  const system = blocksOf(body.system || []);
  for (const [index, block] of system.entries()) checkBlock(block, `system.${index}`);
  const turns = turnsOf(body.messages);
  checkCalls(turns);

  const all = [
    ...tools.map((block) => ({ role: "tool", block })),
    ...system.map((block) => ({ role: "system", block })),
    ...turns.flatMap((turn) => turn.entries),
  ];
  const marks = [body, ...all.flatMap(({ block }) => [block, block.content ?? []].flat())];
  const found = marks.filter((holder) => holder.cache_control).length;
  if (found > MAX_MARKS) refuse(`A maximum of ${MAX_MARKS} blocks with cache_control may be provided. Found ${found}.`);

  const drops = thinking?.block_binding?.prefix_mismatch_behavior === "drop_block";
  const { entries, conversation } = checkBindings(all, issued, drops);
  const blocks = entries.map(({ role, block }) => [role, sorted(plainBlock(block))]);
  return {
    model,
    thinks,
    conversation,
    showsThoughts: (thinking?.display ?? (isOlder(model) ? "summarized" : "omitted")) !== "omitted",
    automatic: Boolean(body.cache_control),
    outputLimit: body.max_tokens,
    stream: body.stream === true,
    tools: tools.map((tool) => tool.name),
    messages: entries
      .slice(tools.length)
      .map(({ role, block }) => ({ fromModel: role === "assistant", text: block.text ?? textOf(block.content) })),
    opaque: entries.filter(({ block }) => isThinking(block)).length,
    ...prefixesOf(model, blocks, "cache_control"),
  };
}

function checkThinking({ model, thinking, tool_choice, max_tokens }, thinks, headers) {
  const offIsBetweenTools = model === "claude-sonnet-5-5";
  if (thinking?.type === "disabled" && offIsBetweenTools) refuse(SEND_BETWEEN_TOOLS);
  if (thinking?.type === "disabled" && /^claude-(opus-5-5|fable|mythos)/.test(model)) refuse(CANNOT_DISABLE_THINKING);
  if (thinking?.type === "between_tools" && !offIsBetweenTools && !isUnreleased(model)) {
    refuse('"thinking.type.between_tools" is not supported for this model.');
  }
  if (thinks && ["any", "tool"].includes(tool_choice?.type)) {
    refuse("Thinking may not be enabled when tool_choice forces tool use.");
  }
  if (tool_choice !== undefined && !isObject(tool_choice)) refuse("tool_choice: Input should be a valid dictionary");
  if (thinking?.budget_tokens < 1024) {
    refuse("thinking.enabled.budget_tokens: Input should be greater than or equal to 1024");
  }
  if (thinking?.budget_tokens >= max_tokens) refuse("`max_tokens` must be greater than `thinking.budget_tokens`.");
  if (thinking?.block_binding && !headers["anthropic-beta"]?.includes(BINDING_BETA)) {
    refuse(`thinking.${thinking.type}.block_binding: Extra inputs are not permitted`);
  }
}

function checkTools(tools) {
  if (repeated(tools.map((tool) => tool.name))) refuse("tools: Tool names must be unique.");
  for (const [index, tool] of tools.entries()) {
    const at = `tools.${index}.custom.`;
    checkFields(tool, TOOL_FIELDS, at);
    if (!/^[\w-]{1,128}$/.test(tool.name ?? ""))
      refuse(`${at}name: String should match pattern '^[a-zA-Z0-9_-]{1,128}$'`);
    if (!tool.input_schema) refuse(`${at}input_schema: Field required`);
    if (["oneOf", "allOf", "anyOf"].some((name) => name in tool.input_schema)) {
      refuse(`${at}input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level`);
    }
    if (tool.input_schema.type !== "object") refuse(`${at}input_schema.type: Input should be 'object'`);
    if (!draft2020.validate("https://json-schema.org/draft/2020-12/schema", tool.input_schema))
      refuse(`${at}input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12`);
    if (!propertyNames(tool.input_schema).every((name) => /^[\w.-]{1,64}$/.test(name)))
      refuse(`${at}input_schema.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'`);
  }
}

const propertyNames = (schema) =>
  schema instanceof Object
    ? [...Object.keys(schema.properties ?? {}), ...Object.values(schema).flatMap(propertyNames)]
    : [];

function checkBlock(block, at) {
  const { type } = block;
  if (!BLOCK_FIELDS[type])
    refuse(`${at}: Input tag '${type}' found using 'type' does not match any of the expected tags`);
  checkFields(block, BLOCK_FIELDS[type], `${at}.${type}.`);
  if (type === "text" && !block.text) refuse(`${at}: text content blocks must be non-empty`);
  if (type === "text" && !block.text.trim()) refuse(`${at}: text content blocks must contain non-whitespace text`);
  if (type === "thinking" && block.thinking === undefined) refuse(`${at}.thinking.thinking: Field required`);
  if (type === "tool_use" && !isObject(block.input)) refuse(`${at}.tool_use.input: Input should be a valid dictionary`);
  const id = { tool_use: "id", tool_result: "tool_use_id" }[type];
  if (id && !/^[\w-]+$/.test(block[id] ?? ""))
    refuse(`${at}.${type}.${id}: String should match pattern '^[a-zA-Z0-9_-]+$'`);
  if (block.is_error && !block.content?.length)
    refuse(`${at}.tool_result: content cannot be empty if \`is_error\` is true`);
  if (Array.isArray(block.content)) {
    for (const [index, inner] of block.content.entries()) checkBlock(inner, `${at}.content.${index}`);
  }
}

/** Checks the messages, and joins neighbours of one role into a turn, as the API does. */
function turnsOf(messages) {
  if (messages.length === 0) refuse("messages: at least one message is required");
  const turns = [];
  for (const [index, message] of messages.entries()) {
    const { role, content } = message;
    const at = `messages.${index}`;
    checkFields(message, ["role", "content"], `${at}.`);
    if (role !== "user" && role !== "assistant" && !(role === "system" && index > 0)) {
      refuse(`messages: Unexpected role "${role}". The Messages API accepts a top-level \`system\` parameter.`);
    }
    if (!content?.length) {
      refuse(`${at}: all messages must have non-empty content except for the optional final assistant message`);
    }
    const entries = blocksOf(content).map((block, position) => ({ role, block, at: `${at}.content.${position}` }));
    for (const entry of entries) checkBlock(entry.block, entry.at);
    if (role === "assistant" && isThinking(entries.at(-1).block)) {
      refuse(`${at}: The final block in an assistant message cannot be \`thinking\`.`);
    }
    if (turns.at(-1)?.role === role) turns.at(-1).entries.push(...entries);
    else turns.push({ role, at, entries });
  }
  if (turns.at(-1).role === "assistant") {
    refuse("This model does not support assistant message prefill. The conversation must end with a user message.");
  }
  return turns;
}

function checkCalls(turns) {
  const used = new Set();
  const open = new Set();
  let openedAt;
  const checkAnswered = () => {
    if (open.size === 0) return;
    const rule = "Each `tool_use` block must have a corresponding `tool_result` block in the next message.";
    const ids = [...open].join(", ");
    refuse(
      `${openedAt}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${ids}. ${rule}`,
    );
  };
  for (const turn of turns) {
    for (const { block, at } of turn.entries) {
      if (block.type !== "tool_result") checkAnswered();
      else if (!open.delete(block.tool_use_id)) {
        const rule = "Each `tool_result` block must have a corresponding `tool_use` block in the previous message.";
        refuse(`${at}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${block.tool_use_id}. ${rule}`);
      }
    }
    checkAnswered();
    openedAt = turn.at;
    for (const { block, at } of turn.entries.filter((entry) => entry.block.type === "tool_use")) {
      if (used.has(block.id)) refuse(`${at}: \`tool_use\` ids must be unique`);
      used.add(block.id);
      open.add(block.id);
    }
  }
}

const plainBlock = (block) => (block.content === undefined ? block : { ...block, content: blocksOf(block.content) });
const sorted = (object) => Object.fromEntries(Object.entries(object).sort(([a], [b]) => (a < b ? -1 : 1)));
const canonical = (name, value) => (name === "cache_control" ? undefined : isObject(value) ? sorted(value) : value);

/**
 * Checks that each thinking block follows exactly what it followed when it was written, cache marks and the order of
 * keys aside. Returns the entries that the model sees, and their hash.
 */
function checkBindings(all, issued, drops) {
  let conversation = "";
  const entries = all.filter(({ role, block, at }) => {
    if (isThinking(block)) {
      const original = issued.get(block.signature);
      const invalid = `${at}: Invalid \`signature\` in \`thinking\` block`;
      if (!original || original.thinking !== block.thinking) refuse(invalid);
      if (original.conversation !== conversation) {
        if (drops) return false;
        refuse(
          `${invalid}. The block is bound to a different conversation. Remove the block, or set ` +
            '`thinking.block_binding.prefix_mismatch_behavior` to "drop_block". ' +
            `That setting requires the \`${BINDING_BETA}\` value in the \`anthropic-beta\` header.`,
        );
      }
    }
    conversation = hashOf(conversation, role + JSON.stringify(plainBlock(block), canonical));
    return true;
  });
  return { entries, conversation };
}

function answer(turn, usage, { model, conversation, showsThoughts }, { issued }) {
  const parts = [];
  const add = (block, empty, deltas) => parts.push({ block, start: { ...block, ...empty }, deltas });
  const deltasOf = (type, field, text) => piecesOf(text).map((piece) => ({ type, [field]: piece }));
  if (turn.reasoning > 0) {
    const thinking = showsThoughts ? THOUGHT : "";
    const signature = newSignature();
    issued.set(signature, { thinking, conversation });
    const deltas = [...deltasOf("thinking_delta", "thinking", thinking), { type: "signature_delta", signature }];
    add({ type: "thinking", thinking, signature }, { thinking: "", signature: "" }, deltas);
  }
  if (turn.text && turn.ending !== "refusal") {
    add({ type: "text", text: turn.text }, { text: "" }, deltasOf("text_delta", "text", turn.text));
  }
  for (const { name, args = {}, json } of turn.calls) {
    // The first delta is empty, and a call without arguments has no other.
    const pieces = ["", ...(json === "{}" ? [] : piecesOf(json))];
    const deltas = pieces.map((partial_json) => ({ type: "input_json_delta", partial_json }));
    add(
      { type: "tool_use", id: newId("toolu_"), name, input: args, caller: { type: "direct" } },
      { input: {} },
      deltas,
    );
  }

  const stop = {
    stop_reason:
      { limit: "max_tokens", refusal: "refusal" }[turn.ending] ?? (turn.calls.length > 0 ? "tool_use" : "end_turn"),
    stop_sequence: null,
    stop_details: turn.ending === "refusal" ? { type: "refusal", category: null, explanation: turn.text } : null,
  };
  const input = {
    input_tokens: usage.fresh,
    cache_creation_input_tokens: usage.written,
    cache_read_input_tokens: usage.cached,
  };
  const output = { output_tokens: usage.output, output_tokens_details: { thinking_tokens: usage.reasoning } };
  const cache_creation = { ephemeral_5m_input_tokens: usage.written, ephemeral_1h_input_tokens: 0 };
  const message = {
    id: newId("msg_"),
    type: "message",
    role: "assistant",
    model,
    content: [],
    stop_reason: null,
    stop_sequence: null,
    usage: { ...input, cache_creation, output_tokens: 1, service_tier: "standard" },
  };
  return {
    whole: { ...message, content: parts.map(({ block }) => block), ...stop, usage: { ...message.usage, ...output } },
    events: [
      { type: "message_start", message },
      { type: "ping" },
      ...parts.flatMap(({ start, deltas }, index) => [
        { type: "content_block_start", index, content_block: start },
        ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
        { type: "content_block_stop", index },
      ]),
    ],
    finish: [{ type: "message_delta", delta: stop, usage: { ...input, ...output } }, { type: "message_stop" }],
  };
}
