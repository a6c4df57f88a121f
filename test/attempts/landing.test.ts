import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { finish, obliging, shell, write } from "../support/calls.js";
import { ask, edit, FILES, START, TEXT } from "../support/landing.js";
import { milestones, ownersWorld } from "../support/owner.js";

/* The model works in a checkout, and the owner goes on working in their folder. */

test("nothing reaches the folder until the job is complete, and then its checkout is deleted", async () => {
  const work = shell("pwd > where; rm other; mkdir empty; echo key > key; chmod 600 key");
  const w = await ownersWorld({ executor: [[work, edit("one", "ONE")], ask, obliging] }, FILES, START);
  const { checkout, workspace } = await w.run({ milestones });
  expect([await w.sh("git status --short"), workspace]).toEqual(["", w.folder]);
  expect(readFileSync(join(checkout, "text"), "utf8")).toMatch(/^ONE/);
  expect((await w.longhaul.diff(w.name)).patch).toContain("+ONE");
  expect((await w.cli(["status", w.name])).stdout).toContain(`The work is in ${checkout}`);

  await w.decide("answer", "Yes.");
  expect(await w.resume()).not.toHaveProperty("checkout");
  expect(await w.sh("git status --short")).toBe(" D other\n M text\n?? key\n?? m\n?? where");
  expect({
    mode: statSync(join(w.folder, "key")).mode & 0o777,
    hasEmptyFolder: w.has("empty"),
    hasCheckout: existsSync(checkout),
  }).toEqual({ mode: 0o600, hasEmptyFolder: true, hasCheckout: false });
});

test("what the owner saves and commits during a command stays, whatever the command deletes", async () => {
  const saving = async () => {
    await w.sh("echo MINE > .env.local; echo more >> .env; echo seven >> text; git commit -qam mine; echo new > new");
    return [shell("git clean -qfdx; rm -rf .env build"), edit("one", "ONE")];
  };
  const files = { ...FILES, ".env": "A=1\n", "build/release.keystore": "KEY" };
  const w = await ownersWorld({ executor: [saving, obliging] }, files, START);
  const done_when = [{ run: "grep -q more .env && test -f .env.local -a -f new -a -f build/release.keystore" }];
  expect((await w.run({ milestones, done_when })).status).toBe("complete");
  expect(await w.sh("cat .env .env.local build/* text new")).toBe(
    `A=1\nmore\nMINE\nKEY${TEXT.replace("one", "ONE")}seven\nnew`,
  );
  const { patch, files: changed } = await w.longhaul.diff(w.name);
  expect([changed.map(({ path }) => path), patch]).toEqual([["m", "text"], expect.stringContaining("+ONE")]);
  expect(patch).not.toContain("+seven");
});

test("a conflict goes to the model, although the checks pass without its change", async () => {
  const clashing = () => w.sh("sed -i s/two/MINE/ text").then(() => [edit("two", "MODEL"), write("m"), finish()]);
  const w = await ownersWorld({ executor: [clashing, [edit("MINE", "MINE+MODEL"), finish()]] }, FILES, START);
  expect((await w.run({ milestones })).status).toBe("complete");
  expect(w.asked("executor")[1].latest).toMatch(/changed the same part of these files as you: text.*\+MODEL/s);
  expect(w.read("text")).toBe(TEXT.replace("two", "MINE+MODEL"));
  expect(await w.logs("setback")).toEqual([]);
});
