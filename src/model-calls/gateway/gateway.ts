import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { request as undiciRequest } from "undici";
import { messageOf } from "../../base/errors.js";
import { parseJson } from "../../base/text.js";
import { isKeys } from "../../base/types.js";
import { dispatcherFor } from "../../models/connections.js";
import { DEFAULT_STALL_MS } from "../../models/exchange.js";
import type { Model } from "../../models/resolve.js";
import type { Body } from "../../models/wire.js";
import type { Protocol } from "./protocols.js";
import { addressTo, isFree, PROTOCOLS, spokenBy } from "./protocols.js";

/*
 * An agent's only way to its provider. The agent holds a throwaway key, and the real one is added here. A request that
 * costs money is handed to the executor, which decides when it is reserved and sent: see meter.ts.
 */

/** Anthropic accepts no larger request, and the other providers' limits are lower or only a little higher. */
const MAX_REQUEST_BYTES = 64 * 1024 ** 2;

export interface Asked {
  protocol: Protocol;
  /** The model that the request names. */
  model: string;
  /** The redacted body. `json` is its text, which is byte for byte the original if that held no secret. */
  body: Body;
  json: string;
  url: URL;
  request: IncomingMessage;
  response: ServerResponse;
}

export interface GatewayOptions {
  socket: string;
  model: Model;
  /** Called once for each request, so that redaction covers the secrets that the agent has written meanwhile. */
  redactor(): (text: string) => string;
  onRequest(asked: Asked): void;
}

export async function openGateway(options: GatewayOptions): Promise<{ key: string; close(): void }> {
  const key = `sk-longhaul-${randomUUID()}`;
  const server = createServer({ requestTimeout: 0 }, (request, response) => {
    serve(options, key, request, response).catch((error) => refuse(response, 502, messageOf(error)));
  });
  await once(server.listen(options.socket), "listening");
  return { key, close: () => server.close().closeAllConnections() };
}

/** Answers with an error in a shape that all three providers' clients understand. */
export function refuse(response: ServerResponse, status: number, message: string): void {
  if (response.headersSent) return void response.destroy();
  const error = { type: "invalid_request_error", code: status, message: `Longhaul: ${message}` };
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify({ type: "error", error }));
}

async function serve(options: GatewayOptions, key: string, request: IncomingMessage, response: ServerResponse) {
  const { model } = options;
  const { method, headers } = request;
  const url = new URL(request.url ?? "", "http://gateway");
  if (method === "HEAD") return void response.end();
  const keys = [
    headers.authorization?.replace(/^Bearer /i, ""),
    headers["x-api-key"],
    headers["x-goog-api-key"],
    url.searchParams.get("key"),
  ];
  if (!keys.includes(key)) return refuse(response, 401, "this is not the key that the agent was given.");
  if (Number(headers["content-length"]) > MAX_REQUEST_BYTES) return refuse(response, 413, "a request may have 64 MB.");

  const protocol = PROTOCOLS.find(
    ({ provider, path }) => method === "POST" && provider === spokenBy(model) && path.test(url.pathname),
  );
  if (!protocol && !isFree(method, url.pathname))
    return refuse(
      response,
      404,
      `${method} ${url.pathname} cannot be metered for ${model.provider}, so it is not passed on.`,
    );
  const redact = options.redactor();
  const read = method === "GET" ? { body: {}, json: "" } : withoutSecrets(await text(request), redact);
  if (!read) return refuse(response, 400, "the request is not a JSON object.");
  if (!protocol) {
    const reply = await send(model, { url, request, json: read.json }, AbortSignal.timeout(60_000));
    return void response.writeHead(reply.statusCode, passedHeaders(reply.headers)).end(redact(await reply.body.text()));
  }

  const named = protocol.path.exec(url.pathname)?.[1] ?? read.body.model;
  if (typeof named !== "string" || !named.trim()) return refuse(response, 400, "the request names no model.");
  if (protocol.isUnbounded(read.body))
    return refuse(
      response,
      400,
      "the cost of this request cannot be reserved, as it uses the provider's own tools, stored input or several replies.",
    );
  options.onRequest({ protocol, model: named, ...read, url, request, response });
}

/** Redacts the parsed strings and not the raw text, because JSON can escape the same secret in many ways. */
function withoutSecrets(json: string, redact: (text: string) => string): { body: Body; json: string } | undefined {
  const strings: string[] = [];
  const collect = (value: unknown): void => {
    if (typeof value === "string") strings.push(value);
    else if (value instanceof Object) Object.values(value).forEach(collect);
  };
  const body = parseJson(json);
  if (!isKeys(body)) return undefined;
  collect(body);
  const all = strings.join("\n");
  if (redact(all) === all) return { body, json };
  const redacted = JSON.stringify(body, (_key, value) => (typeof value === "string" ? redact(value) : value));
  return { body: JSON.parse(redacted), json: redacted };
}

/** Sends a request to the provider. Redirects are not followed, so the key goes only to the configured address. */
export function send(
  model: Model,
  { url: asked, request, json }: Pick<Asked, "url" | "request" | "json">,
  signal: AbortSignal,
) {
  const { url, headers } = addressTo(model, asked, request.headers);
  const stallMs = model.stallMs ?? DEFAULT_STALL_MS;
  return undiciRequest(url, {
    ...{ method: request.method, headers, body: json || undefined, signal },
    ...{ dispatcher: dispatcherFor(url, model.env), headersTimeout: stallMs, bodyTimeout: model.silenceMs },
  });
}

export const passedHeaders = (headers: Record<string, unknown>): Record<string, string> =>
  Object.fromEntries(
    Object.entries(headers).flatMap(([name, value]) =>
      /^(content-type|retry-after(-ms)?|x-should-retry|(x-)?request-id)$/.test(name) ? [[name, String(value)]] : [],
    ),
  );
