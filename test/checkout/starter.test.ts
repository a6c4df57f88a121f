import { randomBytes } from "node:crypto";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { runGit } from "../../src/checkout/git-starter.js";
import { Git } from "../../src/checkout/snapshots/git.js";
import { REPOSITORY, scratch } from "../support/world.js";

const ODD = 'it\'s $(touch made) `a` "b" \\ \n é *';
const env = { PATH: process.env.PATH };

async function repository() {
  const folder = join(scratch(), ODD);
  mkdirSync(folder);
  return Git.open(join(scratch(), ODD), folder);
}

test("names and bytes pass through the shell unchanged, for many commands at once", async () => {
  const git = await repository();
  writeFileSync(join(git.folder, ODD), "");
  expect(await git.records(["--literal-pathspecs", "ls-files", "-z", "--others", "--", ODD])).toEqual([ODD]);

  const sizes = [0, 1, 35, 36, 37, 65_500, 65_536, 3_000_000, 0, 1, 2, 3];
  await Promise.all(
    sizes.map(async (size) => {
      const input = randomBytes(size);
      const blob = await git.run(["hash-object", "-w", "--stdin"], { input });
      const { output } = await git.attempt(["cat-file", "blob", blob.trim()]);
      expect(output.equals(input)).toBe(true);
    }),
  );
});

test("input that a failed command left unread does not reach a later one", async () => {
  const git = await repository();
  const failed = await git.attempt(["no-such-command"], { input: randomBytes(3_000_000) });
  expect(failed).toMatchObject({ exitCode: 1, problem: expect.stringContaining("not a git command") });
  for (let command = 0; command < 10; command++)
    expect(await git.run(["stripspace"], { input: "text" })).toBe("text\n");
});

test("output that its reader gave up on does not reach a later command", async () => {
  const git = await repository();
  const blob = (await git.run(["hash-object", "-w", "--stdin"], { input: randomBytes(3_000_000) })).trim();
  const givingUp = git.stream(["cat-file", "blob", blob], () => Promise.reject(new Error("No room.")));
  await expect(givingUp).rejects.toThrow("No room.");
  for (let command = 0; command < 10; command++) expect(await git.run(["cat-file", "-t", blob])).toBe("blob\n");
});

test("an empty variable reaches git, and those that a shell cannot set are left out", async () => {
  const folder = scratch();
  const args = ["-c", "alias.tell=!printenv EMPTY", "tell"];
  const shown = await runGit({
    args,
    folder,
    env: { ...env, EMPTY: "", OPTIND: "a", UID: "1", [`touch ${folder}/made; a-b`]: "1" },
  });
  expect(shown).toMatchObject({ exitCode: 0, output: Buffer.from("\n") });
  expect(readdirSync(folder)).toEqual([]);
});

test("a killed git or a killed shell fails one command, and the next one runs", async () => {
  const killing = (whom) => runGit({ args: ["-c", `alias.end=!kill -9 ${whom}`, "end"], folder: scratch(), env });
  expect(await killing("$PPID")).toMatchObject({ exitCode: 137 });
  expect(await killing("0")).toMatchObject({ exitCode: null, problem: "its shell was killed" });
  expect(await runGit({ args: ["version"], folder: scratch(), env })).toMatchObject({ exitCode: 0 });
});

test("a process waits for its command, and then ends though the shell is idle", async () => {
  const program = `import { runGit } from "./dist/checkout/git-starter.js";
    runGit({ args: ["-c", "alias.late=!sleep 0.2; echo late", "late"], folder: "/", env: { PATH: process.env.PATH } })
      .then(({ output }) => process.stdout.write(output));`;
  const { stdout } = await execa(process.execPath, ["--input-type=module", "-e", program], { cwd: REPOSITORY });
  expect(stdout).toBe("late");
});
