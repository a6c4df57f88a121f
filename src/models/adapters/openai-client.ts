import type { ChatOpenAIFields } from "@langchain/openai";
import { MAX_TIMER_MS } from "../../job/units.js";
import { AZURE_HOST } from "../providers.js";
import type { Model } from "../resolve.js";
import { keyOf } from "./adapter.js";

/** How `@langchain/openai` reaches a model. Nulls keep its SDK from reading this process's own variables. */
export function openAiFields(model: Model, fetch: typeof globalThis.fetch) {
  const { OPENAI_ORGANIZATION, OPENAI_ORG_ID, OPENAI_PROJECT_ID } = model.env;
  const atAzure = AZURE_HOST.test(new URL(model.baseUrl).hostname) || /\bapi-version=/.test(model.query);
  return {
    model: model.name,
    apiKey: keyOf(model),
    maxRetries: 0,
    configuration: {
      baseURL: model.baseUrl,
      organization: OPENAI_ORGANIZATION || OPENAI_ORG_ID || null,
      project: OPENAI_PROJECT_ID || null,
      defaultHeaders: atAzure ? { "api-key": keyOf(model) } : {},
      logLevel: "off",
      fetch,
    },
    // `Exchange` enforces the time limits, so the SDK's own timeout is disabled.
    timeout: MAX_TIMER_MS,
  } satisfies ChatOpenAIFields;
}
