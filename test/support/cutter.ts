import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { onTestFinished, vi } from "vitest";
import { until } from "./world.js";

/** Whatever a new run writes before its first superstep. */
const ARRIVAL =
  /into longhaul\.(threads|folders|decisions)|set (lease|owner|settings|hold|used_at|due_at|adoptable|pinned)|folders mine/;

/**
 * Stands in for `kill -9` within one process, which makes a sweep of hundreds of crashes quick enough for CI.
 * From the moment of a cut, the database and the tools fail for good, so the run can save and do nothing more.
 *
 * @param atWrite Told of each write that has committed. Returning true cuts the run off there.
 */
export function cutter(atWrite) {
  const send = pg.Client.prototype.query;
  const death = Object.assign(new pg.DatabaseError("cut off", 0, "error"), { code: "XX000" });
  let sending = 0;
  const state = {
    dead: false,
    cuts: 0,
    restore: () => spy.mockRestore(),
    cut() {
      state.dead = true;
      state.cuts++;
      throw death;
    },
    /** Drives until the work ends or is cut off. In that case, the next run finds its owner gone. */
    async survive(db, name, work) {
      const result = await work().catch((error) => (state.dead ? undefined : Promise.reject(error)));
      if (!state.dead) return result;
      // LangGraph may have had a second write on its way, which must not outlive its process.
      await until(() => sending === 0);
      await sleep(5);
      state.dead = false;
      await db.query("update longhaul.threads set lease_expires_at = now() where name = $1", [name]);
    },
  };
  const spy = vi.spyOn(pg.Client.prototype, "query").mockImplementation(async function (sql, ...rest) {
    if (state.dead && sql !== "rollback") throw death;
    sending++;
    const result = await send.call(this, sql, ...rest).finally(() => sending--);
    const counts =
      /(insert into|update|delete from) longhaul\.|longhaul\.(save_|reserve|settle)/.test(sql) && !ARRIVAL.test(sql);
    if (counts && !state.dead && atWrite(sql)) state.cut();
    return result;
  });
  onTestFinished(() => spy.mockRestore());
  return state;
}
