import type { Env } from "../base/environment.js";
import type { Provider } from "../job/models.js";
import { PROVIDER_NAMES } from "../job/models.js";

interface Facts {
  /** The provider's own address, as its SDK writes it. */
  address: string;
  /** The variables that its SDK reads, in order of precedence. */
  addressVariables: string[];
  keyVariables: string[];
  /** Reasoning counts against the output limit, so providers whose models all reason start higher. */
  outputTokens: number;
  /** How long a reply that has begun may send nothing at all. */
  silenceMs: number;
}

const MINUTE = 60_000;

const OPENAI = {
  address: "https://api.openai.com/v1",
  addressVariables: ["OPENAI_BASE_URL"],
  keyVariables: ["OPENAI_API_KEY"],
  silenceMs: 5 * MINUTE,
};

export const PROVIDERS: Record<Provider, Facts> = {
  openai: { ...OPENAI, outputTokens: 32_000 },
  "openai-compatible": { ...OPENAI, outputTokens: 8192 },
  anthropic: {
    address: "https://api.anthropic.com",
    addressVariables: ["ANTHROPIC_BASE_URL"],
    keyVariables: ["ANTHROPIC_API_KEY"],
    outputTokens: 32_000,
    silenceMs: 5 * MINUTE,
  },
  google: {
    address: "https://generativelanguage.googleapis.com",
    addressVariables: ["GOOGLE_GEMINI_BASE_URL"],
    keyVariables: ["GOOGLE_API_KEY", "GEMINI_API_KEY"],
    outputTokens: 32_000,
    silenceMs: 5 * MINUTE,
  },
  ollama: {
    address: "http://127.0.0.1:11434",
    addressVariables: ["OLLAMA_HOST", "OLLAMA_BASE_URL"],
    keyVariables: ["OLLAMA_API_KEY"],
    outputTokens: 8192,
    // Ollama sends a tool call only once it is complete, which can take a long time on a laptop.
    silenceMs: 20 * MINUTE,
  },
};

export const AZURE_HOST = /\.(openai\.azure|cognitiveservices\.azure|services\.ai\.azure)\.com$/;

/** Services that speak OpenAI's protocols and have a key variable of their own. */
export const GATEWAYS = [
  { host: AZURE_HOST, keyVariable: "AZURE_OPENAI_API_KEY" },
  { host: /^openrouter\.ai$/, keyVariable: "OPENROUTER_API_KEY" },
];

export const KEY_VARIABLES = [
  ...new Set(Object.values(PROVIDERS).flatMap(({ keyVariables }) => keyVariables)),
  ...GATEWAYS.map(({ keyVariable }) => keyVariable),
];

export const OLLAMA_PORT = "11434";

/** OpenAI's two protocols share their addresses and keys. */
export const vendorOf = (provider: Provider): Provider => (provider === "openai-compatible" ? "openai" : provider);

/** Reads `anthropic:NAME`. Any other colon belongs to the name, as in Ollama's `qwen3:8b`. */
export function splitPrefix(model: string): { provider?: Provider; name: string } {
  const provider = PROVIDER_NAMES.find((each) => model.toLowerCase().startsWith(`${each}:`));
  return { provider, name: provider ? model.slice(provider.length + 1).trim() : model };
}

/** A size, a quantization or `latest` after a colon. `:free` and `-v1:0` are the tags of hosted models. */
export const OLLAMA_TAG = /:(e?[\d.x]+[bm]|latest|i?q\d|b?f16)/i;

export function providerByName(name: string): Provider | undefined {
  if (OLLAMA_TAG.test(name)) return "ollama";
  if (/^claude-/i.test(name)) return "anthropic";
  if (/^(models\/)?gemini-/i.test(name)) return "google";
  return /^(gpt-|o\d|chatgpt-|ft:)/i.test(name) ? "openai" : undefined;
}

export function providerByAddress(address: string): Provider | undefined {
  if (!URL.canParse(address)) return undefined;
  const { hostname, port } = new URL(address);
  if (port === OLLAMA_PORT || hostname === "ollama.com") return "ollama";
  return (["openai", "anthropic", "google"] as const).find(
    (provider) => new URL(PROVIDERS[provider].address).hostname === hostname,
  );
}

/** The address that the environment gives a provider. OLLAMA_HOST may be a bare host, with or without a port. */
export function addressIn(env: Env, provider: Provider): string | undefined {
  const address = PROVIDERS[provider].addressVariables.map((name) => env[name]?.trim()).find(Boolean);
  if (!address || provider !== "ollama" || address.includes("://")) return address;
  return `http://${address.replace(/^:/, "127.0.0.1:")}${/:\d+(\/|$)/.test(address) ? "" : `:${OLLAMA_PORT}`}`;
}
