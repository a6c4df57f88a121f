import type { Query } from "./database.js";
import { HOLDS_KEY } from "./effects.js";

/*
 * What has been done on a forge, as rows of the ledger of actions. They belong to no thread, as they are made while none
 * runs, and no rewind or fork may make them again.
 */

const OWNER = "forge";

export interface ForgeAction {
  id: string;
  /** JSON, once it is done. */
  result: string | null;
  /** The process that last set out to make it. */
  maker: string;
}

export async function findForgeAction(query: Query, key: string): Promise<ForgeAction | undefined> {
  const sql = `select id, result, call as maker from longhaul.effects where key = $1 and ${HOLDS_KEY}`;
  return (await query<ForgeAction>(sql, [`${OWNER}:${key}`]))[0];
}

/**
 * Records the intent, or takes over one that has been quiet for this long. The result says whose it is now.
 * @param maker A new UUID. It is also the id of an action that is new.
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

/** @param result Null if it certainly did not happen, which frees its key. */
export async function settleForgeAction(query: Query, id: string, result: string | null): Promise<void> {
  const sql = "update longhaul.effects set state = $2, result = $3 where id = $1 and state = 'intent'";
  await query(sql, [id, result === null ? "failed" : "done", result]);
}
