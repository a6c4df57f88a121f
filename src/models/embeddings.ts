import { OpenAIEmbeddings } from "@langchain/openai";
import { z } from "zod";
import type { Provider } from "../job/models.js";
import { withExtras } from "./adapters/adapter.js";
import { openAiFields } from "./adapters/openai-client.js";
import type { CallFailure, Usage } from "./chat.js";
import { Exchange } from "./exchange.js";
import type { Model } from "./resolve.js";
import { completionsUsage } from "./usage.js";

/** The paths at which providers with their own protocol serve OpenAI-compatible embeddings. */
const COMPATIBLE_PATHS: Partial<Record<Provider, string>> = { google: "/v1beta/openai", ollama: "/v1" };

const replySchema = z.object({
  data: z.array(z.object({ index: z.number().default(0), embedding: z.array(z.number()).min(1).max(16_000) })),
  usage: z.looseObject({}).optional().catch(undefined),
});

/** Embeds texts. The raw reply is read, because LangChain's result has no usage and ignores each vector's index. */
export async function embed(
  model: Model,
  input: string[],
  signal: AbortSignal,
): Promise<{ kind: "vectors"; vectors: number[][]; usage?: Usage } | CallFailure> {
  const exchange = new Exchange(model, { signal });
  const baseUrl = model.baseUrl + (COMPATIBLE_PATHS[model.provider] ?? "");
  const fetch = exchange.fetch({ amend: (body) => withExtras(body, model.extraBody) });
  const fields = openAiFields({ ...model, baseUrl }, fetch);
  const client = new OpenAIEmbeddings({ ...fields, encodingFormat: "float", stripNewLines: false, batchSize: 2048 });
  const thrown = await client.embedDocuments(input).catch((error) => error);
  exchange.close();
  signal.throwIfAborted();

  const reply = replySchema.safeParse(exchange.events[0]).data;
  if (!exchange.headers) return exchange.failure(thrown);
  if (reply?.data.length !== input.length)
    return { kind: "transient", message: "the reply does not hold one embedding for each text" };
  const vectors = reply.data.toSorted((a, b) => a.index - b.index).map(({ embedding }) => embedding);
  return { kind: "vectors", vectors, usage: completionsUsage(reply.usage) };
}
