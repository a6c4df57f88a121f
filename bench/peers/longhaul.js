import { Longhaul } from "../../dist/index.js";
import { task, work } from "./child.js";

const longhaul = new Longhaul();
const job = {
  goal: "Read every file.",
  workspace: { path: task.folder, protect: task.protect },
  milestones: [{ id: "read", checks: [{ file: "f0" }] }],
  context: { max_tokens: task.contextTokens },
  budget: { steps: 1e6, milestone_steps: 1e6, tokens: "1000B" },
};
await work(() => longhaul.run(job, { name: task.thread }));
