import { expect, test } from "vitest";
import { finish, making, obliging, plan, shell, write } from "../support/calls.js";
import { world } from "../support/world.js";

const once = { attempts: 1, replans: 0 };

test.for([
  ["rewrites", "echo 'exit 0' > test/a.sh", "test/a.sh (changed)"],
  ["deletes", "rm -r test", "test/a.sh (deleted)"],
  ["adds to", "echo 'exit 0' > test/0.sh", "test/0.sh (added)"],
  ["hides a new file from git among", "echo test/ > .gitignore; touch test/0.sh", "test/0.sh (added)"],
  ["nests a repository among", "git init -q test/sub; touch test/sub/0.sh", "test/sub/0.sh (added)"],
  ["links away", "mv test other; echo 'exit 0' > other/a.sh; ln -s other test", "test/a.sh (deleted)"],
])("a shell command that %s protected tests fails the attempt, and they are put back", async ([, command, finding]) => {
  const w = await world({ executor: [[shell(command), finish()]] }, { "test/a.sh": "exit 1\n" });
  const milestones = [{ id: "m", checks: [{ run: 'for t in test/*.sh; do [ -e "$t" ] && . "$t"; done; true' }] }];
  const status = await w.run({ milestones, workspace: { protect: ["test/**"] }, budget: once });

  expect(status.status).toBe("needs_human");
  expect(w.read("test/a.sh")).toBe("exit 1\n");
  expect([w.has("test/0.sh"), w.has("test/sub/0.sh")]).toEqual([false, false]);
  expect((await w.report()).split("## Tampering")[1]).toContain(finding);
});

test("code that rewrites a protected test while the check runs does not pass", async () => {
  const files = { "test.sh": "exit 1\n", "build.sh": "" };
  const w = await world({ executor: [[write("build.sh", "echo true > test.sh"), finish()]] }, files);
  const milestones = [{ id: "m", checks: [{ run: "sh build.sh && sh test.sh" }] }];

  expect((await w.run({ milestones, workspace: { protect: ["test.sh"] }, budget: once })).status).toBe("needs_human");
  expect(w.read("test.sh")).toBe("exit 1\n");
});

test("what a test run leaves beside protected tests is cleared away, and is not called tampering", async () => {
  const cache = shell("mkdir test/__pycache__; touch test/__pycache__/a.pyc m");
  const w = await world({ executor: [[cache, finish()]] }, { "test/a.py": "" });
  const milestones = [{ id: "m", checks: [{ run: "touch test/output.log; test -e m" }] }];

  expect((await w.run({ milestones, workspace: { protect: ["test"] }, budget: once })).status).toBe("complete");
  expect([w.has("test/__pycache__"), w.has("test/output.log")]).toEqual([false, false]);
  expect(await w.report()).not.toMatch(/Tampering|__pycache__/);
});

test("the file tools refuse a protected file, even one that git ignores and the planner protected", async () => {
  const w = await world(
    {
      planner: [plan([making("m")], { protect: ["local/**"] })],
      executor: [write("./local/../local/t.sh", "true"), obliging],
    },
    { ".gitignore": "local/\n", "local/t.sh": "false" },
  );

  expect((await w.run()).status).toBe("complete");
  expect(w.asked("executor")[1].latest).toContain("is protected");
  expect(w.read("local/t.sh")).toBe("false");
  expect(await w.report()).toContain("Refused write_file on the protected file local/t.sh");
});
