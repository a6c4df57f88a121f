import fc from "fast-check";
import { expect, test } from "vitest";
import { planMerge } from "../../src/workspace/snapshots/merge.js";
import { holds } from "../support/property.js";

const isAbove = (a, b) => b.startsWith(`${a}/`);
const isTree = (files) => Object.keys(files).every((a) => !Object.keys(files).some((b) => isAbove(a, b)));
const trees = fc
  .dictionary(fc.constantFrom("a", "b", "a/x", "a/y", "b/x/z", "c"), fc.constantFrom("1", "2", "3"))
  .filter(isTree);

function diff(from, to) {
  return [...new Set([...Object.keys(from), ...Object.keys(to)])].flatMap((path) => {
    if (from[path] === to[path]) return [];
    if (!to[path]) return { path, status: "deleted", mode: "000000", blob: "0" };
    return { path, status: from[path] ? "changed" : "added", mode: "100644", blob: to[path] };
  });
}

function applied(tree, changes) {
  const entries = Object.entries({ ...tree, ...Object.fromEntries(changes.map(({ path, blob }) => [path, blob])) });
  return Object.fromEntries(entries.filter(([, blob]) => blob !== "0"));
}

test("a merge without conflicts is a tree that holds every change of both sides", () => {
  holds(trees, trees, trees, (base, ours, theirs) => {
    const { taken, edited, conflicts } = planMerge(diff(base, ours), diff(base, theirs));
    if (edited.length + conflicts.length > 0) return;
    const merged = applied(ours, taken);
    expect(isTree(merged)).toBe(true);
    for (const side of [ours, theirs]) for (const { path } of diff(base, side)) expect(merged[path]).toBe(side[path]);
  });
});

test("work on unchanged files, and the same work twice, never conflict", () => {
  holds(trees, trees, (base, theirs) => {
    const changes = diff(base, theirs);
    expect(planMerge([], changes)).toEqual({ taken: changes, edited: [], conflicts: [] });
    expect(planMerge(changes, changes)).toEqual({ taken: [], edited: [], conflicts: [] });
  });
});
