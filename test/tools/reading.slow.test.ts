import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { call, making, obliging, read, shell } from "../support/calls.js";
import { world } from "../support/world.js";

const milestones = [making("m")];
const search = (query, more) => call("search_files", { query, ...more });
const edit = (old_text, new_text, more) => call("edit_file", { path: "src/app.js", old_text, new_text, ...more });

test("a search finds what is there, or says why it did not look", async () => {
  const files = {
    ".gitignore": "out/\n*.log\n",
    "out/deep/built.js": "a needle",
    "run.log": "another needle",
    "nul.txt": "one\0two\nthe thread\n",
    "french.txt": "before\r\nÉchec\r\nafter\r\n",
    "a.min.js": `${"é".repeat(40_000)}findMe(1)${"y".repeat(40_000)}`,
    "z.js": "findMe(2)",
    "data.bin": Buffer.concat([Buffer.alloc(500), Buffer.from("findMe findMe\nfindMe")]),
  };
  const calls = [
    search("needle"),
    search("needle", { path: "run.log" }),
    search("needle", { path: "out" }),
    search("thread"),
    search("échec", { context: 1 }),
    search("échec", { case_sensitive: true, path: "french.txt" }),
    search("findMe"),
    search("needle(", { path: "z.js" }),
    shell("seq 1 20000"),
  ];
  const inHandle = ({ latest }) => search("12345", { path: /result:\d+/.exec(latest)[0] });
  const w = await world({ executor: [calls, inHandle, obliging] }, files);
  await w.run({ milestones });

  expect((await w.results()).slice(0, 10)).toEqual([
    expect.stringMatching(/^No lines match.*not searched: out\/, run.log. To search one, give it as path/),
    "run.log:1:another needle\n",
    "out/deep/built.js:1:a needle\n",
    "nul.txt:2:the thread\n",
    "french.txt-1-before\nfrench.txt:2:Échec\nfrench.txt-3-after\n",
    "No lines match. This looks inside files, and not at their names.",
    expect.stringMatching(
      /^a.min.js:1:…é{100}findMe\(1\)y{191}…\ndata.bin: a binary file that matches\nz.js:1:findMe\(2\)\n$/,
    ),
    expect.stringMatching(/^No lines match.*As a regular expression it is not valid/),
    expect.stringContaining("Shortened"),
    expect.stringMatching(/^result:\d+:12346:12345\n$/),
  ]);
});

test("an error says what would have worked, and a binary file is named and not shown", async () => {
  const filler = "const other = 0;\n".repeat(100);
  const source = `${filler}log(a);\nfunction total(items) {\n\treturn items.length;\n}\nlog(a);\n`;
  const calls = [
    edit("log(a)", "log(b)"),
    edit("function total(items) {\n  return items.size;", "x"),
    edit("log(a)", "log(b)", { replace_all: true }),
    read("app.js"),
    edit("a", "b", { path: "src/ap.js" }),
    call("list_files", { pattern: "scr" }),
    call("read_files", {}),
    read("src"),
    call("shell", { command: "echo ran", cwd: "src" }),
    read("pack.gz"),
  ];
  const w = await world({ executor: [calls, obliging] }, { "src/app.js": source, "pack.gz": gzipSync(source) });
  await w.run({ milestones });

  expect((await w.results()).slice(0, calls.length)).toEqual([
    expect.stringMatching(/2 times, at lines 101, 105\. .*replace_all/),
    expect.stringMatching(/not found.*line 102.*\nfunction total\(items\) \{\n\treturn items.length;$/),
    "Edited src/app.js in 2 places.",
    'app.js does not exist. The nearest is "src/app.js".',
    'src/ap.js does not exist. The nearest is "src/app.js".',
    'No files match. The nearest is "src".',
    expect.stringContaining('The nearest is "read_file"'),
    expect.stringContaining("call list_files"),
    'Exit code 0\nran\n[shell has no argument "cwd", so that was ignored. Its arguments are: command, timeout, background.]',
    expect.stringMatching(/^pack.gz is a binary file \(application\/gzip, \d+ bytes\)/),
  ]);
  expect(w.read("src/app.js")).toBe(source.replaceAll("log(a)", "log(b)"));
});

test("with a large window, 170 KB of source are read in three calls", async () => {
  const onward = ({ latest, milestone, index }) => {
    const offset = index === 0 ? 1 : Number(/Go on with offset (\d+)/.exec(latest)?.[1]);
    return offset ? read("big.js", { offset }) : obliging({ milestone });
  };
  const source = Array.from({ length: 3400 }, (_, line) => `${`const value${line} =`.padEnd(47)}0;\n`).join("");
  const w = await world({ executor: onward }, { "big.js": source });
  await w.run({ milestones, models: { default: { context_window: 400_000 } } });

  const pages = (await w.results()).slice(0, -2);
  expect(pages.map((page) => page.replace(/\[Lines .*\]$/, "")).join("")).toBe(source);
  expect(pages).toHaveLength(3);
});
