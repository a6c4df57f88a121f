import { z } from "zod";
import type { Failure, Usage } from "./chat.js";
import { post } from "./http.js";
import { readUsage } from "./reply.js";
import type { Model } from "./resolve.js";
import { fromText } from "./stream.js";

const replySchema = z.object({
  data: z.array(z.object({ index: z.number().default(0), embedding: z.array(z.number()).min(1).max(16_000) })),
  usage: z.unknown().optional(),
});

export async function embed(
  model: Model,
  input: string[],
  signal: AbortSignal,
): Promise<{ kind: "vectors"; vectors: number[][]; usage?: Usage } | Failure> {
  const response = await post(model, "embeddings", { model: model.name, input, ...model.extraBody }, signal);
  if (!("text" in response)) return response;
  const reply = replySchema.safeParse(fromText(response.text)).data;
  if (reply?.data.length !== input.length)
    return { kind: "transient", message: "the reply does not hold one embedding for each text" };
  const vectors = reply.data.toSorted((a, b) => a.index - b.index).map(({ embedding }) => embedding);
  return { kind: "vectors", vectors, usage: readUsage(reply.usage) };
}
