import type { Env } from "../base/environment.js";
import type { ModelConfig, Provider } from "../job/models.js";
import {
  addressIn,
  GATEWAYS,
  OLLAMA_TAG,
  PROVIDERS,
  providerByAddress,
  providerByName,
  splitPrefix,
  vendorOf,
} from "./providers.js";

/*
 * Chooses a model's protocol, address and key. An address or a key that a job gives for one provider is never used for
 * another, so a key goes only to its own provider or where the job sends it.
 */

export interface Endpoint {
  provider: Provider;
  /** The model's name, without its provider's prefix. */
  name: string;
  address: string;
  /** Undefined where no key is sent. */
  keyVariable: string | undefined;
  /** The role's settings and the job's default, each left empty if it was written for another provider. */
  own: ModelConfig;
  base: ModelConfig;
}

/** The provider that a job's settings name explicitly. */
export const statedProvider = ({ model = "", provider }: ModelConfig): Provider | undefined =>
  splitPrefix(model).provider ?? provider;

export function endpointFor(model: string, role: ModelConfig, defaults: ModelConfig, env: Env): Endpoint {
  const { provider: prefix, name } = splitPrefix(model);
  const inherited = inheritedProvider(name, role, defaults);
  const stated = prefix ?? role.provider ?? inherited;
  const openAiAddress =
    role.base_url ?? (statedProvider(defaults) ? undefined : defaults.base_url) ?? addressIn(env, "openai");
  const inferred = openAiAddress ? providerByAddress(openAiAddress) : (providerByName(name) ?? "openai");
  const target = stated ?? inferred ?? "openai-compatible";

  const fitting = (config: ModelConfig, home: Provider | undefined): ModelConfig =>
    home === undefined || vendorOf(home) === vendorOf(target) ? config : {};
  const own = fitting(role, statedProvider(role) ?? inherited ?? impliedProvider(role, env));
  const base = fitting(defaults, statedProvider(defaults) ?? impliedProvider(defaults, env));
  const config = { ...base, ...own };

  const address = config.base_url ?? (stated ? undefined : openAiAddress) ?? addressIn(env, target);
  // Without a provider, `extra_body` holds Chat Completions fields, which the provider's own protocol would refuse.
  const keepsCompletions = !stated && config.extra_body && (openAiAddress || target === "openai");
  const provider = keepsCompletions ? "openai-compatible" : target;
  const url = withoutCompletionsPath(address ?? PROVIDERS[target].address, provider);
  const usualKeys = keyVariablesAt(url, target, !stated && openAiAddress !== undefined);
  const keyVariable = config.api_key_env ?? usualKeys.find((each) => env[each]?.trim()) ?? usualKeys.at(0);
  return { provider, name, address: url, keyVariable, own, base };
}

/**
 * A role inherits the default's provider, unless it has its own model and address, or its model clearly belongs to
 * another provider.
 */
function inheritedProvider(name: string, role: ModelConfig, defaults: ModelConfig): Provider | undefined {
  const provider = statedProvider(defaults);
  if (!provider || (role.model && role.base_url)) return undefined;
  const isDefaultModel = name === splitPrefix(defaults.model ?? name).name;
  if (isDefaultModel || defaults.base_url || vendorOf(provider) === "openai") return provider;
  return (providerByName(name) ?? provider) === provider ? provider : undefined;
}

/** Infers the provider of settings that name none. Undefined if the settings would suit any provider. */
function impliedProvider({ model, base_url, api_key_env }: ModelConfig, env: Env): Provider | undefined {
  const address = base_url ?? (model && addressIn(env, "openai"));
  if (address) return providerByAddress(address) ?? "openai";
  if (api_key_env === "OPENAI_API_KEY") return "openai";
  return model === undefined ? undefined : (providerByName(model) ?? "openai");
}

/** Strips the path of a provider's OpenAI-compatible API from its address, for use with its own protocol. */
function withoutCompletionsPath(address: string, provider: Provider): string {
  if (vendorOf(provider) === "openai" || providerByAddress(address) !== provider) return address;
  return address.replace(/\/(v1|v1beta\/openai)\/*(?=\?|$)/, "");
}

/**
 * @param givenForOpenAi The address came without a provider, so OPENAI_API_KEY is meant for it, whichever service it
 * belongs to.
 */
function keyVariablesAt(address: string, provider: Provider, givenForOpenAi: boolean): string[] {
  const host = URL.canParse(address) ? new URL(address).hostname : "";
  const gateways = vendorOf(provider) === "openai" ? GATEWAYS.filter((gateway) => gateway.host.test(host)) : [];
  const own = provider === "ollama" && host !== "ollama.com" ? [] : PROVIDERS[provider].keyVariables;
  return [...gateways.map(({ keyVariable }) => keyVariable), ...own, ...(givenForOpenAi ? ["OPENAI_API_KEY"] : [])];
}

export const isThisMachine = (hostname: string): boolean =>
  /^(localhost|.+\.localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])$/.test(hostname);

const PRIVATE_HOST = /^(10|192\.168|172\.(1[6-9]|2\d|3[01]))(\.\d+)+$|\.(local|internal)$|^[^.]+$/;

/** Whether the model runs on the owner's machines. A private address alone could be a gateway to a paid model. */
export function isLocal({ provider, name, address }: Pick<Endpoint, "provider" | "name" | "address">): boolean {
  const { hostname } = new URL(address);
  if (hostname === "ollama.com" || /[:-]cloud$/.test(name)) return false;
  if (provider === "ollama" || providerByAddress(address) === "ollama") return true;
  const namesWeights = OLLAMA_TAG.test(name) || /gguf/i.test(name);
  return namesWeights && (isThisMachine(hostname) || PRIVATE_HOST.test(hostname));
}
