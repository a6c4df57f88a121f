import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { call } from "../support/calls.js";
import { CHECKED, fixing, planner, shop } from "../support/forge/shop.js";
import { database } from "../support/world.js";

const FAULTS = Number(process.env.LONGHAUL_TEST_ROUNDS ?? 7);
const KINDS = ["kill before", "kill before", "kill after", "lose after"];

test(`${FAULTS} kills and lost replies around pushes, pull requests and comments make none twice and lose none`, {
  timeout: 30_000 * FAULTS,
}, async () => {
  const executor = (request) =>
    request.text.includes("Go ahead") ? fixing(request) : call("ask_human", { question: "May I?" });
  const w = await shop({ planner, executor });
  const { query } = database(w.env);
  const kinds = fc.sample(fc.noBias(fc.constantFrom(...KINDS)), { seed: 28, numRuns: FAULTS });
  const met = {};
  let running;

  /** Uses up the next fault if it is for this moment. */
  function faultAt(what, when) {
    if (!kinds[0]?.endsWith(when)) return undefined;
    const kind = kinds.shift();
    met[`${what}: ${kind}`] = (met[`${what}: ${kind}`] ?? 0) + 1;
    if (kind.startsWith("kill")) running.kill("SIGKILL");
    return "drop";
  }
  w.hub.intercept = (route, when) =>
    /^POST .*\/(pulls|comments)$/.test(route) ? faultAt(route.split("/").at(-1), when) : undefined;

  // Each of the repository's hooks asks what to do. To drop a push, it ends the process that receives it.
  const [asked, told] = ["asked", "told"].map((name) => join(w.root, name));
  for (const [hook, when] of Object.entries({ "pre-receive": "before", "post-receive": "after" })) {
    const script = `echo ${when} > ${asked}.new; mv ${asked}.new ${asked}; until [ -s ${told} ]; do sleep 0.02; done
      word=$(cat ${told}); rm ${told}; [ $word = go ] || { kill -9 $PPID; exit 1; }`;
    writeFileSync(join(w.hub.git("rev-parse", "--absolute-git-dir"), "hooks", hook), `#!/bin/sh\n${script}\n`, {
      mode: 0o755,
    });
  }
  const hooks = setInterval(() => {
    if (!existsSync(asked)) return;
    const when = readFileSync(asked, "utf8").trim();
    rmSync(asked);
    writeFileSync(told, faultAt("push", when) ?? "go");
  }, 20);

  async function runUntil(wanted, number) {
    for (;;) {
      running = w.cli(["run", "--issue", String(number), ...CHECKED, "--pr", "--yes"]);
      const { exitCode, signal, stdout, stderr } = await running;
      if (exitCode === wanted) return;
      expect(signal, stdout + stderr).toBe("SIGKILL");
      // The stand-in has dealt with the killed process's request, so the next need not wait to be sure of that.
      await query("update longhaul.effects set at = at - interval '1 minute' where state = 'intent'");
    }
  }
  const issues = [];
  while (kinds.length > 0) {
    const number = w.hub.open("Fix it");
    issues.push(number);
    await runUntil(3, number);
    w.hub.say(number, "owner", "/longhaul answer Go ahead");
    await runUntil(0, number);
  }
  clearInterval(hooks);

  const branches = issues.map((number) => `longhaul/issue-${number}`);
  expect(w.hub.pulls.map(({ head }) => head.ref)).toEqual(branches);
  expect(issues.map((number) => w.hub.posted(number).length)).toEqual(issues.map(() => 1));
  for (const branch of branches) {
    expect(w.hub.git("reflog", branch).split("\n")).toHaveLength(1);
    expect(w.hub.git("rev-list", "--count", `main..${branch}`)).toBe("1");
  }
  expect(w.asked("executor")).toHaveLength(2 * issues.length);
  if (process.env.LONGHAUL_TEST_ROUNDS) console.log(`${issues.length} issues`, met);
});
