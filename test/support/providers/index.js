// Stand-ins for model providers: loopback servers that follow a script, and refuse, cache and bill as the real ones do.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { anthropic } from "./anthropic.js";
import { Account } from "./billing.js";
import { PromptCache } from "./cache.js";
import { chatCompletions } from "./chat-completions.js";
import { google } from "./google.js";
import { ollama } from "./ollama.js";
import { responses } from "./responses.js";
import { follow, turnOf } from "./script.js";
import { Malformed } from "./strict.js";
import { sendJson, sendStream } from "./wire.js";

const OPENAI = { apis: [responses, chatCompletions], path: "/v1", address: "OPENAI_BASE_URL", key: "OPENAI_API_KEY" };
const PROVIDERS = {
  openai: { ...OPENAI, model: "gpt-5.6-terra" },
  anthropic: { apis: [anthropic], address: "ANTHROPIC_BASE_URL", key: "ANTHROPIC_API_KEY", model: "claude-sonnet-5-5" },
  google: { apis: [google], address: "GOOGLE_GEMINI_BASE_URL", key: "GEMINI_API_KEY", model: "gemini-3.8-flash" },
  ollama: { apis: [ollama], address: "OLLAMA_HOST", model: "deepseek-r1:8b" },
  "openai-compatible": { ...OPENAI, model: "scripted" },
};

export const PROTOCOLS = Object.keys(PROVIDERS);

/**
 * Starts a stand-in. `refused` lists malformed requests and gaps in the script, but not wrong keys or long prompts.
 * @param {string} protocol One of `PROTOCOLS`.
 * @param script For each role, its replies in order or a function of the request. See `script.js`.
 * @param {{ model?: string, key?: string, window?: number, gateway?: "byok", price?: object }} options
 */
export async function standIn(protocol, script = {}, options = {}) {
  const provider = PROVIDERS[protocol];
  if (!provider) throw new Error(`No stand-in speaks "${protocol}". There are: ${PROTOCOLS.join(", ")}.`);
  const key = options.key ?? (provider.key && `key-${randomBytes(16).toString("hex")}`);
  const account = new Account(options);
  const { requests, replyTo } = follow(script);
  const refused = [];
  const state = {
    window: options.window ?? 131_072,
    gateway: options.gateway,
    cache: new PromptCache(),
    /** The signatures and item ids that this server gave out, each with what it stands for. */
    issued: new Map(),
    refused,
  };

  async function serve(api, incoming, response) {
    const { url, headers } = incoming;
    const source = await text(incoming);
    if (incoming.method !== "POST" || !api.path.test(pathOf(url))) {
      throw new Malformed(`Invalid URL (${incoming.method} ${pathOf(url)})`, { status: 404 });
    }
    if (key && api.keyOf(incoming) !== key) return sendJson(response, api.wrongKey());
    const body = JSON.parse(source);
    const description = api.describeModel?.(pathOf(url), state);
    if (description) return sendJson(response, description);

    const prompt = api.read({ body, headers, url }, state);
    if (prompt.messages.some((message) => !message.text.isWellFormed())) {
      throw new Malformed("The request body is not valid JSON: no low surrogate in string");
    }
    const overflow = api.overflow(prompt, state);
    if (overflow) return sendJson(response, overflow);

    const turn = turnOf(await replyTo(prompt, { body, headers, url }), prompt);
    if (turn.hangUp) return response.destroy();
    if (turn.status) return sendJson(response, turn);
    if (turn.error) return sendJson(response, { ...api.error(turn.error, turn.message), headers: turn.headers });
    const streamed = prompt.stream && !turn.plain;
    if (turn.failing !== undefined) {
      if (!streamed) return sendJson(response, api.error(503, turn.failing));
      return sendStream(response, api.format, { events: api.failure(turn.failing, prompt), finish: [] }, turn);
    }

    const usage = account.charge(prompt.tokens, api.useCache(prompt, state), turn);
    const answer = api.answer(turn, usage, prompt, state);
    if (turn.abandoned) answer.events.unshift(...api.answer(turn.abandoned, usage, prompt, state).events);
    if (streamed) return sendStream(response, api.format, answer, turn);
    return sendJson(response, { status: 200, body: answer.whole }, turn);
  }

  const server = createServer((incoming, response) => {
    const api = provider.apis.find(({ path }) => path.test(pathOf(incoming.url))) ?? provider.apis[0];
    serve(api, incoming, response).catch((error) => {
      if (incoming.complete) refused.push(error.message);
      if (response.headersSent) response.destroy();
      else sendJson(response, api.error(error.details?.status ?? 400, error.message, error.details));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const url = `http://127.0.0.1:${server.address().port}${provider.path ?? ""}`;
  return {
    env: {
      LONGHAUL_MODEL: `${protocol}:${options.model ?? provider.model}`,
      LONGHAUL_SCRIPTED_MODEL: "1",
      [provider.address]: url,
      ...(provider.key && { [provider.key]: key }),
    },
    url,
    requests,
    refused,
    bill: account.bill,
    async close() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}

const pathOf = (url) => url.split("?")[0];
