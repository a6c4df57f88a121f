import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { call, finish, making, obliging, plan, shell, write } from "../support/calls.js";
import { ownersWorld } from "../support/owner.js";
import { serving } from "../support/web.js";
import { database, hasSandbox, needs, REPOSITORY, writeFiles } from "../support/world.js";

const START = "git init -q -b main; git add -A; git commit -qm start";

test("a job wants a host, is amended, completes, is followed up, and both threads' work is one branch", async (context) => {
  needs(context, hasSandbox, "a sandbox");
  const { host, url } = await serving({ "/rates": ["text/plain", "EUR 1.1\n"] });
  const download = shell(`curl -fsS ${url}/rates -o rates.txt`);
  const checks = { rates: "grep -q EUR rates.txt", docs: "grep -q rates.txt README" };
  const w = await ownersWorld(
    {
      planner: Object.entries(checks).map(([id, run]) => plan([{ id, title: `Add the ${id}`, checks: [{ run }] }])),
      executor: [
        download,
        call("ask_human", { question: `I cannot reach ${host}.` }),
        [download, finish("I could not check that the rates are today's.")],
        shell("echo See rates.txt >> README"),
        finish(),
      ],
    },
    { README: "Prices\n", "src/main": "" },
    START,
  );
  const cli = async (exitCode, ...args) => {
    const result = await w.cli(args);
    expect(result.exitCode, result.stderr).toBe(exitCode);
    return result.stdout;
  };
  await cli(3, "run", "--goal", "Add the rates.", "--check", checks.rates, "--name", w.name, "--yes");
  expect(await cli(0, "amend", w.name, "--allow-host", host)).toBe(
    `- tools.shell.network: false\n+ tools.shell.network: ${host}\n\nAmended.\n\nNext: longhaul resume ${w.name}`,
  );
  expect(await cli(0, "resume", w.name)).toContain("> I could not check that the rates are today's.");
  const { thread } = JSON.parse(await cli(0, "continue", w.name, "Mention", "them.", "--check", checks.docs, "--json"));

  expect(await cli(0, "diff", "--stat")).toMatch(/^ README \| 1 \+\n 1 file changed/);
  expect(await cli(0, "history", "--file", "README")).toMatch(
    /\nstep:1 .* docs +shell `echo See rates.txt >> README`$/,
  );
  expect(await cli(0, "diff", "step:0", "step:1")).toContain("+See rates.txt");
  expect(await cli(0, "logs", w.name, "--grep", "cannot reach")).toContain("step 2:");
  expect(await cli(0, "commit", thread, "--branch", "rates")).toMatch(
    /has 2 commits:.*Add the rates\n.*Add the docs\n/s,
  );
  await w.sh(`git clone -q -b rates . ../clone; cd ../clone; ${checks.rates} && ${checks.docs}`);
  w.model.assertFollowed();
});

test("--branch and --setup need no job file, and a flag of amend adds to what the planner proposed", async () => {
  const planner = [plan([making("m")], { done_when: [{ file: "m" }], protect: ["spec"] }), plan([making("m")])];
  const executor = [call("ask_human", { question: "More?" }), [write("m"), write("n"), finish()]];
  const w = await ownersWorld({ planner, executor }, { spec: "", ".gitignore": "built\n" }, START);
  await w.cli(["run", "--goal", "Go.", "--branch", "--setup", "touch built", "--name", w.name, "--yes"]);
  const { stdout } = await w.cli(["amend", w.name, "--check", "test -e built -a -e n", "--protect", ".gitignore"]);
  expect(stdout).toContain("+ workspace.protect: .gitignore\n+ done_when: run `test -e built -a -e n`\n\nAmended.");
  const { branch } = await w.resume();
  expect([await w.sh(`git diff --name-only main ${branch}`), w.has("built")]).toEqual(["m\nn", false]);
  expect(JSON.parse((await w.cli(["status", "--json"])).stdout).name).toBe(w.name);
});

test("killed at each write, amend, continue and commit happen once or not at all", async () => {
  const executor = (request) => (request.index === 0 ? call("ask_human", { question: "May I?" }) : obliging(request));
  const w = await ownersWorld({ executor, planner: () => plan([making("n")]) }, { kept: "" }, START);
  const { thread } = await w.run({ milestones: [making("m")] });
  const node = ["--import", join(REPOSITORY, "test/support/kill-at-write.js")];
  const killedAt = async (write, args) => (await w.cli(args, { node, env: { KILL_AT_WRITE: String(write) } })).signal;

  const amendments = async () => (await w.logs("decision")).filter(({ text }) => text.includes("amended")).length;
  let write = 1;
  for (; await killedAt(write, ["amend", w.name, "--goal", "Amended."]); write++)
    expect([write, (await w.longhaul.status(thread)).goal, await amendments()]).toEqual([write, "Do the job.", 0]);
  expect([write > 4, (await w.longhaul.status(thread)).goal, await amendments()]).toEqual([true, "Amended.", 1]);
  await w.resume();

  const followUps = () => database().query("select id from longhaul.threads where root = $1", [thread]);
  // From its first checkpoint on, a follow-up is a thread like any other.
  for (const write of [1, 2, 3, 6, 9, 12]) {
    expect(await killedAt(write, ["continue", w.name, "More."])).toBe("SIGKILL");
    expect((await followUps()).length).toBeLessThanOrEqual(1);
  }
  expect(await followUps()).toHaveLength(1);
  const followUp = await w.longhaul.continue(w.name, "More.");
  expect([followUp.status, await followUps()]).toEqual(["complete", [{ id: followUp.thread }]]);
  expect(w.asked("executor").at(-1).text).toContain("Its goal was: Amended.");

  // `commit` writes only to git, so a git that kills the command stands in.
  const git = await w.sh("command -v git");
  for (const [after, commits] of [
    ["update-index", "none"],
    ["commit-tree", "none"],
    ["update-ref", "2"],
  ]) {
    const killing = `case "$*" in *${after}*) kill -9 $(cat ${w.root}/pid);; esac`;
    writeFiles(w.root, { "bin/git": `#!/bin/sh\n${git} "$@" || exit\n${killing}` });
    chmodSync(join(w.root, "bin/git"), 0o755);
    const env = { PATH: `${w.root}/bin:${w.env.PATH}` };
    const committing = w.cli(["commit", followUp.thread, "--branch", "work"], { env });
    writeFiles(w.root, { pid: String(committing.pid) });
    const { signal } = await committing;
    expect([signal, await w.sh("git rev-list --count main..work 2> /dev/null || echo none")]).toEqual([
      "SIGKILL",
      commits,
    ]);
  }
  const tip = await w.sh("git rev-parse work");
  expect((await w.longhaul.commit(followUp.thread, { branch: "work" })).commits.at(-1).commit).toBe(tip);
});
