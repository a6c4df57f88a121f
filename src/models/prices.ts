import { calcPrice } from "@pydantic/genai-prices";
import type { ModelConfig } from "../job/schema.js";
import type { Usage } from "./chat.js";

export type Price = (usage: Usage) => number;

export function statedPrice(price: NonNullable<ModelConfig["price"]>): Price {
  return ({ input, cached, output }) =>
    ((input - cached) * price.input + cached * (price.cached ?? price.input) + output * price.output) / 1e6;
}

/** What the bundled catalogue knows of a model. Its prices are in US dollars. Nothing is fetched. */
export function lookUp(model: string, baseUrl: string): { price: Price; window?: number } | undefined {
  for (const options of [{ providerApiUrl: baseUrl }, {}, { providerId: "openrouter" }]) {
    const quote = ({ input, cached, output }: Usage) =>
      calcPrice({ input_tokens: input, cache_read_tokens: cached, output_tokens: output }, model, options);
    const found = quote({ input: 1e6, cached: 0, output: 1e6 });
    // An entry without prices must not pass for a free model.
    if (found?.total_price) {
      return { price: (usage) => usage.cost ?? quote(usage)?.total_price ?? 0, window: found.model.context_window };
    }
  }
  return undefined;
}
