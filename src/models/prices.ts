import type { Rates } from "../job/models.js";
import type { Usage } from "./chat.js";

export type Price = (usage: Usage) => number;

/** What Anthropic and OpenAI charge for a cache write, as a multiple of plain input. */
const USUAL_WRITE_FACTOR = 1.25;

export const FREE: Price = () => 0;

export function statedPrice(rates: Rates): Price {
  const { cached: readRate = rates.input, cache_write: writeRate = rates.input * USUAL_WRITE_FACTOR } = rates;
  return ({ input, cached, written = 0, output }) =>
    ((input - cached - written) * rates.input + cached * readRate + written * writeRate + output * rates.output) / 1e6;
}

/** Prefers the cost that a gateway reports, which is the real bill. This suits only a budget in US dollars. */
export const preferringReported =
  (price: Price): Price =>
  (usage) =>
    usage.cost ?? price(usage);

/** The most expensive usage that a call of this size can have, as its input may or may not be written to the cache. */
export function dearestUsage(price: Price | undefined, input: number, output: number): Usage {
  const plain = { input, cached: 0, output };
  const written = { ...plain, written: input };
  return price && price(written) > price(plain) ? written : plain;
}
