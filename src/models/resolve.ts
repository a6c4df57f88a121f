import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import type { Env } from "../base/environment.js";
import { digest } from "../base/text.js";
import type { AgentConfig } from "../job/agent.js";
import type { ModelConfig, Provider } from "../job/models.js";
import { JobError, type Path } from "../job/parse.js";
import type { Job } from "../job/schema.js";
import { budgetOf, type Settings } from "../job/settings.js";
import { durationMs } from "../job/units.js";
import { lookUp } from "./catalogue.js";
import { type Endpoint, endpointFor, isLocal } from "./endpoint.js";
import { FREE, type Price, preferringReported, statedPrice } from "./prices.js";
import { GATEWAYS, OLLAMA_PORT, PROVIDERS, providerByAddress, splitPrefix } from "./providers.js";
import { withRemembered } from "./remembered.js";

export type Role = "planner" | "executor" | "summarizer" | "delegate" | "judge" | "embeddings";

/** The roles whose models a job names or takes from its default. A delegate uses the executor's. */
export const rolesOf = ({ models }: Job): Role[] => [
  ...(["planner", "executor", "summarizer"] as const),
  ...(["judge", "embeddings"] as const).filter((role) => models[role]),
];

/** The window assumed for an unknown model. The provider's first overflow error corrects it. */
const ASSUMED_WINDOW = 128_000;
/** Ollama reserves memory for the whole window, so a model gets no more than this unless its owner says so. */
const OLLAMA_WINDOW = 32_768;
/** Ollama's default window. Chat Completions cannot change it, and Ollama silently drops the messages beyond it. */
const OLLAMA_COMPLETIONS_WINDOW = 4096;
const REASONING_OUTPUT_TOKENS = 32_000;
const MOST_OUTPUT_TOKENS = 128_000;

/** LangChain chat models that a program supplies. They take the place of the job's endpoints. */
export type SuppliedModels = Partial<Record<Exclude<Role, "delegate" | "embeddings"> | "default", BaseChatModel>>;

export interface Providers {
  env: Env;
  models?: SuppliedModels;
}

export interface Model {
  provider: Provider;
  name: string;
  instance: BaseChatModel | undefined;
  /** The address without the query string, which may hold a secret and is never shown. */
  baseUrl: string;
  query: string;
  keyVariable: string | undefined;
  key: string | undefined;
  /** A local server needs no key. A hosted provider does, and so does a job that names a variable. */
  needsKey: boolean;
  /** Where proxies, and OpenAI's organization and project, are read from. */
  env: Env;
  window: number;
  windowKnown: boolean;
  maxOutputTokens: number;
  /** How far `maxOutputTokens` may be raised for a model whose reasoning fills it. */
  mostOutputTokens: number;
  reasoning: string | undefined;
  /** Whether the model is sent pictures. If undefined, pictures are sent until the model refuses one. */
  vision: boolean | undefined;
  /** In the budget's currency. */
  price: Price | undefined;
  requestsPerMinute: number | undefined;
  minBalance: number | undefined;
  /** From `stall_timeout`: how long the model may go without adding to its reply. */
  stallMs: number | undefined;
  /** How long a reply that has begun may send nothing at all. */
  silenceMs: number;
  extraBody: Record<string, unknown>;
  /** Set if another agent calls this model, and Longhaul only meters it. */
  agent?: AgentConfig & { choosesModel: boolean };
}

