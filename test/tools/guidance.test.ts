import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { making, obliging, read } from "../support/calls.js";
import { scratch, world, writeFiles } from "../support/world.js";

const milestones = [making("m")];
const rules = Array.from({ length: 700 }, (_, index) => `Rule ${index}: keep things in order.`).join("\n");
const skill = (name, description) => `---\nname: ${name}\ndescription: ${description}\n---\nAll about ${name}.`;
const notices = async (w) => (await w.logs("notice")).map(({ text }) => text);

test("a long AGENTS.md, a linked skill and a description with a colon are read, and a broken skill is named", async () => {
  const [skills, elsewhere] = [scratch(), scratch()];
  writeFiles(elsewhere, { "SKILL.md": skill("linked", "From elsewhere.") });
  writeFiles(skills, { "a/SKILL.md": skill("deploy", "Use when: it is #1\n  and green"), "b/SKILL.md": "No head." });
  symlinkSync(elsewhere, join(skills, "c"));
  const w = await world({ executor: [[read("skill:linked"), read("skill:deplyo")], obliging] }, { "AGENTS.md": rules });
  await w.run({ milestones, skills });

  for (const part of [rules, "Use when: it is #1 and green", "From elsewhere."])
    expect(w.asked("executor")[0].text).toContain(part);
  expect(w.asked("executor")[1].latest).toMatch(/All about linked.*The nearest is "deploy"/s);
  expect(await notices(w)).toEqual([expect.stringMatching(/^A skill is left out: .*b\/SKILL.md needs a description/)]);
});

test("an AGENTS.md that does not fit is shortened, and both the owner and the model are told", async () => {
  const w = await world({ executor: obliging }, { "AGENTS.md": rules });
  await w.run({ milestones, context: { max_tokens: 8000 } });
  expect(await notices(w)).toEqual([expect.stringContaining(`AGENTS.md has ${rules.length} characters`)]);
  expect(w.asked("executor")[0].text).toContain("Read the file itself");
});
