import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { splice } from "../../src/tools/edit-file.js";
import { inFormOf } from "../../src/tools/text-file.js";
import { call, obliging, read, shell, write } from "../support/calls.js";
import { milestones, ownersWorld } from "../support/owner.js";
import { holds } from "../support/property.js";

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

test("whichever tool changes one line among mixed line ends, every other line keeps its bytes", () => {
  const lines = fc.array(fc.tuple(fc.constantFrom("", "}", "é"), fc.constantFrom("\n", "\r\n")), { maxLength: 6 });
  holds(lines, lines, fc.constantFrom("", "\ufeff"), (above, below, bom) => {
    const [head, tail] = [above, below].map((some) => some.flat().join(""));
    const file = `${bom}start\r\n${head}old\n${tail}end\n`;
    const seen = file.replaceAll("\r", "");
    const rewritten = seen.replace("old", "new").replace(bom, "");
    for (const result of [inFormOf(file, rewritten), splice(Buffer.from(file), seen, rewritten).edited.toString()])
      expect(result.replace(/new\r?\n/, "old\n")).toBe(file);
  });
  expect(splice(Buffer.from("a  \r\nb\r\n"), "a\nb", "a\nc").edited.toString()).toBe("a  \r\nc\r\n");
  expect(splice(Buffer.from("a  \nb\n"), "a  \nb", "a\nb").edited.toString()).toBe("a\nb\n");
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