/** Resolves a role's model from its own settings, then `--model`, then the job's default, then the environment. */
export function resolveModel(role: Role, job: Job, settings: Settings, providers: Providers): Model {
  const { models } = providers;
  if (role === "delegate") return resolveModel("executor", job, settings, providers);
  if (role === "judge" && !job.models.judge && !models?.judge) return resolveModel("planner", job, settings, providers);
  const env = withRemembered(providers.env, settings);
  const keyPath = ["models", job.models[role] ? role : "default"];
  const instance = role === "embeddings" ? undefined : (models?.[role] ?? models?.default);
  const endpoint = locate(instance, job.models[role] ?? {}, job.models.default ?? {}, settings, env, keyPath);
  const { provider, name, keyVariable, own, base } = endpoint;
  const config = { ...base, ...own };
  const url = new URL(endpoint.address);
  if (role === "embeddings" && provider === "anthropic") {
    throw new JobError([
      { path: [...keyPath, "provider"], message: "Anthropic has no embeddings. Name another provider" },
    ]);
  }

  // The default's price and window describe the default's model. They apply to another model only when nothing better
  // is known.
  const defaultName = base.model ? splitPrefix(base.model).name : undefined;
  const isDefaultModel = defaultName === undefined ? !own.model : name === defaultName;
  const described = isDefaultModel ? config : own;
  const local = !instance && isLocal(endpoint);
  const listed = local || (described.price && described.context_window) ? undefined : lookUp(name, endpoint.address);

  const budget = budgetOf(job, settings);
  const inDollars = budget.currency === "USD";
  const rates = settings.prices?.[name] ?? described.price;
  const known = (local ? FREE : undefined) ?? (inDollars ? listed?.price : undefined);
  const price = (rates && statedPrice(rates)) ?? known ?? (base.price && statedPrice(base.price));
  if (budget.cost !== undefined && !price) {
    const message = `the price of "${name}" in ${budget.currency} is not known, so a cost budget cannot be kept. Give it per million tokens, in ${keyPath.join(".")}.price`;
    throw new JobError([{ path: ["budget", "cost"], message, flag: "--price input=3,output=15" }]);
  }

  const stated = described.context_window ?? listed?.window ?? base.context_window;
  const learned = settings.windows?.[name];
  const window = Math.min(stated ?? learned ?? assumedWindow(endpoint), learned ?? Number.POSITIVE_INFINITY);
  const stallMs = config.stall_timeout === undefined ? undefined : durationMs(config.stall_timeout);
  return {
    provider,
    name,
    instance,
    baseUrl: instance ? "this program" : url.origin + url.pathname.replace(/\/+$/, ""),
    query: url.search,
    keyVariable,
    key: (keyVariable && env[keyVariable]?.trim()) || undefined,
    needsKey: !instance && (isHosted(url) || ![undefined, "OPENAI_API_KEY"].includes(config.api_key_env)),
    env,
    window,
    windowKnown: (stated ?? learned) !== undefined,
    ...outputLimits(provider, config, window, settings.outputLimits?.[name]),
    reasoning: config.reasoning,
    vision: config.vision ?? (settings.withoutVision?.includes(name) ? false : undefined),
    price: price && inDollars ? preferringReported(price) : price,
    requestsPerMinute: config.requests_per_minute,
    minBalance: config.min_balance,
    stallMs,
    silenceMs: stallMs ?? PROVIDERS[provider].silenceMs,
    extraBody: (role === "embeddings" ? own : config).extra_body ?? {},
  };
}

function locate(
  instance: BaseChatModel | undefined,
  own: ModelConfig,
  base: ModelConfig,
  settings: Settings,
  env: Env,
  keyPath: Path,
): Endpoint {
  if (instance) {
    const name = String((instance as { model?: unknown }).model ?? instance.getName());
    return { provider: "openai", name, address: PROVIDERS.openai.address, keyVariable: undefined, own, base };
  }
  const named = own.model ?? settings.model ?? base.model ?? env.LONGHAUL_MODEL ?? "";
  const endpoint = endpointFor(named.trim(), own, base, env);
  if (!endpoint.name) {
    const message = "no model is named. Set LONGHAUL_MODEL, or name one here";
    throw new JobError([{ path: [...keyPath, "model"], message, flag: "--model NAME" }]);
  }
  if (!/^https?:\/\/[^/@?]+([/?]|$)/i.test(endpoint.address) || !URL.canParse(endpoint.address)) {
    const inJob = endpoint.own.base_url ?? endpoint.base.base_url;
    const variable = inJob ? "" : `${PROVIDERS[endpoint.provider].addressVariables[0]} `;
    const message = `${variable}must be an http(s) URL, with no password in it`;
    throw new JobError([{ path: inJob ? [...keyPath, "base_url"] : [], message }]);
  }
  return endpoint;
}

function isHosted({ href, hostname, port }: URL): boolean {
  const isProvidersOwn = providerByAddress(href) !== undefined && port !== OLLAMA_PORT;
  return isProvidersOwn || GATEWAYS.some(({ host }) => host.test(hostname));
}

function assumedWindow({ provider, address }: Endpoint): number {
  if (provider === "ollama") return OLLAMA_WINDOW;
  return providerByAddress(address) === "ollama" ? OLLAMA_COMPLETIONS_WINDOW : ASSUMED_WINDOW;
}

/** Compaction starts at 60% of the window, and providers count the output limit against the window too. */
function outputLimits(provider: Provider, config: ModelConfig, window: number, learned: LearnedLimit = {}) {
  const usual = config.reasoning ? REASONING_OUTPUT_TOKENS : PROVIDERS[provider].outputTokens;
  const first = Math.min(config.max_output_tokens ?? usual, Math.floor(window * 0.3));
  const allowed = Math.min(config.max_output_tokens ?? MOST_OUTPUT_TOKENS, Math.floor(window * 0.4));
  const mostOutputTokens = Math.min(allowed, learned.cap ?? allowed);
  return { maxOutputTokens: Math.min(learned.raisedTo ?? first, mostOutputTokens), mostOutputTokens };
}

type LearnedLimit = NonNullable<Settings["outputLimits"]>[string];

export function missingKey({ needsKey, key, keyVariable, name, baseUrl }: Model): string | undefined {
  return needsKey && !key ? `${keyVariable} is not set, and ${name} at ${baseUrl} needs it` : undefined;
}

/** An id for a provider account. It is the same for every user of a key at an endpoint, and is safe to store. */
export const accountOf = ({ baseUrl, key }: Model): string => digest([baseUrl, key]);
