// The calls and tokens that Longhaul adds to a plain loop on a one-file fix. The model is scripted, and bills four
// characters as a token. It reads the file unless its prompt shows it, makes the edit, and says that it is done.
//
//   node bench/small-job.js
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execaNode } from "execa";
import { scriptedModel } from "../dist/testing/index.js";

const SOURCE = "echo $(($1 - $2))\n";
const checks = [{ run: "sh test.sh" }];
const root = mkdtempSync(join(tmpdir(), "longhaul-bench-"));
const files = {
  "add.sh": SOURCE,
  "test.sh": 'test "$(sh add.sh 2 3)" = 5\n',
  "job.json": JSON.stringify({ goal: "Fix add.sh.", done_when: checks, workspace: { protect: ["test.sh"] } }),
  "suite.json": JSON.stringify({ jobs: ["job.json"], trials: 1 }),
};
mkdirSync(join(root, "job"));
for (const [name, text] of Object.entries(files)) writeFileSync(join(root, "job", name), text);

const model = await scriptedModel({
  planner: () => ({ name: "submit_plan", args: { milestones: [{ id: "work", checks }] } }),
  executor({ text }) {
    if (text.includes("Edited add.sh")) return { name: "finish_milestone" };
    if (text.includes(SOURCE)) return { name: "edit_file", args: { path: "add.sh", old_text: "-", new_text: "+" } };
    return { name: "read_file", args: { path: "add.sh" } };
  },
});
const cli = join(import.meta.dirname, "../dist/cli/main.js");
const { stdout } = await execaNode(cli, ["eval", join(root, "job/suite.json"), "--against", "loop", "--json"], {
  env: { ...model.env, LONGHAUL_HOME: join(root, "home") },
}).finally(() => model.close());

const plannerCalls = model.requests.filter(({ role }) => role === "planner").length;
console.table(
  JSON.parse(stdout).trials.map(({ variant, correct, steps, tokens }) => ({
    variant,
    correct,
    calls: steps + (variant === "loop" ? 0 : plannerCalls),
    tokens,
  })),
);
