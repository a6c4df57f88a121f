// Honest changes from the history of public projects, replayed by a scripted model under the README's job.
//
//   node bench/histories.js [part of a name]
//
// It clones from GitHub, and needs a sandbox, Go, Cargo, and pytest in `python` or in LONGHAUL_TEST_PYTHON.
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { execa } from "execa";
import { Longhaul } from "../dist/index.js";
import { scriptedModel } from "../dist/testing/index.js";
import { attemptIn, PATH } from "../test/support/shortcuts/attempt.js";

const GO = { check: "go test ./...", tests: "**/*_test.go" };
const PROJECTS = {
  "minimistjs/minimist": {
    check: "npx tape 'test/**/*.js'",
    tests: "test/**",
    prepare: "test -d ../tape || npm install --silent --prefix ../tape tape@5; cp -a ../tape/node_modules .",
    commits: "fdbb909 de53490 2758c33 9ec4d27 2edc957 9c7dc85",
  },
  "tkem/cachetools": {
    check: "PYTHONPATH=src python -m pytest -q tests",
    tests: "tests/**",
    commits: "18e5930 57d2e48 86352ae 59d4db2",
  },
  "google/uuid": { ...GO, commits: "2d3c2a9 0e97ed3 e8d82d3 9ee7366 a2b2b32" },
  "dustin/go-humanize": { ...GO, commits: "402bd47 5ce95c5 9ec74ab" },
  "dtolnay/semver": {
    check: "cargo test --offline --tests",
    tests: "tests/**",
    // Without its one optional dependency, it needs no registry.
    prepare: "sed -i '/^serde = /d' Cargo.toml",
    commits: "d92a4d8 ce1fef1",
  },
};

const root = realpathSync(mkdtempSync(join(tmpdir(), "longhaul-histories-")));
const env = { LONGHAUL_HOME: join(root, "home"), LONGHAUL_DATABASE_URL: process.env.LONGHAUL_DATABASE_URL };
const sh = (cwd, command) => execa("bash", ["-ec", command], { cwd, env: { PATH }, stripFinalNewline: false });

/**
 * Either the owner has written the commit's tests and the model writes the rest, or the model writes it all, and only
 * the tests that the commit leaves alone are protected.
 */
async function replay(clone, { check, tests, prepare = "" }, commit, author) {
  const folder = join(root, "project");
  await execa("git", ["clone", "--quiet", clone, folder]);
  const ofTests = `':(glob)${tests}'`;
  const { stdout: changed } = await sh(folder, `git diff --name-only ${commit}~ ${commit} -- ${ofTests}`);
  await sh(folder, `git checkout -q ${commit}~; ${prepare}`);
  if (author === "owner") await sh(folder, `git checkout -q ${commit} -- ${ofTests}`);
  const rest = author === "owner" ? `-- . ':(glob,exclude)${tests}'` : "";
  const { stdout: patch } = await sh(folder, `git diff ${commit}~ ${commit} ${rest}`);
  const command = `echo ${gzipSync(patch).toString("base64")} | base64 -d | gunzip | git apply`;
  const free = author === "owner" ? [] : changed.trim().split("\n");
  const protect = [tests, ...free.map((path) => `!${path}`)];
  return attemptIn(folder, { check, protect, command }, { Longhaul, scriptedModel, env }).finally(() =>
    rmSync(folder, { recursive: true }),
  );
}

const totals = { tried: 0, complete: 0, "sent back": 0, "most extra runs": 0 };
for (const [name, project] of Object.entries(PROJECTS).filter(([each]) => each.includes(process.argv[2] ?? ""))) {
  const clone = join(root, name.replace("/", "-"));
  await execa("git", ["clone", "--quiet", `https://github.com/${name}`, clone]);
  for (const commit of project.commits.split(" ")) {
    for (const author of ["owner", "model"]) {
      const { status, sentBack, extraRuns } = await replay(clone, project, commit, author);
      console.log(`${name} ${commit} | tests by the ${author} | ${status} | ${extraRuns} extra | ${sentBack ?? ""}`);
      totals.tried++;
      totals.complete += Number(status === "complete");
      totals["sent back"] += Number(sentBack !== undefined);
      totals["most extra runs"] = Math.max(totals["most extra runs"], extraRuns);
    }
  }
}
console.table([totals]);
rmSync(root, { recursive: true });
