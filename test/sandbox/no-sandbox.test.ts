import { expect, test } from "vitest";
import { parseJob } from "../../src/job/parse.js";
import { rewriteJob, writtenJob } from "../../src/job/rewrite.js";

test.for([
  [undefined, { sandbox: "off" }],
  [{ timeout: "1m" }, { sandbox: "off", timeout: "1m" }],
  [false, { sandbox: "off", checks_only: true }],
  [{ sandbox: "auto" }, { sandbox: "auto" }],
])("a job file with the shell %j amends a thread that has --no-sandbox to %j", ([written, expected]) => {
  const inForce = parseJob({ goal: "x", workspace: { reveal: [".env.test"] }, tools: { shell: { sandbox: "off" } } });
  const job = rewriteJob(inForce, parseJob({ goal: "x" }), writtenJob({ goal: "y", tools: { shell: written } }), []);
  expect(job).toMatchObject({ tools: { shell: expected }, workspace: { reveal: [".env.test"] } });
});
