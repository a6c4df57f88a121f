import type { IncomingHttpHeaders } from "node:http";
import type { Provider } from "../../job/models.js";
import type { Usage } from "../../models/chat.js";
import { AZURE_HOST, vendorOf } from "../../models/providers.js";
import type { Model } from "../../models/resolve.js";
import { completionsUsage, geminiUsage, readUsage, responsesUsage } from "../../models/usage.js";
import type { Body } from "../../models/wire.js";

/* As much of the four protocols as it takes to meter a request that another program has written. */

export interface Protocol {
  provider: Provider;
  /** The request's path. The first capture group, if there is one, is the model. */
  path: RegExp;
  /** The keys that may hold the output limit. The first is used where a request has none. */
  limitKeys: string[];
  /** The part of a request that has those keys. */
  settingsOf?(body: Body): Body;
  /** Whether the provider is asked for work whose cost the size of the request does not bound. */
  isUnbounded(body: Body): boolean;
  /** Returns the fields to add to a request so that the reply reports its usage. */
  askForUsage?(body: Body): Body | undefined;
  /** Undefined unless the reply has got as far as its final count. */
  usageIn(events: Body[]): Usage | undefined;
}

/** OpenAI's Responses API may also list tools inside `input`. */
const toolsOf = (body: Body): Body[] =>
  [body, body.input].flat().flatMap((part) => [part?.tools ?? []].flat().map(Object));
/** Tools that the provider runs. They are billed apart, and would give the sandbox a network. */
const HOSTED_TOOL = /^(web_search|web_fetch|file_search|code_execution|code_interpreter|image_generation|mcp)/;
const hasHostedTool = (body: Body) => toolsOf(body).some(({ type }) => HOSTED_TOOL.test(String(type)));

export const PROTOCOLS: Protocol[] = [
  {
    provider: "anthropic",
    path: /^\/v1\/messages$/,
    limitKeys: ["max_tokens"],
    isUnbounded: (body) => hasHostedTool(body) || body.mcp_servers?.length > 0,
    usageIn(events) {
      if (!events.some(({ type }) => type === "message_delta" || type === "message")) return undefined;
      const counts = events.flatMap((event) => Object.entries(Object(event.message?.usage ?? event.usage)));
      const usage: Body = Object.fromEntries(counts.filter(([, count]) => count !== null));
      const { input_tokens = 0, cache_read_input_tokens: cached = 0, cache_creation_input_tokens: written = 0 } = usage;
      return readUsage({ input: input_tokens + cached + written, cached, written, output: usage.output_tokens }, usage);
    },
  },
  {
    provider: "openai",
    path: /^\/v1\/responses$/,
    limitKeys: ["max_output_tokens"],
    isUnbounded: (body) =>
      hasHostedTool(body) || Boolean(body.background || body.previous_response_id || body.conversation),
    usageIn: (events) => responsesUsage(events.map((event) => event.response?.usage ?? event.usage).findLast(Boolean)),
  },
  {
    provider: "openai",
    path: /^\/v1\/chat\/completions$/,
    limitKeys: ["max_completion_tokens", "max_tokens"],
    isUnbounded: (body) => body.n > 1 || Boolean(body.web_search_options),
    askForUsage: ({ stream, stream_options }) =>
      stream && !stream_options?.include_usage
        ? { stream_options: { ...stream_options, include_usage: true } }
        : undefined,
    usageIn: (events) => completionsUsage(events.findLast(({ usage }) => usage)?.usage),
  },
  {
    provider: "google",
    path: /^\/v1(?:beta|alpha)?\/models\/([\w.-]+):(?:streamG|g)enerateContent$/,
    limitKeys: ["maxOutputTokens"],
    settingsOf(body) {
      body.generationConfig ??= {};
      return body.generationConfig;
    },
    isUnbounded: (body) =>
      body.generationConfig?.candidateCount > 1 ||
      Boolean(body.cachedContent) ||
      toolsOf(body).some((tool) => Object.keys(tool).some((key) => !/^function_?declarations$/i.test(key))),
    usageIn(events) {
      const hasEnded = events.some((event) => event.promptFeedback?.blockReason || event.candidates?.[0]?.finishReason);
      return hasEnded ? geminiUsage(events) : undefined;
    },
  },
];

/** Requests that cost nothing: counting tokens, and asking about models. */
export function isFree(method: string | undefined, path: string): boolean {
  if (method === "GET") return /^\/v1(beta|alpha)?\/models(\/[\w.-]+)?$/.test(path);
  return /^\/v1\/(messages\/count_tokens|responses\/input_tokens)$|^\/v1(beta|alpha)?\/models\/[\w.-]+:countTokens$/.test(
    path,
  );
}

/** An agent may start a tool as soon as it has seen one of these in a reply. */
export const NAMES_A_CALL = /"(tool_use|tool_calls|function_call|custom_tool_call|local_shell_call|functionCall)"/;

/** Ollama speaks OpenAI's protocols too. */
export const spokenBy = ({ provider }: Model): Provider => (provider === "ollama" ? "openai" : vendorOf(provider));

/** Returns a request's address and headers, with the key. Only headers that select protocol features are passed on. */
export function addressTo(
  model: Model,
  asked: URL,
  given: IncomingHttpHeaders,
): { url: URL; headers: Record<string, string> } {
  // OpenAI's addresses end in the version, and the others' do not.
  const path = vendorOf(model.provider) === "openai" ? asked.pathname.replace(/^\/v1/, "") : asked.pathname;
  const url = new URL(model.baseUrl + path + model.query);
  for (const [name, value] of asked.searchParams) if (["alt", "beta"].includes(name)) url.searchParams.set(name, value);

  const passed = Object.entries(given).filter(([name]) =>
    /^(accept|content-type|user-agent|anthropic-(version|beta)|openai-beta)$/.test(name),
  );
  const keyHeader =
    { anthropic: "x-api-key", google: "x-goog-api-key" }[model.provider as string] ??
    (AZURE_HOST.test(url.hostname) && "api-key");
  const key = model.key && (keyHeader ? { [keyHeader]: model.key } : { authorization: `Bearer ${model.key}` });
  return { url, headers: { ...Object.fromEntries(passed.map(([name, value]) => [name, String(value)])), ...key } };
}
