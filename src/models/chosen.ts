import { sameJson } from "../base/text.js";
import type { ModelConfig } from "../job/models.js";
import type { Job } from "../job/schema.js";
import type { Settings } from "../job/settings.js";
import { endpointFor } from "./endpoint.js";
import { splitPrefix } from "./providers.js";
import { withRemembered } from "./remembered.js";

type Models = Omit<Job["models"], "escalate">;

/** A job's `models` with what `--model` and `--price` have chosen written into them. */
export function modelsInForce({ escalate, ...roles }: Job["models"], settings: Settings): Job["models"] {
  const chosen = settings.model === undefined ? roles : withDefault(roles, settings.model, settings);
  const priced = (config: ModelConfig) => withPrices({ executor: config }, settings).executor ?? config;
  return { ...withPrices(chosen, settings), ...(escalate && { escalate: escalate.map(priced) }) };
}

/** Replaces the default model, keeping the settings that still apply. A role with its own model keeps its endpoint. */
function withDefault({ default: former = {}, ...roles }: Models, model: string, settings: Settings): Models {
  const env = withRemembered({}, settings);
  const where = (role: ModelConfig, defaults: ModelConfig) => {
    const { provider, address, keyVariable, base } = endpointFor(role.model ?? model, role, defaults, env);
    return { place: { provider, address, keyVariable }, base };
  };
  const staying = (role: ModelConfig, defaults: ModelConfig): ModelConfig => {
    const { place, base } = where(role, former);
    if (sameJson(where(role, defaults).place, place)) return role;
    return { ...withoutWhatDescribesItsModel(base), provider: place.provider, ...role };
  };

  const { base, place } = where({}, former);
  const isSameModel = splitPrefix(former.model ?? model).name === splitPrefix(model).name;
  const chosen = { ...(isSameModel ? base : withoutWhatDescribesItsModel(base)), model };
  const next = sameJson(where({}, chosen).place, place) ? chosen : { ...chosen, provider: place.provider };
  const others = Object.entries(roles).map(([role, config]) => [role, config?.model ? staying(config, next) : config]);
  return { default: next, ...Object.fromEntries(others) };
}

function withoutWhatDescribesItsModel({ model: _m, price: _p, context_window: _w, ...rest }: ModelConfig): ModelConfig {
  return rest;
}

/** Writes each price beside the name of its model, so that the price never applies to another model. */
function withPrices(models: Models, { prices = {}, environment }: Settings): Models {
  const priced = Object.entries({ default: {}, ...models }).map(([role, config]: [string, ModelConfig]) => {
    const model = config.model ?? (role === "default" ? environment?.model : undefined);
    const price = model === undefined ? undefined : prices[splitPrefix(model).name];
    return [role, price ? { ...config, model, price } : models[role as keyof Models]];
  });
  return Object.fromEntries(priced);
}
