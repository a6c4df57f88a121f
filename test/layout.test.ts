import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";

/* The rules of the layout that the linter, which sees only imports, cannot hold. */

const SOURCE = join(import.meta.dirname, "../src");

/** The source files that match, inside and outside a folder. */
function filesWith(pattern, folder) {
  const paths = readdirSync(SOURCE, { recursive: true }).filter(
    (path) => /\.tsx?$/.test(path) && pattern.test(readFileSync(join(SOURCE, path), "utf8")),
  );
  const isInside = (path) => path.startsWith(`${folder}/`);
  return { inside: paths.filter(isInside), outside: paths.filter((path) => !isInside(path)) };
}

test("SQL on Longhaul's tables and functions is only in src/db", () => {
  const { inside, outside } = filesWith(/\b(from|into|update|join|table|truncate|select|exists)\s+longhaul\.\w/i, "db");
  expect(outside).toEqual([]);
  expect(inside).toContain("db/threads.ts");
});

test("only src/server/upstream loads langgraph-api's private modules", () => {
  // The package's public types may be imported anywhere. `upstream()` in modules.ts loads a private module by path.
  const loading =
    /^(?!import type |\} from "@langchain\/langgraph-api\/storage").*["'`]@langchain\/langgraph-api|\bupstream(<.*>)?\(/m;
  const { inside, outside } = filesWith(loading, "server/upstream");
  expect(outside).toEqual([]);
  expect(inside).toEqual(expect.arrayContaining(["server/upstream/modules.ts", "server/upstream/routers.ts"]));
});
