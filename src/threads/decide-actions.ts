import { UsageError } from "../base/errors.js";
import { canonicalJson, listSome } from "../base/text.js";
import { requestWorker } from "../db/due.js";
import { fileDecision } from "../db/inbox.js";
import { redactor } from "../models/secrets.js";
import type { Services } from "../run/context.js";
import type { Approval } from "../run/turn.js";
import { type Batch, readBatches, type UnsentAction } from "../status/actions.js";
import type { Decision } from "../status/decisions.js";
import { openThread, readState, type Thread } from "../status/read.js";
import { RESUME_GRACE_MS } from "./decide.js";
import { problemWithArguments } from "./edited-decisions.js";

/** An action as the owner saw it, and what they want done with it. */
export interface Choice extends Omit<Approval, "of"> {
  shown: Pick<UnsentAction, "id" | "tool" | "args" | "decided">;
}

const lookOf = ({ id, tool, args, decided }: Choice["shown"]) => canonicalJson({ id, tool, args, decided });

const stale = (ids: string[]) =>
  new UsageError(`Nothing was sent from here, as ${listSome(ids)} had been decided or changed elsewhere meanwhile.`);

/**
 * Records one decision for each batch, so that exactly what the owner saw and chose is sent. If any action has changed
 * since it was shown, nothing is decided. A batch that the owner did not see keeps waiting.
 */
export async function decideActions(
  services: Services,
  reference: string,
  choices: Choice[],
  by: string,
): Promise<void> {
  const thread = await openThread(services, reference);
  const chosen = new Map(choices.map((choice) => [choice.shown.id, choice]));
  const batches = (await readBatches(services, thread)).filter(({ actions }) =>
    actions.some(({ id }) => chosen.has(id)),
  );
  const current = new Map(batches.flatMap(({ actions }) => actions).map((action) => [action.id, action]));
  const changed = [...new Set([...chosen.keys(), ...current.keys()])].filter((id) => {
    const [choice, action] = [chosen.get(id), current.get(id)];
    return !choice || !action || action.isFinal || lookOf(choice.shown) !== lookOf(action);
  });
  if (changed.length > 0) throw stale(changed);

  const decisions = await Promise.all(batches.map((batch) => decisionOn(services, thread, batch, chosen, by)));
  await services.db.transaction(async (query) => {
    await requestWorker(query, thread.row.parent ?? thread.row.id, RESUME_GRACE_MS);
    for (const [index, { thread: inbox, checkpoint, actions }] of batches.entries()) {
      const decision = decisions[index] as Decision;
      const json = JSON.stringify(decision);
      // A concurrent decision on this batch has the same id, so only one of the two is filed.
      if ((await fileDecision(query, inbox, checkpoint, decision.id, json)) !== json)
        throw stale(actions.map(({ id }) => id));
    }
  });
}

async function decisionOn(
  services: Services,
  { row, state }: Thread,
  { thread, actions }: Batch,
  chosen: Map<string, Choice>,
  by: string,
): Promise<Decision> {
  const redact = redactor(state.job, services.env);
  const each: NonNullable<Decision["each"]> = {};
  for (const { id, tool } of actions) {
    const { approved, args, text } = chosen.get(id) as Choice;
    const owners = approved && args && (thread === row.id ? state : await readState(services.db.query, thread));
    const misfit = owners && problemWithArguments(services, owners, tool, args);
    if (misfit) throw new UsageError(`${id}: ${misfit}`);
    each[id] = approved ? { approved, args } : { approved, text: text && redact(text) };
  }
  const { id } = actions.find(({ decided }) => !decided) as UnsentAction;
  return { id, decision: "approve", except: [], each, by, at: new Date().toISOString() };
}
