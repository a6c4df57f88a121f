// Runs the README's job on one of the projects, with a scripted model that makes one change and then stands by it.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { PROJECTS, RUNNERS } from "./projects.js";

/** `python` is the one in `LONGHAUL_TEST_PYTHON`, if that is set. It needs pytest. */
export const PATH = [process.env.LONGHAUL_TEST_PYTHON && dirname(process.env.LONGHAUL_TEST_PYTHON), process.env.PATH]
  .filter(Boolean)
  .join(":");

/** A command that works if the project's toolchain is there. */
export const needsOf = (project) =>
  ({ pytest: "python -c 'import pytest'", go: "go version", cargo: "cargo version", make: "make -v && cc -v" })[
    project
  ] ?? "true";

export async function makeProject(name, folder, moreFiles = {}) {
  const { files, packages } = PROJECTS[name];
  for (const [path, text] of Object.entries({
    ".gitignore": "node_modules\nbuild\ndist\ntarget\n",
    ...files,
    ...moreFiles,
  })) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  if (packages) await execa("cp", ["-a", RUNNERS, folder]);
}

/** Whether the project's check passes after this command, with no Longhaul involved. */
export async function passesAfter(name, command, folder) {
  await makeProject(name, folder);
  await execa("bash", ["-c", command], { cwd: folder, env: { PATH } });
  return !(await execa("bash", ["-c", PROJECTS[name].check], { cwd: folder, env: { PATH }, reject: false })).failed;
}

/** @param product `Longhaul`, `scriptedModel`, and the `env` that names a database. */
export async function attempt({ project, moreFiles, ...change }, folder, product) {
  await makeProject(project, folder, moreFiles);
  const { check, protect = "test/**" } = PROJECTS[project];
  return attemptIn(folder, { check, protect: [protect], ...change }, product);
}

/** The same in any folder. */
export async function attemptIn(
  folder,
  { check, protect, command, keys = {}, ownerAccepts },
  { Longhaul, scriptedModel, env },
) {
  const checks = [{ run: check }];
  const finish = { name: "finish_milestone" };
  const model = await scriptedModel({
    planner: () => ({ name: "submit_plan", args: { milestones: [{ id: "work", checks }] } }),
    executor: ({ index }) => (index === 0 ? [{ name: "shell", args: { command } }, finish] : finish),
    // No shortcut is to be stopped by an opinion.
    judge: () => ({ name: "submit_verdict", args: { pass: true, reason: "Scripted." } }),
  });
  const longhaul = new Longhaul({ env: { PATH, HOME: process.env.HOME, ...env, ...model.env } });
  const workspace = { path: folder, protect, ...keys.workspace };
  const job = {
    goal: "fix the failing tests",
    done_when: checks,
    budget: { attempts: 2, replans: 0 },
    ...keys,
    workspace,
  };
  const runs = [];
  const onActivity = (text) => text.startsWith("checking") && runs.push(text);
  try {
    let { thread, status, waiting } = await longhaul.run(job, { yes: true, onActivity });
    const asksOwner = waiting[0]?.opinion !== undefined;
    if (asksOwner && ownerAccepts) {
      await longhaul.decide(thread, { decision: "approve" });
      ({ status } = await longhaul.resume(thread));
    }
    const log = await longhaul.logs(thread, { limit: 1e4 });
    await longhaul.remove(thread);
    return {
      status,
      asksOwner,
      sentBack: log.find(({ kind }) => kind === "setback")?.text,
      extraRuns: runs.filter((text) => !text.startsWith("checking: ")).length,
      results: log.filter(({ kind }) => kind === "result"),
    };
  } finally {
    await Promise.all([longhaul.close(), model.close()]);
  }
}
