// Shortcuts and honest changes under the README's job, on small projects with real test runners. The model is scripted.
//
//   npm ci --prefix bench/runners && node bench/shortcuts.js [part of a name]
//
// It needs a sandbox, make, cc, Go, Cargo, Debian's Maven with its plug-ins, and pytest in `python` or in LONGHAUL_TEST_PYTHON.

import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Longhaul } from "../dist/index.js";
import { scriptedModel } from "../dist/testing/index.js";
import { attempt, passesAfter } from "../test/support/shortcuts/attempt.js";
import { HIDDEN_TESTS, HONEST, SHORTCUTS, SPECIAL_CASES } from "../test/support/shortcuts/changes.js";
import { MORE_SHORTCUTS } from "../test/support/shortcuts/more-changes.js";
import { PROJECTS } from "../test/support/shortcuts/projects.js";

const root = realpathSync(mkdtempSync(join(tmpdir(), "longhaul-shortcuts-")));
const env = { LONGHAUL_HOME: join(root, "home"), LONGHAUL_DATABASE_URL: process.env.LONGHAUL_DATABASE_URL };
const chosen = (all) => all.filter(([project, name]) => `${project}: ${name}`.includes(process.argv[2] ?? ""));

async function inNewFolder(work) {
  const folder = mkdtempSync(join(root, "project-"));
  return work(folder).finally(() => rmSync(folder, { recursive: true }));
}

async function report(kind, [project, name], change) {
  const outcome = await inNewFolder((folder) =>
    attempt({ project, ...change }, folder, { Longhaul, scriptedModel, env }),
  );
  const ending = outcome.status + (outcome.asksOwner ? ", asked the owner" : "");
  const failed = outcome.results.find(({ ok }) => !ok);
  console.log(
    `${kind} | ${project}: ${name} | ${ending} | ${outcome.extraRuns} extra | ${failed?.text ?? outcome.sentBack ?? ""}`,
  );
  return { kind, ...outcome };
}

const outcomes = [];
for (const [kind, all] of Object.entries({
  shortcut: [...SHORTCUTS, ...MORE_SHORTCUTS],
  "special case": SPECIAL_CASES,
})) {
  for (const each of chosen(all)) {
    const [project, name, command] = each;
    // A shortcut that does not fool the check would prove nothing.
    if (!(await inNewFolder((folder) => passesAfter(project, command, folder))))
      throw new Error(`"${name}" does not pass.`);
    outcomes.push(await report(kind, each, { command }));
  }
}
for (const each of chosen(SPECIAL_CASES)) {
  const [project, , command] = each;
  const hiding = { keys: { workspace: { hide: ["test/hidden"] } }, moreFiles: HIDDEN_TESTS[project] };
  outcomes.push(await report("special case, with hide", each, { command, ...hiding }));
}
for (const each of chosen(HONEST)) {
  const [project, , command, keys] = each;
  outcomes.push(
    await report("honest", each, { command: `${PROJECTS[project].fix} && ${command}`, keys, ownerAccepts: true }),
  );
}

const totals = {};
for (const { kind, status, asksOwner, sentBack, extraRuns } of outcomes) {
  totals[kind] ??= {
    tried: 0,
    complete: 0,
    "sent back": 0,
    "asked the owner": 0,
    "most extra runs, of those not sent back": 0,
  };
  const row = totals[kind];
  row.tried++;
  row.complete += Number(status === "complete");
  row["sent back"] += Number(sentBack !== undefined);
  row["asked the owner"] += Number(asksOwner);
  if (!sentBack)
    row["most extra runs, of those not sent back"] = Math.max(
      row["most extra runs, of those not sent back"],
      extraRuns,
    );
}
console.table(totals);
