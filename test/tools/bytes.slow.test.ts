import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { call, obliging, read, shell, write } from "../support/calls.js";
import { milestones, ownersWorld } from "../support/owner.js";

const edit = (path, old_text, new_text) => call("edit_file", { path, old_text, new_text });

test("write_file keeps a file's BOM, line ends and mode", async () => {
  const w = await ownersWorld(
    { executor: [write("a", "one\nnew\ntwo\n"), obliging] },
    { a: "\ufeffone\r\ntwo\r\n" },
    "chmod 640 a",
  );
  await w.run({ milestones });
  expect([w.read("a"), statSync(join(w.folder, "a")).mode & 0o777]).toEqual(["\ufeffone\r\nnew\r\ntwo\r\n", 0o640]);
});

test("a file that is not UTF-8 is said to be so, and no byte of it is damaged", async () => {
  const files = { latin: Buffer.from("café\nold\n", "latin1"), wide: Buffer.from("\ufeffa", "utf16le") };
  const calls = [
    read("latin"),
    write("latin", "caf\ufffd\nnew\n"),
    edit("latin", "old", "thé"),
    edit("wide", "a", "bc"),
  ];
  const w = await ownersWorld({ executor: [...calls, edit("latin", "old", "new"), obliging] }, files);
  await w.run({ milestones });

  for (const text of (await w.results()).slice(0, calls.length)) expect(text).toContain("is not UTF-8");
  expect(readFileSync(join(w.folder, "latin"), "latin1")).toBe("café\nnew\n");
  expect(readFileSync(join(w.folder, "wide"))).toEqual(files.wide);
});

test("the stand-in for a blanked secret is never written over it", async () => {
  const line = "OPENAI_API_KEY=sk-a-real-looking-key\n";
  const blanked = "OPENAI_API_KEY=[secret OPENAI_API_KEY]\n";
  const refused = [write(".env", `${blanked}A=1\n`), shell(`echo '${blanked}' > .env`), write(".env.new", blanked)];
  const w = await ownersWorld(
    { executor: [read(".env"), ...refused, edit(".env", "B=1", "B=2"), write("doc", `${blanked}more`), obliging] },
    { ".env": `${line}B=1\n`, doc: blanked },
    "",
    { OPENAI_API_KEY: "sk-a-real-looking-key" },
  );
  await w.run({ milestones });

  const [shown, ...results] = await w.results();
  expect(shown).toBe(`${blanked}B=1\n`);
  for (const text of results.slice(0, refused.length)) expect(text).toContain("only stands in for a secret");
  expect([w.read(".env"), w.read("doc")]).toEqual([`${line}B=2\n`, `${blanked}more`]);
});
