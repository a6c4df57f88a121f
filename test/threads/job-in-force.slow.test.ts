import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { call, making, plan, read, shell } from "../support/calls.js";
import { hasSandbox, needs, world, writeFiles } from "../support/world.js";

const ask = () => call("ask_human", { question: "Go on?" });
const priced = { milestones: [making("m")], models: { default: { price: { input: 1, output: 1 } } } };
const jobOf = async (w) => (await w.longhaul.job(w.name)).job;

/** Amends the thread with this text as a job file. */
function amendWith(w, text, ...flags) {
  writeFiles(w.root, { "edited.yaml": text });
  return w.cli(["amend", w.name, join(w.root, "edited.yaml"), ...flags]);
}

test("the flags of a run outlast an amendment by its file, until they are lifted by name", async (context) => {
  needs(context, hasSandbox, "bubblewrap");
  const w = await world({ executor: [ask, read("held"), ask] }, { held: "the answers", docs: "", spec: "" });
  const keys = { ...priced, workspace: { freeze: ["spec"] }, budget: { steps: 50 } };
  const flags = ["--budget", "cost=8", "--budget", "steps=20", "--hide", "held", "--freeze", "docs", "--review"];
  await w.cli([...w.runArgs(keys), ...flags, "--model", "other", "--allow-host", "example.com"]);

  const [, file] = w.runArgs({ ...keys, goal: "Do it better." });
  const { stdout } = await w.cli(["amend", w.name, file]);
  expect(stdout).toMatch(
    /^- goal: Do the job.\n\+ goal: Do it better.\n\nThese stay in force.*hide: held.*cost: 8.*Amended/s,
  );
  expect(await jobOf(w)).toMatchObject({
    workspace: { hide: ["held"], freeze: ["spec", "docs"] },
    budget: { cost: 8, steps: 20 },
    review: true,
    models: { default: { model: "other" } },
    tools: { shell: { network: ["example.com"] } },
  });
  await w.resume();
  expect(w.asked("executor").at(-1).text).not.toContain("the answers");

  w.runArgs({
    ...keys,
    workspace: { hide: [], freeze: ["other"] },
    budget: { cost: "none", steps: 60 },
    review: false,
  });
  await w.cli(["amend", w.name, file]);
  const { workspace, budget, review } = await jobOf(w);
  expect({ ...workspace, review }).toMatchObject({ hide: [], freeze: ["other", "docs"], review: false });
  expect({ cost: budget.cost, steps: budget.steps }).toEqual({ cost: undefined, steps: 60 });
});

test("a total goes back to what the job was written with, unless that has been used up", async () => {
  const w = await world({ executor: [shell("true"), ask] });
  const keys = { ...priced, budget: { cost: 5, steps: 1 } };
  await w.run(keys);
  await w.resume({ budget: { cost: 500, steps: 9 } });
  const { changes, budget } = await w.longhaul.amend(w.name, w.job(keys), { replace: true });
  expect(changes.map(({ key, value }) => `${key} ${value}`)).toEqual(["budget.cost 500", "budget.cost 5"]);
  expect(budget).toMatchObject({ cost: 5, steps: 9 });
});

test("`job` prints the flags of every run and the planner's approved checks, and that text amends nothing", async () => {
  const proposal = plan([making("m")], { done_when: [{ run: "test -f m" }], protect: ["spec"] });
  const w = await world({ planner: [proposal], executor: [shell("true"), ask] }, { spec: "" });
  const goal = "Do it.\n# Not a comment\nDeadline: 15 March 2027";
  await w.cli(["run", "--goal", goal, "--name", w.name, "--budget", "steps=1", "--yes"]);
  await w.cli(["resume", w.name, "--budget", "steps=7", "--model", "other", "--price", "input=3,output=15"]);

  const { stdout } = await w.cli(["job", w.name]);
  expect(parse(stdout)).toEqual({
    goal,
    workspace: { path: w.folder, protect: ["spec"] },
    models: { default: { model: "other", price: { input: 3, output: 15 } } },
    done_when: [{ run: "test -f m" }],
    budget: { steps: 7 },
  });
  expect(stdout).toContain("# Plans and milestones are approved without asking");
  expect((await amendWith(w, stdout)).stdout).toMatch(/^The job is like that already.\n\n\S+ needs_human/);

  const cheaper = await amendWith(w, stdout.replace("steps: 7", "steps: 6"), "--json");
  expect(JSON.parse(cheaper.stdout).changes.map(({ key }) => key)).toEqual(["budget.steps", "budget.steps"]);
  expect((await w.longhaul.show(w.name, "step:1")).state.job.done_when).toEqual([]);
});

test("an amendment that was made on an older version is refused, and a dry run changes nothing", async () => {
  const w = await world({ executor: ask }, { spec: "" });
  await w.run(priced);
  const { text, version } = await w.longhaul.job(w.name);
  const preview = await w.cli(["amend", w.name, "--protect", "spec", "--dry-run"]);
  expect([preview.stdout, (await w.longhaul.job(w.name)).version]).toEqual(["+ workspace.protect: spec", version]);

  await w.longhaul.amend(w.name, { workspace: { protect: ["spec"] } }, { version });
  const stale = await amendWith(w, text.replace("Do the job.", "Other."));
  expect(stale).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("The job has changed since") });
  await expect(w.longhaul.amend(w.name, { goal: "Other." }, { version })).rejects.toThrow("The job has changed since");
  expect(await jobOf(w)).toMatchObject({ goal: "Do the job.", workspace: { protect: ["spec"] } });
});

test("an edit of the models keeps the model and the price that flags chose", async () => {
  const w = await world({ executor: ask });
  await w.run({ milestones: [making("m")] }, { model: "other", price: { input: 3, output: 15 } });
  await w.longhaul.amend(w.name, { models: { default: { max_output_tokens: 999 } }, budget: { cost: 1 } });
  await w.resume();
  expect(w.asked("executor").at(-1).body).toMatchObject({ model: "other", max_tokens: 999 });
  await expect(w.resume({ budget: { cost: "none" } })).rejects.toThrow("Only an amendment takes a limit away");
});
