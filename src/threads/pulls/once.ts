import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { ForgeError } from "../../base/errors.js";
import type { Query } from "../../db/database.js";
import { claimForgeAction, findForgeAction, settleForgeAction, touchForgeAction } from "../../db/forge.js";

/** GitHub ends a request after ten seconds, so a request whose sender has been silent for longer cannot still act. */
const QUIET_MS = 12_000;
const BEAT_MS = 1000;
const TRIES = 3;

interface Action<Result> {
  /** @param mark Identifies the action. Nobody can guess the mark before it has been sent. */
  make(mark: string): Promise<Result>;
  /** Asks the forge whether the action has already happened. */
  find(mark: string): Promise<Result | undefined>;
}

/** Performs an action on the forge exactly once, despite crashes, lost replies and other processes. */
export async function once<Result>(query: Query, key: string, { make, find }: Action<Result>): Promise<Result> {
  for (let tries = 0; ; ) {
    const maker = randomUUID();
    const action = await claimForgeAction(query, key, maker, QUIET_MS);
    if (action.result) return JSON.parse(action.result);
    const isMine = action.maker === maker;
    const beat = isMine ? setInterval(() => touchForgeAction(query, action.id).catch(() => {}), BEAT_MS) : undefined;
    let isSent = false;
    try {
      let result = action.id === maker ? undefined : await find(action.id);
      isSent = isMine && result === undefined;
      if (isSent) result = await make(action.id);
      if (result !== undefined) await settleForgeAction(query, action.id, JSON.stringify(result));
      else await sleep(BEAT_MS);
    } catch (error) {
      if (!isSent || !(error instanceof ForgeError)) throw error;
      if (!error.mayHaveHappened) await settleForgeAction(query, action.id, null);
      if (!error.mayHaveHappened || ++tries === TRIES) throw error;
    } finally {
      clearInterval(beat);
    }
  }
}

/** Runs `work` unless its result is on record. The work must be safe to repeat after a crash. */
export async function remembered<Result>(query: Query, key: string, work: () => Promise<Result>): Promise<Result> {
  const earlier = await findForgeAction(query, key);
  if (earlier?.result) return JSON.parse(earlier.result);
  const result = await work();
  await settleForgeAction(query, (await claimForgeAction(query, key, randomUUID(), 0)).id, JSON.stringify(result));
  return result;
}
