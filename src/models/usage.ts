import { z } from "zod";
import type { Usage } from "./chat.js";
import type { Body } from "./wire.js";

const tokens = z.number().nonnegative().catch(0);
const dollars = z.number().nonnegative().optional().catch(undefined);

const countsSchema = z.object({
  input: z.number().positive(),
  cached: tokens,
  written: tokens,
  output: tokens,
  total: tokens,
});

const billSchema = z.object({
  cost: dollars,
  is_byok: z.boolean().optional().catch(undefined),
  cost_details: z.object({ upstream_inference_cost: dollars }).optional().catch(undefined),
});

/**
 * Normalizes a provider's token counts, which may be malformed. Undefined if the provider did not count the input.
 * @param bill The provider's own usage object, in which a gateway may say what it charged.
 */
export function readUsage(counts: Partial<Record<keyof z.input<typeof countsSchema>, unknown>>, bill?: unknown) {
  const read = countsSchema.safeParse(counts).data;
  if (!read) return undefined;
  const cached = Math.min(read.cached, read.input);
  return {
    input: read.input,
    cached,
    written: Math.min(read.written, read.input - cached),
    // Some providers leave reasoning out of their output count, and it shows only in the total.
    output: Math.max(read.output, read.total - read.input),
    cost: reportedCost(bill),
  } satisfies Usage;
}

export function completionsUsage(usage: Body | undefined) {
  const details = usage?.prompt_tokens_details;
  const counts = {
    input: usage?.prompt_tokens,
    cached: details?.cached_tokens ?? usage?.prompt_cache_hit_tokens ?? usage?.cache_read_input_tokens,
    written: details?.cache_write_tokens ?? usage?.cache_creation_input_tokens,
    output: usage?.completion_tokens,
    total: usage?.total_tokens,
  };
  return readUsage(counts, usage);
}

export function responsesUsage(usage: Body | undefined) {
  const { cached_tokens: cached, cache_write_tokens: written } = usage?.input_tokens_details ?? {};
  const counts = { input: usage?.input_tokens, cached, written, output: usage?.output_tokens };
  return readUsage({ ...counts, total: usage?.total_tokens }, usage);
}

export function geminiUsage(chunks: Body[]) {
  const counted = chunks.findLast((chunk) => chunk.usageMetadata?.promptTokenCount)?.usageMetadata ?? {};
  return readUsage({
    input: counted.promptTokenCount,
    cached: counted.cachedContentTokenCount,
    output: (counted.candidatesTokenCount ?? 0) + (counted.thoughtsTokenCount ?? 0),
    total: counted.totalTokenCount,
  });
}

/** With the user's own provider key, OpenRouter's `cost` is only its fee, and the provider bills the rest. */
function reportedCost(bill: unknown): number | undefined {
  const { cost = 0, is_byok, cost_details } = billSchema.safeParse(bill).data ?? {};
  const upstream = cost_details?.upstream_inference_cost ?? 0;
  const billedApart = is_byok ?? upstream > cost;
  // The fee alone would be far too low, so without the provider's part the catalogue's price is used.
  if (billedApart) return upstream > 0 ? cost + upstream : undefined;
  return cost || undefined;
}
