import { parseJson } from "../base/text.js";

// biome-ignore lint/suspicious/noExplicitAny: A request or an event in any provider's format.
export type Body = Record<string, any>;

/** The events of a stream, or one whole reply. */
export function eventsIn(text: string): Body[] {
  const whole = parseJson(text);
  const values = whole ? [whole].flat() : text.split("\n").map((line) => parseJson(line.replace(/^data:/, "")));
  return values.filter((value): value is Body => value instanceof Object);
}

/** Extracts an error that comes inside an HTTP 200, from wherever each protocol puts it. */
export const errorIn = (event: Body): unknown =>
  event.error ?? event.response?.error ?? event.choices?.[0]?.error ?? (event.type === "error" ? event : undefined);
