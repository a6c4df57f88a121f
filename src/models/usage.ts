import { z } from "zod";
import type { Usage } from "./chat.js";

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
 * A provider's counts, whatever it has put in them. Undefined if it did not count the input.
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

/** With the user's own provider key, OpenRouter's `cost` is only its fee, and the provider bills the rest. */
function reportedCost(bill: unknown): number | undefined {
  const { cost = 0, is_byok, cost_details } = billSchema.safeParse(bill).data ?? {};
  const upstream = cost_details?.upstream_inference_cost ?? 0;
  const billedApart = is_byok ?? upstream > cost;
  // The fee alone would be far too little, so without the provider's part the catalogue's price stands.
  if (billedApart) return upstream > 0 ? cost + upstream : undefined;
  return cost || undefined;
}
