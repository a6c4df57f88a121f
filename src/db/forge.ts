import type { Query } from "./database.js";
import { HOLDS_KEY } from "./effects.js";

/*
 * Actions on a forge are rows in the ledger of actions. They belong to no thread, because they are made while no thread
 * is running, and no rewind or fork may repeat them.
 */

const OWNER = "forge";

export interface ForgeAction {
  id: string;
  /** The action's result as JSON, once it is done. */
  result: string | null;
  /** The process that last tried to perform the action. */
  maker: string;
}

export async function findForgeAction(query: Query, key: string): Promise<ForgeAction | undefined> {
  const sql = `select id, result, call as maker from longhaul.effects where key = $1 and ${HOLDS_KEY}`;
  return (await query<ForgeAction>(sql, [`${OWNER}:${key}`]))[0];
}

/**
 * Records the intent, or takes over an intent that has been idle for `quietMs`. The result's `maker` is its owner.
 * @param maker A new UUID, which also becomes the id of a new action.
 */
export async function claimForgeAction(query: Query, key: string, maker: string, quietMs: number) {
  await query(
    `insert into longhaul.effects as e (id, key, keyed, thread_id, milestone, call, tool, reversible, args, state)
     values ($1, $2, true, $3, '', $4, $3, false, '{}', 'intent')
     on conflict (key) where ${HOLDS_KEY} do update set call = $4, at = now()
     where e.state = 'intent' and e.at < now() - $5 * interval '1 millisecond'`,
    [maker, `${OWNER}:${key}`, OWNER, maker, quietMs],
  );
  return (await findForgeAction(query, key)) as ForgeAction;
}

export async function touchForgeAction(query: Query, id: string): Promise<void> {
  await query("update longhaul.effects set at = now() where id = $1", [id]);
}

/** @param result Null if the action certainly did not happen, which frees its key. */
export async function settleForgeAction(query: Query, id: string, result: string | null): Promise<void> {
  const sql = "update longhaul.effects set state = $2, result = $3 where id = $1 and state = 'intent'";
  await query(sql, [id, result === null ? "failed" : "done", result]);
}
