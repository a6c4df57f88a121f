import type { Opaque } from "../../db/entries.js";
import type { CallFailure, Prompt, ReplyBlock, ToolSpec, Usage } from "../chat.js";
import type { Exchange } from "../exchange.js";
import type { Model } from "../resolve.js";
import type { Body } from "../wire.js";

/** A way in which an endpoint needs the usual request to be changed. */
export type Quirk =
  | "needs_responses"
  | "needs_max_completion_tokens"
  | "needs_reasoning_field"
  | "needs_thinking_budget"
  | "needs_between_tools"
  | "no_thinking_off"
  | "no_thinking_levels"
  | "no_tool_choice"
  | "no_stream_options"
  | "no_stream"
  | "no_cache_key"
  | "no_encrypted_reasoning";

export interface ModelRequest {
  model: Model;
  /** The prompt holds no opaque data but this model's own. */
  prompt: Prompt;
  maxOutputTokens: number;
  quirks: ReadonlySet<Quirk>;
  exchange: Exchange;
}

export interface ParsedReply {
  blocks: ReplyBlock[];
  /** Undefined if the provider never said how the reply ended. */
  ending: "finished" | "limit" | "filtered" | "failed" | undefined;
  /** For `filtered` and `failed`, in the provider's words. */
  reason?: string;
  usage?: Usage;
}

/** Maps the neutral conversation to one LangChain chat model, and its reply back. */
export interface Adapter {
  ask(request: ModelRequest): Promise<ParsedReply>;
  /** The quirks that would explain a refusal, the likeliest first. */
  quirksIn?(failure: CallFailure, request: ModelRequest): Quirk[];
}

/** The quirks whose pattern matches the provider's message. */
export const quirksMatching = (message: string, signs: Partial<Record<Quirk, RegExp | false>>): Quirk[] =>
  (Object.keys(signs) as Quirk[]).filter((quirk) => signs[quirk] instanceof RegExp && signs[quirk].test(message));

export const REFUSES_TO_STREAM =
  /verified to stream|cannot use tools with stream|unsupported \w+: .stream.|stream(ing)?.? (is|does) not support/i;

/** Leaves out the graph's callbacks, because its `messages` stream is reserved for the conversation with the person. */
export const WITHOUT_CALLBACKS = { callbacks: [], tags: ["nostream"] };

/** Falls back to a placeholder, because the SDKs refuse to start without a key and a local server accepts any. */
export const keyOf = (model: Model): string => model.key ?? "none";

/** Ends the part of a prompt that Anthropic's models cache, over its own protocol or through a gateway. */
export const CACHE_MARK = { cache_control: { type: "ephemeral" } };

/** Stands in for a thought signature on a call that Gemini 3 did not write, as Google documents. */
export const UNSIGNED_CALL = "skip_thought_signature_validator";

/** The named fields that have a value, or undefined if none has. */
export function pick(source: Body, fields: string[]): Opaque | undefined {
  const entries = fields.filter((field) => source[field] != null).map((field) => [field, source[field]]);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** Merges a job's `extra_body` into a request. Nested objects, such as Ollama's `options`, are merged too. */
export function withExtras(body: Body, extras: Body): Body {
  const merged = Object.entries(extras).map(([key, value]) => {
    const bothObjects = value?.constructor === Object && body[key]?.constructor === Object;
    return [key, bothObjects ? withExtras(body[key], value) : value];
  });
  return { ...body, ...Object.fromEntries(merged) };
}

/** Flattens a top-level union, which Anthropic and OpenAI refuse. The tool still validates its own arguments. */
export function asObjectSchema({ anyOf, oneOf, allOf, ...schema }: ToolSpec["parameters"]): ToolSpec["parameters"] {
  const branches = [anyOf, oneOf, allOf].flatMap((union) => (Array.isArray(union) ? union : []));
  if (branches.length === 0) return { ...schema, type: "object" };
  const properties = Object.assign({}, ...branches.map((branch) => branch.properties), schema.properties);
  return { ...schema, type: "object", properties };
}

export const functionTools = ({ tools }: Prompt) =>
  tools.map((tool) => ({ type: "function", function: { ...tool, parameters: asObjectSchema(tool.parameters) } }));
