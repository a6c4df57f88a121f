import { chmodSync, statSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test, vi } from "vitest";
import { finish, making, obliging, shell } from "../support/calls.js";
import { milestones, ownersWorld } from "../support/owner.js";
import { scratch, writeFiles } from "../support/world.js";

const START = "git init -q -b main; git add -A; git commit -qm start";
const IN_A_COPY = { milestones, workspace: { isolation: "copy" } };

/** Puts a git on the PATH that runs the real one with these variables. */
async function wrapGit(variables) {
  const folder = scratch();
  const { stdout: real } = await execa("sh", ["-c", "command -v git"]);
  writeFiles(folder, { git: `#!/bin/sh\n${variables} exec ${real} "$@"\n` });
  chmodSync(join(folder, "git"), 0o755);
  vi.stubEnv("PATH", `${folder}:${process.env.PATH}`);
  onTestFinished(() => vi.unstubAllEnvs());
}

async function afterTwoMilestones(keys) {
  const executor = [[shell("echo one > a; chmod 600 a"), finish()], [shell("rm a; echo two > b"), finish()], obliging];
  const w = await ownersWorld({ executor }, { old: "kept\n" }, START);
  expect(await w.run({ milestones: [making("a"), making("b")], ...keys })).toMatchObject({ status: "complete" });
  return w;
}

test("under a git whose default hash is SHA-256, snapshots outlast prune, and the work is committed", async () => {
  await wrapGit("GIT_DEFAULT_HASH=$(printenv GIT_DEFAULT_HASH || echo sha256)");
  const w = await afterTwoMilestones();
  expect(await w.sh("git rev-parse --show-object-format")).toBe("sha256");
  expect(await w.longhaul.prune(w.name, { keep: 1 })).toMatchObject([{ snapshots_thinned: true }]);

  const { commits } = await w.longhaul.commit(w.name, { branch: "work" });
  expect(commits.map(({ by }) => by)).toEqual(["model", "model"]);
  expect(await w.sh("git show work:b")).toBe("two");
  await w.longhaul.rewind(w.name, "milestone:a");
  expect(w.read("a")).toBe("one\n");
  expect(statSync(join(w.folder, "a")).mode & 0o777).toBe(0o600);
});

test("prune leaves alone the snapshots that were stored with SHA-256", async () => {
  await wrapGit("GIT_DEFAULT_HASH=sha256");
  const w = await afterTwoMilestones({ workspace: { isolation: "none" } });
  vi.unstubAllEnvs();

  expect(await w.longhaul.prune(w.name, { keep: 1 })).toMatchObject([{ snapshots_thinned: false }]);
  await w.longhaul.rewind(w.name, "milestone:a");
  expect(w.read("a")).toBe("one\n");
});

test("in a repository of another user, a job for a branch stops before it spends, with the command that mends it", async () => {
  // With this variable git takes every repository for another user's, which spares the test being root.
  const w = await ownersWorld({ executor: obliging }, { old: "" }, START, { GIT_TEST_ASSUME_DIFFERENT_OWNER: "1" });
  const mend = `git config --global --add safe.directory ${w.folder}`;
  const planned = { ...IN_A_COPY, milestones: undefined };
  expect(await w.longhaul.run(w.job(planned))).toMatchObject({ status: "blocked", spent: { tokens: 0 } });
  expect(await w.run(IN_A_COPY)).toMatchObject({ status: "blocked", reason: expect.stringContaining(mend) });
  expect(w.model.requests).toEqual([]);

  const { thread } = await w.longhaul.run(w.job({ milestones }));
  await expect(w.longhaul.commit(thread)).rejects.toMatchObject({
    name: "UsageError",
    message: expect.stringContaining(mend),
  });
  await w.sh(mend);
  expect(await w.longhaul.commit(thread)).toMatchObject({ commits: [{ by: "model" }] });
  await w.sh("rm m");
  expect(await w.resume()).toMatchObject({ status: "complete", branch: expect.stringContaining("longhaul/") });
});

test("commit names the branch that is in the way of a name, and whatever else git refuses", async () => {
  const w = await ownersWorld({ executor: obliging }, { old: "" }, `${START}; git branch fix; git branch team/a/b`);
  await w.run({ milestones });
  const refusalOf = (branch) =>
    w.longhaul.commit(w.name, { branch }).catch((error) => `${error.name}: ${error.message}`);

  expect(await refusalOf("fix/a")).toMatch(/^UsageError: .*fix\/a beside the branch fix\. Choose another name/);
  expect(await refusalOf("team")).toMatch(/^UsageError: .*team beside the branch team\/a\/b\./);
  expect(await w.longhaul.commit(w.name, { branch: "fixes/a" })).toMatchObject({ branch: "fixes/a" });
  await w.sh("git branch -qD fixes/a");
  expect(await refusalOf("fixes")).toMatch(/^UsageError: .*beside refs\/delivered\/fixes\/a\./);
  await w.sh("touch .git/refs/heads/locked.lock");
  expect(await refusalOf("locked")).toMatch(/^UsageError: .*locked\.lock/);
  await w.sh("echo '[broken' >> .git/config");
  expect(await refusalOf("work")).toMatch(/^UsageError: .*\.git\/config/);
});

test("a copy's work is kept under Longhaul's own ref when a branch called longhaul is in the way", async () => {
  const w = await ownersWorld({ executor: obliging }, { old: "" }, `${START}; git branch longhaul`);
  const { status, branch } = await w.run(IN_A_COPY);

  expect(status).toBe("complete");
  const text = `Git cannot have a branch ${branch} beside the branch longhaul. The work is at refs/delivered/${branch}.`;
  expect(await w.logs("notice")).toContainEqual(expect.objectContaining({ text }));
  expect(await w.sh(`git show refs/delivered/${branch}:m`)).toBe("x");
});
