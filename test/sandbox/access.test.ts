import { beforeEach, expect, test } from "vitest";
import { parseJob } from "../../src/job/parse.js";
import { mayGrant } from "../../src/server/policy.js";
import { outside } from "../support/folders.js";
import { hasSandbox, needs } from "../support/world.js";

beforeEach((context) => needs(context, hasSandbox, "a sandbox"));

test("a server grants no more than its policy allows a job to ask for", () => {
  const [allowed, other] = [outside({ a: "" }), outside({ a: "" })];
  const policy = { network: false, workspaces: [allowed] };
  const grants = [
    { path: `${allowed}/a` },
    { file: "a" },
    { path: other },
    { host: `unix:${other}/a` },
    { host: "a.example" },
  ];
  expect(grants.map((grant) => mayGrant(policy, grant))).toEqual([true, true, false, false, false]);
});

test("sizes are read as people write them", () => {
  const memoryOf = (memory) =>
    parseJob({ goal: "x", tools: { shell: { limits: { memory } } } }).tools.shell.limits.memory;
  expect(["512 MB", "512m", "0.5GiB", 2 ** 29].map(memoryOf)).toEqual(Array(4).fill(2 ** 29));
  expect(() => memoryOf(512)).toThrow("Write it like 512 MB");
});
