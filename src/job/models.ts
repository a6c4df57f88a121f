import { z } from "zod";
import { agentSchema, asAgentName } from "./agent.js";
import { amount, anyObject, count, duration, positive, text, variable } from "./fields.js";

export const PROVIDER_NAMES = ["openai", "anthropic", "google", "ollama", "openai-compatible"] as const;

export const ratesSchema = z.strictObject({
  input: amount,
  cached: amount.optional(),
  cache_write: amount.optional(),
  output: amount,
});

export const modelSchema = z.strictObject({
  model: text.optional().describe("Its name, which may start with its provider, as in anthropic:NAME."),
  provider: z.enum(PROVIDER_NAMES).optional().describe("Default: by the address, or else by the model's name."),
  base_url: z
    .string()
    .optional()
    .describe("As in the provider's own SDK. Without a provider: an OpenAI-compatible one."),
  api_key_env: variable.optional().describe("The variable that holds the key. Default: the provider's usual one."),
  reasoning: z.enum(["none", "minimal", "low", "medium", "high", "xhigh", "max"]).optional().describe("The effort."),
  vision: z.boolean().optional().describe("Whether it gets pictures. Default: yes, until it refuses one."),
  stall_timeout: duration.optional().describe("How long a reply may stand still before it is asked for again."),
  context_window: count.pipe(z.number().min(2000)).optional(),
  max_output_tokens: positive.optional(),
  requests_per_minute: amount.pipe(z.number().positive()).optional().describe("Across all that use this key."),
  min_balance: amount.optional().describe("Stop when X-Balance-Available falls below this."),
  price: ratesSchema.optional().describe("Per million tokens, in the budget's currency."),
  extra_body: anyObject.optional().describe("Added to every request."),
});

const withAgent = modelSchema.extend({ agent: agentSchema.optional() });

/** A racer, or a model to escalate to. The name of a model or of an agent will do. */
export const executorSchema = z.union([
  text.transform(
    (name): ExecutorConfig => (asAgentName(name) ? { agent: { name: asAgentName(name) } } : { model: name }),
  ),
  withAgent,
]);

export type ExecutorConfig = z.output<typeof withAgent>;
export type ModelConfig = z.output<typeof modelSchema>;
export type Provider = (typeof PROVIDER_NAMES)[number];
/** Per million tokens. */
export type Rates = z.output<typeof ratesSchema>;
