import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import type { Env } from "../base/environment.js";
import { digest } from "../base/text.js";
import { JobError } from "../job/parse.js";
import type { Job, ModelConfig } from "../job/schema.js";
import type { Settings } from "../job/settings.js";
import { lookUp, type Price, statedPrice } from "./prices.js";

export type Role = "planner" | "executor" | "summarizer" | "delegate" | "judge" | "embeddings";

/** The roles whose models a job names or takes from its default. A delegate uses the executor's. */
export const rolesOf = ({ models }: Job): Role[] => [
  ...(["planner", "executor", "summarizer"] as const),
  ...(["judge", "embeddings"] as const).filter((role) => models[role]),
];

const OPENAI_URL = "https://api.openai.com/v1";
/** For a model that nobody has described. The provider's first complaint corrects it. */
const ASSUMED_WINDOW = 128_000;

/** Ollama's default, beyond which it drops old messages without a word. */
const OLLAMA = { port: "11434", window: 4096 };

/** LangChain chat models that a program supplies. They take the place of the job's endpoints. */
export type SuppliedModels = Partial<Record<Exclude<Role, "delegate" | "embeddings"> | "default", BaseChatModel>>;

export interface Providers {
  env: Env;
  models?: SuppliedModels;
}

export interface Model {
  instance: BaseChatModel | undefined;
  requestsPerMinute: number | undefined;
  minBalance: number | undefined;
  name: string;
  baseUrl: string;
  keyVariable: string;
  key: string | undefined;
  /** Which of an OpenAI key's organizations and projects is billed. */
  account: { organization?: string; project?: string };
  window: number;
  windowKnown: boolean;
  maxOutputTokens: number;
  /** In the budget's currency. */
  price: Price | undefined;
  extraBody: Record<string, unknown>;
}

/** The model for a role: the role's own settings, over `--model`, over the job's default, over the environment. */
export function resolveModel(role: Role, job: Job, settings: Settings, providers: Providers): Model {
  const { env, models } = providers;
  if (role === "delegate") return resolveModel("executor", job, settings, providers);
  if (role === "judge" && !job.models.judge && !models?.judge) return resolveModel("planner", job, settings, providers);
  const own: ModelConfig = job.models[role] ?? {};
  const base: ModelConfig = job.models.default ?? {};
  const config = { ...base, ...own };
  const place = ["models", job.models[role] ? role : "default"];

  const instance = role === "embeddings" ? undefined : (models?.[role] ?? models?.default);
  const supplied = instance && String((instance as { model?: unknown }).model ?? instance.getName());
  const name =
    supplied ?? own.model ?? settings.model ?? base.model ?? (env.LONGHAUL_MODEL || settings.environment?.model);
  if (!name) {
    const message = "no model is named. Set LONGHAUL_MODEL (and OPENAI_BASE_URL, OPENAI_API_KEY), or name one here";
    throw new JobError([{ path: [...place, "model"], message }]);
  }
  const baseUrl = config.base_url ?? (env.OPENAI_BASE_URL || settings.environment?.baseUrl) ?? OPENAI_URL;
  if (!/^https?:\/\/[^/@]+(\/|$)/i.test(baseUrl) || !URL.canParse(baseUrl)) {
    const message = `${config.base_url ? "" : "OPENAI_BASE_URL "}must be an http(s) URL, with no password in it`;
    throw new JobError([{ path: config.base_url ? [...place, "base_url"] : [], message }]);
  }

  // What the default says of its own model describes another one only when nothing better is known.
  const described = name === (base.model ?? (own.model ? undefined : name)) ? config : own;
  const listed = described.price && described.context_window ? undefined : lookUp(name, baseUrl);
  const budget = { ...job.budget, ...settings.budget };
  const price =
    (described.price && statedPrice(described.price)) ??
    (budget.currency === "USD" ? listed?.price : undefined) ??
    (base.price && statedPrice(base.price));
  if (budget.cost !== undefined && !price) {
    const message = `the price of "${name}" in ${budget.currency} is not known, so a cost budget cannot be kept. Set ${place.join(".")}.price`;
    throw new JobError([{ path: ["budget", "cost"], message }]);
  }

  const stated = described.context_window ?? listed?.window ?? base.context_window;
  const learned = settings.windows?.[name];
  const assumed = new URL(baseUrl).port === OLLAMA.port ? OLLAMA.window : ASSUMED_WINDOW;
  const window = Math.min(stated ?? learned ?? assumed, learned ?? Number.POSITIVE_INFINITY);
  const keyVariable = config.api_key_env ?? "OPENAI_API_KEY";
  return {
    name,
    instance,
    requestsPerMinute: config.requests_per_minute,
    minBalance: config.min_balance,
    baseUrl: instance ? "this program" : baseUrl,
    keyVariable,
    key: env[keyVariable]?.trim() || undefined,
    account: { organization: env.OPENAI_ORGANIZATION || env.OPENAI_ORG_ID, project: env.OPENAI_PROJECT_ID },
    window,
    windowKnown: (stated ?? learned) !== undefined,
    // Compaction starts at 60% of the window, and providers count the output limit against it too.
    maxOutputTokens: Math.min(config.max_output_tokens ?? 8192, Math.floor(window * 0.3)),
    price,
    extraBody: (role === "embeddings" ? own : config).extra_body ?? {},
  };
}

/** A local server needs no key. A job that names a variable, or that goes to OpenAI, does. */
export function missingKey(model: Model): string | undefined {
  if (model.instance || model.key || (model.keyVariable === "OPENAI_API_KEY" && model.baseUrl !== OPENAI_URL))
    return undefined;
  return `${model.keyVariable} is not set, and ${model.name} at ${model.baseUrl} needs it`;
}

/** The same for all who share a key at an endpoint, and safe to store. */
export const accountOf = ({ baseUrl, key }: Model): string => digest([baseUrl, key]);
