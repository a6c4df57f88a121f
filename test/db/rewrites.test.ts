import { expect, test } from "vitest";
import { database, onServer } from "../support/world.js";
import { leaseOn } from "../support/wrapped.js";

// On a shared server, another test's open transaction would keep the old versions of the row alive.
test.runIf(!onServer)("a thread's row is rewritten in place at each step, whatever its size", async () => {
  const db = database();
  for (const bytes of [1100, 1250, 1400, 1550]) {
    const { thread } = await leaseOn(db);
    const pages = new Set();
    for (let step = 0; step < 60; step++) {
      const [{ page }] = await db.query(
        "update longhaul.threads set settings = $2 where id = $1 returning (ctid::text::point)[0] as page",
        [thread, JSON.stringify({ host: "x".repeat(bytes) })],
      );
      pages.add(page);
    }
    expect(pages.size, `with ${bytes} bytes`).toBeLessThan(6);
  }
});
