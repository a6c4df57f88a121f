import { mkdirSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Git } from "../../src/checkout/snapshots/git.js";
import { mergeTrees } from "../../src/checkout/snapshots/merge.js";
import { indexInfo, Trees } from "../../src/checkout/snapshots/trees.js";
import { scratch } from "../support/world.js";

const lines = (name, changes = {}) =>
  Array.from({ length: 12 }, (_, index) => `${changes[index] ?? `${name} line ${index}`}\n`).join("");

/** Merges three sets of files with real git, and gives back the files of the result. */
async function merger() {
  const root = scratch();
  mkdirSync(join(root, "folder"));
  const git = await Git.open(join(root, "git"), join(root, "folder"));
  const blobs = new Map();
  async function treeOf(files) {
    const entries = [];
    for (const [path, text] of Object.entries(files)) {
      if (!blobs.has(text)) blobs.set(text, (await git.run(["hash-object", "-w", "--stdin"], { input: text })).trim());
      entries.push({ path, mode: "100644", blob: blobs.get(text) });
    }
    await git.emptyScratch();
    await git.run(["update-index", "-z", "--index-info"], { scratch: true, input: indexInfo(entries) });
    return (await git.run(["write-tree"], { scratch: true })).trim();
  }
  return async (base, ours, theirs) => {
    const sides = { base: await treeOf(base), ours: await treeOf(ours), theirs: await treeOf(theirs) };
    const { tree, conflicts } = await mergeTrees(new Trees(git), sides);
    const files = {};
    for (const path of await git.records(["ls-tree", "-r", "-z", "--name-only", tree]))
      files[path] = await git.run(["cat-file", "blob", `${tree}:${path}`]);
    return { files, conflicts };
  };
}

test("an edit follows a file that the other side has moved", async () => {
  const merge = await merger();
  const [base, edited, moved] = [{ a: lines("a") }, { a: lines("a", { 0: "edit" }) }, { b: lines("a") }];
  for (const sides of [
    [edited, moved],
    [moved, edited],
  ])
    expect(await merge(base, ...sides)).toEqual({ files: { b: edited.a }, conflicts: [] });
});

test("a conflict costs us only the lines that conflict", async () => {
  const merge = await merger();
  const [ours, theirs] = [{ a: lines("a", { 0: "ours", 11: "ours too" }) }, { a: lines("a", { 0: "theirs" }) }];
  expect(await merge({ a: lines("a") }, ours, theirs)).toEqual({
    files: { a: lines("a", { 0: "theirs", 11: "ours too" }) },
    conflicts: ["a"],
  });
});

test("all that they have written survives any merge, with no markers, and what we have is kept or named", async () => {
  const merge = await merger();
  const base = { a: lines("a"), "d/x": lines("x") };
  const isTree = (files) => Object.keys(files).every((a) => !Object.keys(files).some((b) => b.startsWith(`${a}/`)));
  const change = fc.record({
    from: fc.constantFrom("a", "x", "new"),
    path: fc.constantFrom("a", "b", "d", "d/x", "a/y"),
    line: fc.constantFrom(0, 11, undefined),
  });
  const side = (who) =>
    fc
      .uniqueArray(change, { maxLength: 3, selector: ({ path }) => path })
      .map((all) => all.map(({ from, path, line }) => [path, lines(from, { [line]: `${who} in ${path}` })]))
      .map(Object.fromEntries)
      .filter(isTree);
  const written = (files, who) =>
    Object.values(files)
      .join("")
      .match(new RegExp(`${who} in .*`, "g")) ?? [];

  for (const [ours, theirs] of fc.sample(fc.tuple(side("ours"), side("theirs")), { seed: 23, numRuns: 40 })) {
    const { files, conflicts } = await merge(base, ours, theirs);
    const shown = JSON.stringify({ ours, theirs, files });
    expect(written(files, "theirs"), shown).toEqual(expect.arrayContaining(written(theirs, "theirs")));
    expect(JSON.stringify(files), shown).not.toMatch(/<<<<<<<|~[0-9a-f]{40}/);
    if (conflicts.length === 0)
      expect(written(files, "ours"), shown).toEqual(expect.arrayContaining(written(ours, "ours")));
  }
});
