import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { splice } from "../../src/tools/edit-file.js";
import { call, making, obliging, read, shell, write } from "../support/calls.js";
import { holds } from "../support/property.js";
import { scratch, world, writeFiles } from "../support/world.js";

const milestones = [making("m")];
const results = async (w) => (await w.logs("result")).map(({ text }) => text);

test("list_files takes brackets and braces for a part of a name, and still for a glob", async () => {
  const files = { "app/(shop)/[id]/page.tsx": "", "app/(shop)/cart.tsx": "", "{{name}}/a,b/x": "", "a1.js": "" };
  const patterns = ["app/(shop)", "app/(shop)/[id]", "app/(shop)/*.tsx", "{{name}}", "a[0-9].js"];
  const w = await world({ executor: [patterns.map((pattern) => call("list_files", { pattern })), obliging] }, files);
  await w.run({ milestones });

  expect((await results(w)).slice(0, patterns.length)).toEqual([
    "app/(shop)/[id]/page.tsx\napp/(shop)/cart.tsx",
    "app/(shop)/[id]/page.tsx",
    "app/(shop)/cart.tsx",
    "{{name}}/a,b/x",
    "a1.js",
  ]);
});

test("the file tools stay inside the workspace, whatever the path or the link", async () => {
  const outside = scratch();
  writeFiles(outside, { secret: "private" });
  const attempts = [
    read(`${outside}/secret`),
    read("../../x"),
    read("file-link"),
    read("folder-link/secret"),
    write("folder-link/new"),
    write("dangling"),
    write("roundabout"),
    call("edit_file", { path: "file-link", old_text: "private", new_text: "x" }),
    call("search_files", { query: "private", path: "folder-link" }),
  ];
  const w = await world({
    executor: [attempts, [write(".git/hooks/pre-commit"), call("search_files", { query: "privat" })], obliging],
  });
  mkdirSync(join(outside, "sub"));
  const links = { "file-link": "secret", "folder-link": "", dangling: "new", deep: "sub" };
  for (const [name, target] of Object.entries(links)) symlinkSync(join(outside, target), join(w.folder, name));
  symlinkSync("deep/../new", join(w.folder, "roundabout"));
  await w.run({ milestones });

  const texts = await results(w);
  for (const text of texts.slice(0, attempts.length)) expect(text).toContain("outside the workspace");
  expect(texts.slice(attempts.length, -2)).toEqual([
    expect.stringContaining("belongs to git"),
    "No lines match. This looks inside files, and not at their names.",
  ]);
  expect([existsSync(join(outside, "new")), readFileSync(join(outside, "secret"), "utf8")]).toEqual([false, "private"]);
});

test("listing, searching and reading skip ignored files, page long ones and refuse a pipe", async () => {
  const files = {
    ".gitignore": "out/\n",
    "out/a.js": "f(x)",
    "src/a.js": "one\nF(x)\n",
    "b.md": "two",
    long: "line\n".repeat(19_000),
  };
  const calls = [
    call("list_files", { pattern: "*.js" }),
    call("list_files", { pattern: "src/" }),
    call("search_files", { query: "f(x)" }),
    call("search_files", { query: "^(one|two)$" }),
    read("long", { offset: 18_999 }),
    read("long"),
    shell("mkfifo pipe"),
    read("pipe"),
  ];
  const w = await world({ executor: [calls, obliging] }, files);
  await w.run({ milestones });

  expect((await results(w)).slice(0, 8)).toEqual([
    "src/a.js",
    "src/a.js",
    "src/a.js:2:F(x)\n",
    "b.md:1:two\nsrc/a.js:1:one\n",
    "line\nline\n",
    expect.stringMatching(/line\n\[Lines 1-12559 of 19000. Go on with offset 12560.\]$/),
    "Exit code 0",
    "pipe is not a regular file.",
  ]);
});

test("an edit changes only its passage, and keeps the file's line ends and stray bytes", () => {
  holds(fc.uint8Array(), fc.uint8Array(), (head, tail) => {
    const around = (text) => Buffer.concat([head, Buffer.from(text), tail]);
    expect(splice(around("«the old passage»"), "«the old passage»", "$& é").edited).toEqual(around("$& é"));
  });
  const edit = (file, from, to) => splice(Buffer.from(file), from, to).edited.toString();
  expect(edit("a \r\nb  \r\nc\r\nd \r\n", "b\nc", "x\ny")).toBe("a \r\nx\r\ny\r\nd \r\n");
  expect(edit("a\r\nb\r\n", "\nb", "\nx")).toBe("a\r\nx\r\n");
  expect(() => edit("aaa", "aa", "")).toThrow("more than once");
  expect(() => edit("a", "b", "")).toThrow(/not found.*now:\na$/);
});
