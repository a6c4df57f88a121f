import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

/* The rules of the layout in docs/architecture.md. */

const SOURCE = join(import.meta.dirname, "../src");
const FILES = readdirSync(SOURCE, { recursive: true }).filter((path) => /\.(m?ts|tsx)$/.test(path));
const textOf = (path) => readFileSync(join(SOURCE, path), "utf8");
const withoutExtension = (path) => path.replace(/\.\w+$/, "");

/** Every import of one source file by another, whether it is static, dynamic or only of types. */
const IMPORTS = FILES.flatMap((from) =>
  [...textOf(from).matchAll(/\b(?:from |import |import\()"(\.(?!.*node_modules)[^"]+\.m?js)"/g)].map(
    ([, specifier]) => {
      const name = withoutExtension(join(dirname(from), specifier));
      return { from, to: FILES.find((path) => withoutExtension(path) === name) ?? name };
    },
  ),
);

/** Each circle that a walk along these imports comes upon, as "a > b > a". */
function circlesIn(imports) {
  const circles = new Set();
  const visited = new Set();
  const visit = (name, trail) => {
    if (trail.includes(name)) circles.add([...trail.slice(trail.indexOf(name)), name].join(" > "));
    if (visited.has(name)) return;
    visited.add(name);
    for (const { from, to } of imports) if (from === name) visit(to, [...trail, name]);
  };
  for (const { from } of imports) visit(from, []);
  return [...circles];
}

/** An import as one between the two entries, files or folders, of the deepest folder that holds both of its ends. */
function betweenSiblings({ from, to }) {
  const [importer, imported] = [from.split("/"), to.split("/")];
  const depth = importer.findIndex((part, index) => part !== imported[index]) + 1;
  return { from: importer.slice(0, depth).join("/"), to: imported.slice(0, depth).join("/") };
}

/** The source files that match, inside and outside a folder. */
function filesWith(pattern, folder) {
  const paths = FILES.filter((path) => pattern.test(textOf(path)));
  const isInside = (path) => path.startsWith(`${folder}/`);
  return { inside: paths.filter(isInside), outside: paths.filter((path) => !isInside(path)) };
}

test("imports point down the table of the layout, which has a row for everything in src", () => {
  const [, layout] = textOf("../docs/architecture.md").split("## Layout");
  const rows = layout.match(/^\| `[^|]+/gm).map((cell) => cell.match(/[\w.-]+/g));
  const rowOf = (path) => rows.findIndex((names) => names.includes(path.split("/")[0]));
  expect(rows.flat().sort()).toEqual([...new Set(FILES.map((path) => path.split("/")[0]))].sort());
  expect(IMPORTS).toContainEqual({ from: "state.ts", to: "initial-state.ts" });
  expect(IMPORTS.filter(({ from, to }) => rowOf(to) < rowOf(from))).toEqual([]);
});

test("no files or folders import each other in a circle", () => {
  // A circle of files always shows as a circle among the entries of the deepest folder that holds all of them.
  expect(circlesIn(IMPORTS.map(betweenSiblings))).toEqual([]);
});

test("SQL on Longhaul's tables and functions is only in src/db", () => {
  const { inside, outside } = filesWith(/\b(from|into|update|join|table|truncate|select|exists)\s+longhaul\.\w/i, "db");
  expect(outside).toEqual([]);
  expect(inside).toContain("db/threads.ts");
});

test("only src/server/upstream loads langgraph-api's private modules", () => {
  // The package's public types may be imported anywhere.
  expect(filesWith(/node_modules\/@langchain\/langgraph-api/, "server/upstream")).toEqual({
    inside: ["server/upstream/modules.ts"],
    outside: [],
  });
});

test("no file that combines signals uses Node's own timeout signal, which a garbage collection would cancel", () => {
  const combining = FILES.filter((path) => textOf(path).includes("AbortSignal.any("));
  expect(combining).toContain("tools/search-files.ts");
  expect(combining.filter((path) => textOf(path).includes("AbortSignal.timeout("))).toEqual([]);
});
