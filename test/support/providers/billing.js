/** USD per million tokens. */
const PRICE = { input: 2, cached: 0.1, cache_write: 2.5, output: 10 };
const GATEWAY_FEE = 0.05;

export const tokensOf = (text) => Math.ceil(Buffer.byteLength(text) / 4);

/** What a stand-in has charged. `input` includes `cached` and `written`, and `output` includes reasoning. */
export class Account {
  bill = { input: 0, cached: 0, written: 0, output: 0, cost: 0 };

  constructor({ price, gateway }) {
    this.price = { ...PRICE, ...price };
    this.feeRate = gateway === "byok" ? GATEWAY_FEE : 0;
  }

  /** Adds one reply to the bill, and returns its usage. A stalled reply is charged for its prompt alone. */
  charge(input, { cached, written }, turn) {
    const { price, bill } = this;
    const output = turn.stall ? 0 : turn.output;
    const fresh = input - cached - written;
    const upstream =
      (fresh * price.input + cached * price.cached + written * price.cache_write + output * price.output) / 1e6;
    const fee = upstream * this.feeRate;
    const usage = { input, cached, written, output, cost: upstream + fee };
    for (const name of Object.keys(bill)) bill[name] += usage[name];
    return { ...usage, fresh, reasoning: Math.min(turn.reasoning, output), upstream, fee };
  }
}
