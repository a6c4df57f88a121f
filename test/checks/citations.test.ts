import { realpathSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { confine } from "../../src/base/paths.js";
import { checkCitations } from "../../src/checks/citations.js";
import { letters, locate } from "../../src/checks/quotations.js";
import { finish, read, write } from "../support/calls.js";
import { pdf } from "../support/pdf.js";
import { holds } from "../support/property.js";
import { scratch, world, writeFiles } from "../support/world.js";

const checking = (...checks) => ({ milestones: [{ id: "m", checks }] });

test("a PDF is read by page, and a quotation on the wrong page is sent back with the right one", async () => {
  const paper = pdf("Introduction.", "The ﬁrst esti-\nmator is consistent.", "Conclusion.");
  const review = (page) => [
    write("review.md", `It says "The first estimator is consistent" (a.pdf, p. ${page}).`),
    finish(),
  ];
  const w = await world(
    { executor: [read("papers/a.pdf", { offset: 2, limit: 1 }), review(3), review(2)] },
    { "papers/a.pdf": paper },
  );
  expect((await w.run(checking({ citations: { file: "review.md", sources: "papers" } }))).status).toBe("complete");
  expect(w.asked("executor")[1].latest).toMatch(
    /^\[Page 2\]\nThe .*consistent\.\n\[Pages 2-2 of 3\. Go on with offset 3\.\]$/s,
  );
  expect(w.asked("executor")[2].latest).toContain("is not on p. 3 of papers/a.pdf. It is on p. 2.");
});

const SOURCES = {
  "papers/a.pdf": pdf(
    "Title page",
    "It is impossible to ﬁnd a well-known\nesti-\nmate below -1.5 in the data, which",
    "goes on overleaf.",
  ),
  "papers/b.txt": "2Zürich’s lake\r\nis cold.\fA second page.",
  "papers/c.md": "One page only.",
};

async function cite(review) {
  const folder = realpathSync(scratch());
  writeFiles(folder, { ...SOURCES, "review.md": review });
  return checkCitations({ file: "review.md", sources: ["papers"] }, { resolve: (path) => confine(folder, [], path) });
}

test.for([
  '"impossible to find a well-known estimate below -1.5" (a.pdf, p. 2)',
  "\ufeff“Impossible to find … in the data.” [A.PDF, page 2]\r\n",
  '"[I]t is impossible" (papers/a.pdf:2) and "the data, which goes on overleaf" (a, pp. 2–3)',
  "Intro:\n> It is impossible\n> to find\n> — a.pdf, p. 2",
  '> "It is impossible" (`a.pdf`, p.2)',
  '- "Zurich\'s lake is cold" [@b, p. 1]\n- A "short term" and "One page only" (c.md)',
])("a quotation holds: %s", async (review) => {
  expect(await cite(review)).toEqual({ pass: true, evidence: "" });
});

test.for([
  ["Nothing is quoted.", /has no quotation/],
  ['"A second page" (b.txt, p. 1)', /It is on p\. 2\./],
  ['"A second page" (a.pdf, p. 2)', /It is on p\. 2 of papers\/b\.txt/],
  ['"A second page" (b.txt)', /cites no page/],
  ['"goes on overleaf" (a.pdf, pp. 1-99)', /It is on p\. 3/],
  ['"possible to find" (a.pdf, p. 2)', /none of the sources/],
  ['"a well-known estimate below 1.5" (a.pdf, p. 2)', /first 4 words are on p\. 2, and from "1\.5"/],
  ['"estimate below -15" (a.pdf, p. 2)', /is not on p\. 2/],
  ['"in the data … impossible" (a.pdf, p. 2)', /is not on p\. 2/],
  ['"…" (a.pdf, p. 2)', /is not on p\. 2/],
  ['"Title page" (d.pdf, p. 1)', /"d\.pdf", which is not a source/],
  ['"Title page" (a.pdf, p. 1), and "these nine invented words have no citation at all".', /has no citation/],
])("a quotation misses: %s", async ([review, evidence]) => {
  expect(await cite(review)).toEqual({ pass: false, evidence: expect.stringMatching(evidence) });
});

test("any run of words is found, wherever the typesetter broke the lines", () => {
  const words = fc.array(fc.stringMatching(/^[a-z]{2,9}$/), { minLength: 2 });
  holds(words, fc.nat(), fc.nat(), (all, from, broken) => {
    const set = all.map((word, index) => (index === broken % all.length ? `${word[0]}-\n${word.slice(1)}` : word));
    expect(
      locate(all.slice(from % all.length).join(" "), letters(set.join(" ").replaceAll("fi", "ﬁ"))),
    ).toBeGreaterThan(-1);
  });
});
