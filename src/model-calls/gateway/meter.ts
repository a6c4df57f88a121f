import { codeOf, messageOf } from "../../base/errors.js";
import { parseJson } from "../../base/text.js";
import type { Reservation } from "../../budget/ledger.js";
import { affordableOutput } from "../../budget/limits.js";
import type { CallFailure, Usage } from "../../models/chat.js";
import { NO_USAGE } from "../../models/chat.js";
import { NEVER_SENT } from "../../models/exchange.js";
import { classify } from "../../models/failures.js";
import type { Model } from "../../models/resolve.js";
import { MIN_SECRET_CHARS } from "../../models/secrets.js";
import { errorIn, eventsIn } from "../../models/wire.js";
import type { RunContext } from "../../run/context.js";
import { reserve } from "../reserve.js";
import type { Asked } from "./gateway.js";
import { passedHeaders, refuse, send } from "./gateway.js";
import { NAMES_A_CALL } from "./protocols.js";

/* Reserves, sends and settles an agent's requests. Each is priced by the model that it names. */

/** The output tokens to reserve for a request that has no output limit. No model writes more. */
const MOST_OUTPUT_TOKENS = 128_000;
/** The limit given to such a request if the budget cannot cover `MOST_OUTPUT_TOKENS`. Most models accept it. */
const MODEST_OUTPUT_TOKENS = 16_000;
/** Anthropic's minimum budget for thinking. That budget must also be below the output limit. */
const LEAST_THINKING_TOKENS = 1024;

export class Meter {
  /** The failure of the request that ended last, if that request failed. */
  failure: (CallFailure & { model: Model }) | undefined;
  /** How many requests in a row have ended without a count, and so stay charged at their reservation. */
  lostInARow = 0;
  readonly #inFlight = new Set<Promise<void>>();
  #error: { thrown: unknown } | undefined;

  get isBusy(): boolean {
    return this.#inFlight.size > 0;
  }

  /** Returns when every request has been settled. Throws if one could not be. */
  async drain(): Promise<void> {
    await Promise.all(this.#inFlight);
    if (this.#error) throw this.#error.thrown;
  }

  /**
   * Returns once the request is reserved and on its way. Throws a `Stop` if the budget cannot cover it.
   * @param mayAct The reply is held at its first tool call until this promise resolves.
   */
  async forward(run: RunContext, asked: Asked, mayAct: Promise<void>): Promise<void> {
    const model = run.estimates.withMarkup(run.model("executor", asked.model));
    const settings = asked.protocol.settingsOf?.(asked.body) ?? asked.body;
    const limitKey = asked.protocol.limitKeys.find((key) => settings[key] > 0);
    const wanted: number = limitKey ? settings[limitKey] : MOST_OUTPUT_TOKENS;
    const { reservation, outputLimit } = await this.#reserve(run, { ...model, maxOutputTokens: wanted }, asked);

    const more = asked.protocol.askForUsage?.(asked.body);
    if (outputLimit.shrunkBy) {
      const limit = limitKey ? outputLimit.tokens : Math.min(outputLimit.tokens, MODEST_OUTPUT_TOKENS);
      settings[limitKey ?? String(asked.protocol.limitKeys[0])] = limit;
      if (asked.body.thinking?.budget_tokens >= limit)
        asked.body.thinking =
          limit > LEAST_THINKING_TOKENS ? { ...asked.body.thinking, budget_tokens: limit - 1 } : undefined;
    }
    const json = more || outputLimit.shrunkBy ? JSON.stringify({ ...asked.body, ...more }) : asked.json;
    const exchange = this.#exchange(run, model, { ...asked, json }, reservation, mayAct)
      .catch((thrown) => {
        this.#error ??= { thrown };
      })
      .finally(() => this.#inFlight.delete(exchange));
    this.#inFlight.add(exchange);
  }

  /** Waits for the agent's other requests before halting, as they will probably cost less than they reserved. */
  async #reserve(run: RunContext, model: Model, { json }: Asked) {
    const input = Math.ceil(Buffer.byteLength(json) / 2);
    const fits = () =>
      run.ledger.shared.steps + this.#inFlight.size < run.budget.steps &&
      affordableOutput(run.budget, run.ledger.shared, { ...model, inputTokens: input }) === model.maxOutputTokens;
    while (this.isBusy && !fits()) await Promise.race(this.#inFlight);
    return reserve(run, "executor", model, input);
  }

  async #exchange(run: RunContext, model: Model, asked: Asked, reservation: Reservation, mayAct: Promise<void>) {
    const outcome = await run.telemetry.modelCall("executor", model, run.budget.currency, () =>
      relay(run, model, asked, mayAct),
    );
    this.failure = outcome.kind === "answer" ? undefined : { ...outcome, model };
    run.estimates.learnPrice(run.model("executor", asked.model), outcome.usage);
    this.lostInARow = outcome.usage ? 0 : this.lostInARow + 1;
    await (outcome.usage ? reservation.settle(outcome.usage, outcome.kind === "answer") : reservation.lose());
    await mayAct;
    asked.response.end();
  }
}

/** Streams the reply to the agent. It is read to the end even if the agent hangs up, as it is billed anyway. */
async function relay(
  run: RunContext,
  model: Model,
  asked: Asked,
  mayAct: Promise<void>,
): Promise<CallFailure | { kind: "answer"; usage?: Usage }> {
  const { response, protocol } = asked;
  const withoutKey = (text: string) =>
    model.key && model.key.length >= MIN_SECRET_CHARS
      ? text.replaceAll(model.key, `[secret ${model.keyVariable}]`)
      : text;
  let received = "";
  try {
    const reply = await send(model, asked, run.signal);
    response.writeHead(reply.statusCode, passedHeaders(reply.headers)).flushHeaders();
    if (reply.statusCode >= 300) {
      const text = withoutKey(await reply.body.text());
      response.write(text);
      const [error = text] = [parseJson(text)].flat();
      return classify(reply.statusCode, Object(error).error ?? error, new Headers(passedHeaders(reply.headers)));
    }
    let unsent = "";
    const pass = async (length: number) => {
      const part = withoutKey(unsent.slice(0, length));
      unsent = unsent.slice(length);
      if (NAMES_A_CALL.test(part)) await mayAct;
      response.write(part);
    };
    for await (const chunk of reply.body.setEncoding("utf8")) {
      received += chunk;
      unsent += chunk;
      // Only whole lines are passed, so that no key is split between two parts.
      if (chunk.includes("\n")) await pass(unsent.lastIndexOf("\n") + 1);
    }
    await pass(unsent.length);
  } catch (error) {
    refuse(response, 502, withoutKey(messageOf(error)));
    const usage = protocol.usageIn(eventsIn(received));
    if (NEVER_SENT.test(codeOf(error) ?? ""))
      return { kind: "transient", message: messageOf(error), network: "unreachable", usage: NO_USAGE };
    return { kind: "transient", message: messageOf(error), usage };
  }
  const events = eventsIn(received);
  const [usage, error] = [protocol.usageIn(events), events.map(errorIn).find(Boolean)];
  return error ? { ...classify(undefined, error), usage } : { kind: "answer", usage };
}
