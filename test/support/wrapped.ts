import { randomUUID } from "node:crypto";
import { onTestFinished } from "vitest";
import { Lease } from "../../src/db/lease.js";

/** The same database, with each statement passed through `around`. */
export function wrapped(db, around) {
  return {
    query: (sql, values) => around(sql, () => db.query(sql, values)),
    transaction: (work) => db.transaction(work),
  };
}

/** The lease of a new thread, held until the test ends. */
export async function leaseOn(db) {
  const lease = await Lease.claim(db, randomUUID(), () => {});
  onTestFinished(() => lease.release());
  return lease;
}
