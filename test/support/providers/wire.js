// How answers are framed and sent.
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

const data = (event) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}`;

export const SSE = { type: "text/event-stream", frame: (event) => `${data(event)}\n\n` };
export const CRLF_SSE = { type: "text/event-stream", frame: (event) => `${data(event)}\r\n\r\n` };
export const NAMED_SSE = { type: "text/event-stream", frame: (event) => `event: ${event.type}\n${data(event)}\n\n` };
export const NDJSON = { type: "application/x-ndjson", frame: (event) => `${JSON.stringify(event)}\n` };

export const newId = (prefix) => prefix + randomBytes(12).toString("hex");
export const newSignature = () => randomBytes(48).toString("base64");
export const bearerOf = ({ headers }) => /^Bearer (.*)$/.exec(headers.authorization ?? "")?.[1];

/** Splits text into up to three deltas. */
export function piecesOf(text) {
  const characters = [...text];
  const size = Math.ceil(characters.length / 3);
  return [0, 1, 2].map((index) => characters.slice(index * size, (index + 1) * size).join("")).filter(Boolean);
}

export async function sendJson(response, { status, body, headers }, { stall, cut, everyMs } = {}) {
  if (stall) return;
  if (everyMs) await sleep(everyMs);
  const text = typeof body === "string" ? body : (JSON.stringify(body) ?? "");
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(cut ? text.slice(0, -1) : text);
}

/** `events` carry the content, and `finish` says that it is complete. */
export async function sendStream(response, format, { events, finish }, { stall, cut, everyMs }) {
  response.writeHead(200, { "content-type": format.type }).flushHeaders();
  const sent = stall ? events.slice(0, 2) : cut ? events : [...events, ...finish];
  for (const [index, event] of sent.entries()) {
    if (everyMs && index > 0) await sleep(everyMs);
    if (response.destroyed) return;
    response.write(format.frame(event));
  }
  if (!stall) response.end();
}
