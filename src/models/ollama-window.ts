import { z } from "zod";
import { Exchange } from "./exchange.js";
import type { Model } from "./resolve.js";

const ASKING_LIMIT_MS = 10_000;

const shownSchema = z.object({
  parameters: z.string().catch(""),
  model_info: z.record(z.string(), z.unknown()).catch({}),
});

/**
 * Returns the context window to run a model with. That is the window that its Modelfile sets, or else the assumed
 * window, capped at the window that the model was trained for. Undefined if Ollama does not say.
 */
export async function askOllamaForWindow(model: Model, signal: AbortSignal): Promise<number | undefined> {
  const exchange = new Exchange({ ...model, stallMs: ASKING_LIMIT_MS }, { signal });
  const headers = { "content-type": "application/json", ...(model.key && { authorization: `Bearer ${model.key}` }) };
  const shown = await exchange
    .fetch()(`${model.baseUrl}/api/show`, { headers, body: JSON.stringify({ model: model.name }) })
    .then(async (response) => shownSchema.parse(await response.json()))
    .catch(() => undefined)
    .finally(() => exchange.close());
  if (!shown) return undefined;

  const chosen = Number(/^num_ctx\s+(\d+)/m.exec(shown.parameters)?.[1]);
  const trained = Number(Object.entries(shown.model_info).find(([key]) => /^[^.]+\.context_length$/.test(key))?.[1]);
  return Math.min(chosen || model.window, trained || Number.POSITIVE_INFINITY);
}
