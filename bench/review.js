// What it costs to review a long thread from the command line, against `status`. The model is scripted.
//
//   node bench/review.js [steps]      Set LONGHAUL_DATABASE_URL to measure a server. A thread that is there is used again.
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execaNode } from "execa";
import { Longhaul } from "../dist/index.js";
import { instantModel, makeFiles, median, round } from "./harness.js";

const steps = Number(process.argv[2] ?? 100_000);
const FILES = 1000;
const WRITE_EVERY = 50;
const TRIALS = 11;
const root = mkdtempSync(join(tmpdir(), "longhaul-review-"));
const env = { LONGHAUL_HOME: join(root, "home"), ...process.env };

let step = 0;
const model = await instantModel(() => {
  if (++step % 5000 === 0) console.error(`step ${step}`);
  if (step % WRITE_EVERY !== 10) return { name: "read_file", args: { path: `f${step % FILES}` } };
  return { name: "write_file", args: { path: `out${step % 10_000}`, content: `Written at step ${step}.\n` } };
});
const longhaul = new Longhaul({ env: { ...env, ...model.env } });
if (!(await longhaul.list()).some(({ name }) => name === "review")) {
  makeFiles(join(root, "work"), FILES);
  const job = {
    goal: "Read and write.",
    workspace: { path: join(root, "work") },
    milestones: [{ id: "m", checks: [{ file: "never" }] }],
    context: { max_tokens: 19_000 },
    budget: { steps, milestone_steps: steps + 1, tokens: 1e12 },
  };
  await longhaul.run(job, { name: "review" });
}
const taken = (await longhaul.status("review")).steps;
model.close();

/** Each command, and what shows that it has done its work. */
const commands = [
  ["status", [], "halted"],
  ["diff", [], "+Written at step"],
  ["history", ["--file", "out10"], "step:10 "],
  ["logs", ["--grep", "at step 10."], "step 10:"],
  ["report", [], "added   out10\n"],
];
const times = commands.map(() => []);
for (let trial = 0; trial < TRIALS; trial++) {
  for (const [index, [command, flags, expected]] of commands.entries()) {
    const cli = join(import.meta.dirname, "../dist/cli/main.js");
    const { stdout, durationMs } = await execaNode(cli, [command, "review", ...flags], { env });
    if (!stdout.includes(expected)) throw new Error(`${command} did not print "${expected}"`);
    times[index].push(durationMs);
  }
}
await longhaul.close();
console.log(`${taken} steps, scripted model:`);
console.table(
  commands.map(([command, [flag = ""]], index) => ({
    command: `${command} ${flag}`.trim(),
    ms: Math.round(median(times[index])),
    "times status": round(median(times[index]) / median(times[0])),
  })),
);
