import { randomUUID } from "node:crypto";
import { emptyCheckpoint } from "@langchain/langgraph-checkpoint";
import { expect, test } from "vitest";
import { Lease } from "../../src/db/lease.js";
import { LEASE_KEY, Saver } from "../../src/db/saver.js";
import { database } from "../support/world.js";

const metadata = { source: "loop", step: 0, parents: {} };

test("the head is the last checkpoint written, whatever the writers' clocks said", async () => {
  const saver = new Saver(database());
  const config = { configurable: { thread_id: randomUUID() } };
  const ids = Array.from({ length: 130 }, (_, index) => `clock-${999 - index}`);
  for (const id of ids) await saver.put(config, { ...emptyCheckpoint(), id }, metadata, {});

  expect((await saver.getTuple(config)).checkpoint.id).toBe(ids.at(-1));
  const listed = [];
  for await (const { checkpoint } of saver.list(config, { before: { configurable: { checkpoint_id: ids[120] } } }))
    listed.push(checkpoint.id);
  expect(listed).toEqual(ids.slice(0, 120).reverse());
});

test("only the current lease may write, and nobody else while it is live", async () => {
  const db = database();
  const saver = new Saver(db);
  const thread_id = randomUUID();
  const writes = (lease) => {
    const config = { configurable: { thread_id, checkpoint_id: "c", [LEASE_KEY]: lease?.number } };
    return [
      () => saver.put(config, emptyCheckpoint(), metadata, {}),
      () => saver.putWrites(config, [["a", 1]], "task"),
    ];
  };
  const old = await Lease.claim(db, thread_id, () => {});
  await expect(Lease.claim(db, thread_id, () => {})).rejects.toThrow("is running this thread");
  await db.query("update longhaul.threads set lease_expires_at = now() where id = $1", [thread_id]);
  const current = await Lease.claim(db, thread_id, () => {});
  await old.release();

  for (const write of [...writes(old), ...writes(undefined)])
    await expect(write()).rejects.toThrow("Another process owns");
  for (const write of writes(current)) await write();
  await current.release();
  for (const write of writes(current)) await expect(write()).rejects.toThrow("Another process owns");
  for (const write of writes(undefined)) await write();
});
