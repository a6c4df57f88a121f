import { realpathSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { shareFor } from "../../src/budget/share.js";
import { checkCitations } from "../../src/checks/citations.js";
import { letters, locate } from "../../src/checks/quotations.js";
import { planPruning } from "../../src/db/pruning.js";
import { parseJob } from "../../src/job/parse.js";
import { comparePlans } from "../../src/plan/compare.js";
import { NO_PLAN } from "../../src/plan/plan.js";
import { exact } from "../../src/web/format.js";
import { confine } from "../../src/workspace/paths.js";
import { pdf } from "../support/pdf.js";
import { holds } from "../support/property.js";
import { scratch, writeFiles } from "../support/world.js";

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

test("pruning keeps what is needed, every end and fork, and who descends from whom", () => {
  holds(
    fc.array(fc.record({ back: fc.nat(6), needed: fc.nat(9) }), { minLength: 1, size: "medium" }),
    fc.integer({ min: 1, max: 4 }),
    (shape, newest) => {
      const links = shape.map(({ back, needed }, index) => ({
        id: `${index}`,
        parent: index === 0 ? null : `${back < 5 ? index - 1 : index >> 1}`,
        needed: needed === 0,
      }));
      const { doomed, parents } = planPruning(links, newest);
      const line = (id, parentOf) => (id === null ? [] : [id, ...line(parentOf(id), parentOf)]);
      for (const [index, { id, needed }] of links.entries()) {
        const children = links.filter(({ parent }) => parent === id).length;
        expect(doomed.includes(id)).toBe(!needed && index > 0 && children === 1 && index < links.length - newest);
        if (doomed.includes(id)) continue;
        const before = line(id, (each) => links[each].parent).filter((each) => !doomed.includes(each));
        expect(line(id, (each) => parents.get(each) ?? links[each].parent)).toEqual(before);
      }
    },
  );
});

test("the shares of open siblings add up to what is left", () => {
  holds(fc.array(fc.boolean(), { minLength: 1 }), fc.nat(1000), (kinds, steps) => {
    const milestones = kinds.map((expand, index) => ({ id: `m${index}`, expand, status: "pending" }));
    const { budget } = parseJob({ goal: "x", budget: { cost: 2000 } });
    const shares = milestones.map((each) =>
      shareFor({ ...NO_PLAN, milestones }, each, budget, { steps, cost: steps, tokens: 0, timeMs: 0 }, 0),
    );
    expect(shares.reduce((sum, { cost }) => sum + cost - steps, 0)).toBeCloseTo(2000 - steps);
    for (const share of shares) expect(share.steps).toBeLessThanOrEqual(budget.steps);
  });
});

test("a comparison of plans shows every check of both, and calls weakened exactly those that are gone", () => {
  const job = parseJob({ goal: "x", done_when: [{ file: "z" }] });
  const checks = fc.shuffledSubarray([..."wxyz"], { minLength: 1 }).map((files) => files.map((file) => ({ file })));
  const milestone = fc.record({ id: fc.constantFrom(..."abcd"), title: fc.constantFrom("One", "Two"), checks });
  const plans = fc
    .uniqueArray(milestone, { selector: ({ id }) => id })
    .map((milestones) => ({ ...NO_PLAN, milestones }));
  const tested = ({ milestones }) => milestones.flatMap(({ checks }) => checks.map(({ file }) => `file \`${file}\``));
  holds(plans, plans, (before, after) => {
    const shown = comparePlans(job, before, after).flatMap(({ checks }) => checks);
    const texts = (...changes) => shown.flatMap(({ text, change }) => (changes.includes(change) ? text : [])).sort();
    expect(texts("same", "added")).toEqual(tested(after).sort());
    expect(texts("same", "removed", "weakened")).toEqual(tested(before).sort());
    expect(texts("weakened")).toEqual(
      tested(before)
        .filter((text) => ![...tested(after), "file `z`"].includes(text))
        .sort(),
    );
    expect(comparePlans(job, after, after).filter(({ change }) => change !== "same")).toEqual([]);
  });
});

test("spelling out hidden characters leaves none, and keeps the value of JSON", () => {
  holds(fc.string({ unit: "binary" }), (text) => {
    const shown = exact(JSON.stringify(`${text}\u202e\u00a0`));
    expect([JSON.parse(shown), /[\p{C}\u00a0]/u.test(shown)]).toEqual([`${text}\u202e\u00a0`, false]);
  });
});
