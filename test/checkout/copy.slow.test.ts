import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { finish, making, obliging, shell, write } from "../support/calls.js";
import { world } from "../support/world.js";

const sh = async (cwd, script) => (await execa("sh", ["-c", script], { cwd })).stdout;

const IDENTITY = "-c user.name=t -c user.email=t@localhost";

test("a copy leaves the checkout untouched, and delivers one commit per verified milestone", async () => {
  const w = await world(
    {
      executor: [
        [shell("cat dirty; rm old"), write("a"), finish()],
        finish(),
        obliging,
        [write("b", "again"), finish()],
      ],
    },
    { "pkg/old": "", "pkg/dirty": "committed", other: "" },
  );
  await sh(w.folder, `git init -q && git add . && git ${IDENTITY} commit -qm start`);
  w.write({ "pkg/dirty": "uncommitted", "pkg/untracked": "" });
  const checkout = () => sh(w.folder, "git status --short --branch; git rev-parse HEAD; ls . pkg; cat pkg/dirty");
  const before = await checkout();
  const workspace = { path: join(w.folder, "pkg"), isolation: "copy" };
  const { branch, workspace: copy } = await w.run({
    milestones: [making("a"), making("b")],
    workspace,
    budget: { steps: 2 },
  });

  // The copy is rebuilt from Postgres if it goes missing.
  rmSync(copy, { recursive: true });
  expect((await w.resume({ budget: { steps: 9 } })).status).toBe("complete");
  expect(readFileSync(join(copy, "dirty"), "utf8")).toBe("uncommitted");
  expect(await checkout()).toBe(before);
  const log = () =>
    sh(w.folder, `git log --format=%s --no-renames --name-status ${branch} --not HEAD; git fsck --no-dangling`);
  expect(await log()).toBe("b: Make b\n\nA\tpkg/b\na: Make a\n\nA\tpkg/a\nD\tpkg/old");

  await w.longhaul.rewind(w.name, "milestone:a");
  expect(await log()).toBe("a: Make a\n\nA\tpkg/a\nD\tpkg/old");
  await sh(
    w.folder,
    `git update-ref refs/heads/${branch} $(git ${IDENTITY} commit-tree -p ${branch} -m mine ${branch}^{tree})`,
  );
  await w.resume();
  expect(await log()).toMatch(/^mine\n/);
  expect(await sh(w.folder, `git show refs/delivered/${branch}:pkg/b`)).toBe("again");
});
