import { randomUUID } from "node:crypto";
import { expect, onTestFinished, test, vi } from "vitest";
import { Database } from "../../src/db/database.js";
import { embeddedAddress } from "../../src/db/embedded/launch.js";
import { postSteering, readInbox } from "../../src/db/inbox.js";
import { readLog } from "../../src/db/log.js";
import { EventLog, readStream } from "../../src/db/run-events.js";
import { findThread } from "../../src/db/threads.js";
import { logUnowned, Transcript } from "../../src/db/transcript.js";
import { Run } from "../../src/graph/run.js";
import { database, suite } from "../support/world.js";
import { leaseOn, wrapped } from "../support/wrapped.js";

test("a read that fails just after the lease is claimed lets go of the lease", async () => {
  const db = database();
  const failing = wrapped(db, (sql, send) =>
    /spending/.test(sql) ? Promise.reject(new Error("No reading.")) : send(),
  );
  const thread = randomUUID();

  await expect(Run.open({ db: failing, env: {} }, thread)).rejects.toThrow("No reading.");
  expect((await findThread(db.query, thread)).live).toBe(false);
});

test("a statement that outlasts its time limit is a clear error, and is not sent again", async () => {
  const sequence = `longhaul.sent_${randomUUID().slice(0, 8)}`;
  const db = database();
  await db.query(`create sequence ${sequence}`);
  const { LONGHAUL_DATABASE_URL: connectionString, LONGHAUL_HOME: home } = suite.env;
  const config = connectionString ? { connectionString } : await embeddedAddress(home).locate();
  const impatient = new Database({ label: "it", startsOnDemand: true, locate: async () => config });
  onTestFinished(() => impatient.close());

  // The driver takes a time limit for one statement, so that the others keep theirs.
  const slow = { text: `select nextval('${sequence}'), pg_sleep(0.3)`, query_timeout: 50 };
  await expect(impatient.query(slow)).rejects.toThrow("A statement got no answer in time");
  await vi.waitFor(
    async () =>
      expect(await db.query(`select last_value, is_called from ${sequence}`)).toEqual([
        { last_value: "1", is_called: true },
      ]),
    60_000,
  );
  expect(await impatient.query("select 1 as one")).toEqual([{ one: 1 }]);
});

test("what is sent twice after a lost connection is stored once", async () => {
  const db = database();
  const lease = await leaseOn(wrapped(db, (_, send) => send().then(send)));
  const { thread } = lease;
  const transcript = new Transcript(lease, () => {});
  const stream = new EventLog(lease, "a-run");

  await postSteering(lease.db.query, thread, "A note.");
  await logUnowned(lease.db.query, thread, { type: "notify_failed", problem: "It is away." });
  await transcript.record({ type: "rewound", point: "step:1" });
  await transcript.saveOutput("Long.");
  stream.push("first");
  stream.push("second");
  await stream.flush();

  expect((await readInbox(db.query, thread)).steering).toMatchObject([{ text: "A note." }]);
  expect((await readLog(db.query, thread, {})).map(({ text }) => text)).toEqual([
    "notify failed: It is away.",
    "Rewound to step:1.",
  ]);
  expect((await readStream(db.query, thread, undefined, 0)).map(({ body }) => body)).toEqual(["first", "second"]);
  expect(await db.query("select from longhaul.outputs where thread_id = $1", [thread])).toHaveLength(1);
});
