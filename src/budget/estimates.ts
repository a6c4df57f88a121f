import type { Answer, CallFailure, Usage } from "../models/chat.js";
import { accountOf, type Model, type Role } from "../models/resolve.js";

/** What a run has learned from its model calls so far. The next call's reservation is based on it. */
export class Estimates {
  /** Each role's last prompt, as the provider counted it. */
  readonly #counted = new Map<Role, { bytes: number; tokens: number }>();
  /** For each model, the factor by which a gateway has charged more than the listed price. */
  readonly #markups = new Map<string, number>();
  /** By account: the last X-Balance-Available. */
  readonly #balances = new Map<string, number>();

  /** Text that the provider has not counted yet is reserved at two bytes a token, which is about what hex takes. */
  mostInputTokens(role: Role, bytes: number): number {
    const last = this.#counted.get(role);
    if (!last || bytes < last.bytes) return Math.ceil(bytes / 2);
    return last.tokens + Math.ceil((bytes - last.bytes) / 2);
  }

  withMarkup(model: Model): Model {
    const { price } = model;
    const markup = this.#markups.get(model.name) ?? 1;
    if (!price || markup === 1) return model;
    return { ...model, price: (usage) => price(usage) * (usage.cost === undefined ? markup : 1) };
  }

  balanceAt(model: Model): number | undefined {
    return this.#balances.get(accountOf(model));
  }

  learnPrice({ name, price }: Model, usage: Usage | undefined): void {
    const listed = usage && price?.({ ...usage, cost: undefined });
    if (usage && price && listed)
      this.#markups.set(name, Math.max(this.#markups.get(name) ?? 1, price(usage) / listed));
  }

  /** @param bytes The size of the call's prompt. */
  learnFrom(outcome: Answer | CallFailure, role: Role, model: Model, bytes: number): void {
    const { usage } = outcome;
    this.learnPrice(model, usage);
    if (outcome.kind !== "answer") return;
    if (outcome.balance !== undefined) this.#balances.set(accountOf(model), outcome.balance);
    // The other roles' prompts share no prefix, so the size of one says little about the next.
    if (usage && (role === "planner" || role === "executor")) this.#counted.set(role, { bytes, tokens: usage.input });
  }
}
