import { mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { claimFolder, lastFolder } from "../../src/db/folders.js";
import { making, obliging, shell } from "../support/calls.js";
import { database, inPlace, REPOSITORY, until, world } from "../support/world.js";
import { leaseOn } from "../support/wrapped.js";

const ON_ANOTHER_HOST = {
  node: ["--import", join(REPOSITORY, "test/support/host-name.js")],
  env: { HOST_NAME: "far" },
};

/** A thread whose process has another host name, and is in the middle of a command in the world's folder. */
async function workingElsewhere() {
  const w = await world({ executor: [shell("touch begun; sleep 600"), obliging] }, { "inner/file": "" }).then(inPlace);
  const child = w.cli(w.runArgs({ milestones: [making("m")] }), ON_ANOTHER_HOST);
  await until(() => w.has("begun"));
  const db = database(w.env);
  return { ...w, child, db, thread: (await w.longhaul.status(w.name)).thread };
}

test("a folder on a shared volume is held against a machine of another name, and so are those around and in it", async () => {
  const w = await workingElsewhere();
  const lease = await leaseOn(w.db);

  await expect(w.run({ milestones: [making("m")] }, { name: `${w.name}-2` })).rejects.toThrow(`${w.thread} is working`);
  for (const path of [w.folder, w.root, join(w.folder, "inner")])
    await expect(claimFolder(lease, path)).rejects.toMatchObject({ name: "BusyError", thread: w.thread });
});

test("another machine's own folder at the same path is in nobody's way", async () => {
  const w = await workingElsewhere();
  renameSync(w.folder, join(w.root, "theirs"));
  mkdirSync(w.folder);

  expect(await claimFolder(await leaseOn(w.db), w.folder)).toMatchObject({ abandoned: [] });
});

test("a shared folder is taken from a run whose lease has run out, and that run undoes nothing later", async () => {
  const w = await workingElsewhere();
  w.child.kill("SIGKILL");
  await w.child;
  await w.db.query("update longhaul.threads set lease_expires_at = now() where id = $1", [w.thread]);
  expect(await lastFolder(w.db.query, w.thread)).toMatchObject({ host: "far", inFlight: true });

  expect(await claimFolder(await leaseOn(w.db), w.folder)).toMatchObject({ abandoned: [w.folder] });
  expect(await lastFolder(w.db.query, w.thread)).toMatchObject({ snapshot: null, inFlight: false });
});
