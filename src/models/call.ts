import type { Provider } from "../job/models.js";
import type { Adapter, ParsedReply, Quirk } from "./adapters/adapter.js";
import { addressedTo } from "./authorship.js";
import { type Answer, blocksOfType, type CallFailure, type Chat } from "./chat.js";
import { Exchange } from "./exchange.js";
import type { Model } from "./resolve.js";

/** A provider's package takes half a second to load, so only those in use are loaded. */
const ADAPTERS: Record<Provider, () => Promise<{ adapter: Adapter }>> = {
  openai: () => import("./adapters/responses.js"),
  "openai-compatible": () => import("./adapters/completions.js"),
  anthropic: () => import("./adapters/anthropic.js"),
  google: () => import("./adapters/google.js"),
  ollama: () => import("./adapters/ollama.js"),
};

/** The quirks that this process has learned from each endpoint's refusals. A refusal is free, but a probe is not. */
const learned = new Map<string, Set<Quirk>>();

export function chatWith(model: Model): Chat {
  if (model.instance) return suppliedChat(model);
  const identity = `${model.provider} ${model.baseUrl} ${model.name}`;
  const quirks = learned.get(identity) ?? new Set();
  learned.set(identity, quirks);

  const chat: Chat = async (given, options) => {
    const protocol = quirks.has("needs_responses") ? "openai" : model.provider;
    const { adapter } = await ADAPTERS[protocol]();
    const author = `${protocol}:${model.name}`;
    const exchange = new Exchange(model, options);
    const { maxOutputTokens } = options;
    const request = { model, prompt: addressedTo(author, given), maxOutputTokens, quirks: new Set(quirks), exchange };
    const outcome = await adapter
      .ask(request)
      .then((reading) => (reading.ending ? conclude(reading, author) : unfinished(exchange, reading)))
      .catch((error) => exchange.failure(error))
      .then(async (read) => {
        const stop = await exchange.safetyStop();
        return stop ? { ...stop, usage: read.usage?.input ? read.usage : stop.usage } : read;
      })
      .finally(() => exchange.close());
    if (outcome.kind === "safety_stop") return outcome;
    if (outcome.kind === "answer") {
      const balance = Number.parseFloat(exchange.headers?.get("x-balance-available") ?? "");
      return Number.isFinite(balance) ? { ...outcome, balance } : outcome;
    }
    options.signal.throwIfAborted();

    const wasFree = outcome.usage?.input === 0;
    const quirk = wasFree ? adapter.quirksIn?.(outcome, request).find((each) => !request.quirks.has(each)) : undefined;
    if (!quirk) return outcome;
    quirks.add(quirk);
    return chat(given, options);
  };
  return chat;
}

function suppliedChat(model: Model): Chat {
  const author = `langchain:${model.name}`;
  return async (prompt, { signal }) => {
    const { askSupplied } = await import("./adapters/supplied.js");
    const outcome = await askSupplied(model, addressedTo(author, prompt), signal);
    return "kind" in outcome ? outcome : conclude(outcome, author);
  };
}

function unfinished(exchange: Exchange, { usage }: ParsedReply): CallFailure {
  const failure = exchange.failure();
  return { ...failure, usage: usage ?? failure.usage };
}

/** Tool calls are kept only if the provider says that the reply is finished, as a truncated call can look complete. */
function conclude({ blocks, ending, reason = "", usage }: ParsedReply, author: string): Answer | CallFailure {
  if (ending === "filtered") return { kind: "filtered", message: reason, usage };
  if (ending === "failed") return { kind: "transient", message: `the reply ended in an error: ${reason}`, usage };

  const text = blocksOfType(blocks, "text").reduce((whole, block) => whole + block.text, "");
  const calls = blocksOfType(blocks, "call").map(({ id, name, args }) => ({ id, name, args }));
  if (ending === "limit") {
    const saidNothing = !text.trim() && calls.length === 0;
    if (saidNothing) return { kind: "exhausted", message: "its reasoning filled the output limit", usage };
    return { kind: "answer", text, calls: [], cutOff: true, usage };
  }
  const isSigned = blocks.some((block) => block.type === "opaque" || block.extra);
  return { kind: "answer", text, calls, cutOff: false, usage, signed: isSigned ? { author, blocks } : undefined };
}
