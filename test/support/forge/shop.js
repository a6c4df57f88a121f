// A clone of a small project whose origin is a real bare repository, behind the stand-in for GitHub.
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { call, finish, plan, write } from "../calls.js";
import { ownersHome, shellOf } from "../repositories.js";
import { ownDatabase, scratch, world } from "../world.js";
import { githubStandIn } from "./github.js";

const FILES = {
  "test/run.sh": "! grep -rs broken src\n",
  "src/price": "one\ntwo\nthree\nfour\nfive\nsix\nseven\n",
  ".gitignore": "ignored\n",
};

export const CHECKED = ["--check", "sh test/run.sh", "--protect", "test"];

/** The number of the issue that a request is about. */
export const issueOf = ({ text }) => Number(/^Issue (\d+), by/m.exec(text)?.[1]);

/** Plans one milestone for an issue, whose check asks for a file that is named after it. */
export const planner = (request) => plan([{ id: "fix", checks: [{ run: `grep -q fixed src/${issueOf(request)}` }] }]);
export const fixing = (request) => [write(`src/${issueOf(request)}`, "fixed\n"), finish()];
const judge = () => call("submit_verdict", { pass: true, reason: "It is sound." });

export async function shop(script, files = {}) {
  // An issue's thread is named after it, so each test has a database to itself.
  const database = await ownDatabase();
  onTestFinished(() => database.drop());
  const root = scratch();
  const [home, bare] = [ownersHome(root), join(root, "origin.git")];
  const run = shellOf(home);
  await run(root, "git init -q --bare origin.git && git -C origin.git config core.logAllRefUpdates true");
  const hub = await githubStandIn(bare);
  onTestFinished(() => {
    hub.close();
    expect(hub.misfits).toEqual([]);
  });
  const w = await world({ judge, ...script }, { ...FILES, ...files }, { ...database.env, ...hub.env, HOME: home });
  const sh = (lines) => run(w.folder, lines);
  await sh(
    `git init -q && git add -A && git commit -qm Start && git remote add origin ${bare} && git push -q origin main`,
  );

  return {
    ...w,
    hub,
    sh,
    /** Runs a script in a fresh clone of a branch. */
    inClone: (branch, lines) => run(scratch(), `git clone -q --branch ${branch} ${bare} . && ${lines}`),
    /** The command's result, which must come with this exit code. */
    async json(args, exitCode = 0, options = undefined) {
      const result = await w.cli([...args, "--json"], options);
      expect(result.exitCode, result.stderr + result.stdout).toBe(exitCode);
      return JSON.parse(result.stdout);
    },
  };
}
