import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Backups } from "../../src/checkout/backups/backups.js";
import { Coverage } from "../../src/checkout/snapshots/coverage.js";
import { Git } from "../../src/checkout/snapshots/git.js";
import { Snapshots } from "../../src/checkout/snapshots/snapshots.js";
import { Trees } from "../../src/checkout/snapshots/trees.js";
import { checkOut } from "../../src/checkout/snapshots/write-out.js";
import { scratch, writeFiles } from "../support/world.js";

async function snapshotsOver(dir, files, index) {
  const git = await Git.open(dir, scratch(), index);
  writeFiles(git.folder, files);
  return new Snapshots(git, new Coverage(git, { rules: [], counted: [], ignored: [], nested: [] }, [], []));
}

test.for(["this", "the next"])("%s run sees a chmod within a second of a restore", async (run) => {
  const dir = scratch();
  const target = await (await snapshotsOver(dir, { file: "text" }, "other")).take();
  const snapshots = await snapshotsOver(dir, {});
  const changes = await new Trees(snapshots.git).diffWithNotes(await snapshots.take(), target);
  await checkOut(snapshots, target, changes, { removable: () => true, clearWay: async () => [] });
  const looking = run === "this" ? snapshots : new Snapshots(snapshots.git, snapshots.coverage);
  expect(await looking.take()).toBe(target);
  chmodSync(join(snapshots.git.folder, "file"), 0o400);
  expect(await looking.take()).not.toBe(target);
});

test("a backup's folder exists before anything is moved there, so its recovery command works after a crash", () => {
  const backups = new Backups(scratch(), scratch());
  expect(existsSync(backups.history.copyOf(backups.enterReplaced(["file"]), ""))).toBe(true);
});
