import { chmodSync, existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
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

test("a much later run sees a chmod that came within a second of the last snapshot", async () => {
  const snapshots = await snapshotsOver(scratch(), { file: "text" });
  const before = await snapshots.take();
  chmodSync(join(snapshots.git.folder, "file"), 0o400);
  vi.setSystemTime(Date.now() + 60_000);
  onTestFinished(() => void vi.useRealTimers());
  expect(await new Snapshots(snapshots.git, snapshots.coverage).take()).not.toBe(before);
});

test("a scratch folder is filled from a snapshot that notes the mode of a file which it lacks", async () => {
  const dir = scratch();
  const source = await snapshotsOver(dir, { gone: "", kept: "" }, "other");
  for (const name of ["gone", "kept"]) chmodSync(join(source.git.folder, name), 0o600);
  const whole = await source.take();
  const snapshots = await snapshotsOver(dir, {});
  const trees = new Trees(snapshots.git);
  const deletions = await trees.diff(whole, await snapshots.take());
  const tree = await trees.overlay(whole, deletions.slice(0, 1));

  await snapshots.overwriteDisk(tree, []);
  const [gone, kept] = ["gone", "kept"].map((name) => join(snapshots.git.folder, name));
  expect([existsSync(gone), statSync(kept).mode & 0o777]).toEqual([false, 0o600]);
});

test("a backup's folder exists before anything is moved there, so its recovery command works after a crash", () => {
  const backups = new Backups(scratch(), scratch());
  expect(existsSync(backups.history.copyOf(backups.enterReplaced(["file"]), ""))).toBe(true);
});
