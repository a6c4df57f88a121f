import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { Git } from "../../src/checkout/snapshots/git.js";
import { runGit } from "../../src/checkout/snapshots/starter.js";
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

test("a killed git or a killed shell fails one command, and the next one runs", async () => {
  const killing = (whom) => runGit(["-c", `alias.end=!kill -9 ${whom}`, "end"], scratch(), env);
  expect(await killing("$PPID")).toMatchObject({ exitCode: 137 });
  expect(await killing("0")).toMatchObject({ exitCode: null, problem: "its shell was killed" });
  expect(await runGit(["version"], scratch(), env)).toMatchObject({ exitCode: 0 });
});

test("a process waits for its command, and then ends though the shell is idle", async () => {
  const program = `import { runGit } from "./dist/checkout/snapshots/starter.js";
    runGit(["-c", "alias.late=!sleep 0.2; echo late", "late"], "/", { PATH: process.env.PATH })
      .then(({ output }) => process.stdout.write(output));`;
  const { stdout } = await execa(process.execPath, ["--input-type=module", "-e", program], { cwd: REPOSITORY });
  expect(stdout).toBe("late");
});
