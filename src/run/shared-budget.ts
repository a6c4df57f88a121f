import type { Member } from "../budget/shares.js";
import { freeOf, totalsForRun } from "../budget/shares.js";
import type { Database, Query } from "../db/database.js";
import { readSpent } from "../db/spend.js";
import type { ThreadRow } from "../db/threads.js";
import { listWithFollowUps, lockCreation, replaceSettings } from "../db/threads.js";
import type { Settings, SharedBudget } from "../job/settings.js";
import { settingsOf } from "../job/settings.js";

/** Returns what is left of a shared budget. @param asking A thread whose own reserved share counts as free. */
export async function freeBudget(query: Query, { total, members }: Omit<SharedBudget, "ways">, asking?: string) {
  const all: Member[] = [];
  for (const row of await listWithFollowUps(query, members)) {
    const holds = row.live && row.id !== asking ? settingsOf(row).budget : undefined;
    all.push({ spent: await readSpent(query, row.id), holds });
  }
  return freeOf(total, all);
}

/** Gives a thread whose lease has just been claimed its part of the budget that it shares, if it shares one. */
export async function takeShare(db: Database, row: ThreadRow): Promise<ThreadRow> {
  const before = settingsOf(row);
  const { shares } = before;
  if (!shares) return row;
  return db.transaction(async (query) => {
    await lockCreation(query);
    const totals = totalsForRun(await readSpent(query, row.id), await freeBudget(query, shares, row.id), shares.ways);
    const settings = JSON.stringify({ ...before, budget: { ...before.budget, ...totals } } satisfies Settings);
    await replaceSettings(query, row.id, settings);
    return { ...row, settings };
  });
}
