import { calcPrice } from "@pydantic/genai-prices";
import type { Usage } from "./chat.js";
import type { Price } from "./prices.js";

/** What the bundled catalogue knows of a model. Its prices are in US dollars. Nothing is fetched. */
export function lookUp(model: string, address: string): { price: Price; window?: number } | undefined {
  for (const options of [{ providerApiUrl: address }, {}, { providerId: "openrouter" }]) {
    const quote = ({ input, cached, written = 0, output }: Usage) =>
      calcPrice(
        { input_tokens: input, cache_read_tokens: cached, cache_write_tokens: written, output_tokens: output },
        model,
        options,
      );
    const found = quote({ input: 1e6, cached: 0, output: 1e6 });
    // An entry without prices must not pass for a free model.
    if (found?.total_price) {
      return { price: (usage) => quote(usage)?.total_price ?? 0, window: found.model.context_window };
    }
  }
  return undefined;
}
