import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loggedIn } from "../../src/checkout/repository/origin.js";
import { OwnersGit } from "../../src/checkout/repository/owners-git.js";
import { ownersHome, shellOf } from "../support/repositories.js";
import { scratch } from "../support/world.js";

test("git gets the token for its own host alone, and the owner's helper never stores it", async () => {
  const home = ownersHome(scratch());
  await shellOf(home)(home, "git config --global credential.helper store");
  const git = loggedIn(new OwnersGit(home, { HOME: home }), "https://git.example/a/b", {
    host: "git.example",
    token: "made-up",
  });
  const login = await git.run(["credential", "fill"], "url=https://git.example/a/b\n");
  expect(login).toContain("password=made-up");
  await git.run(["credential", "approve"], `${login}\n`);
  expect(existsSync(join(home, ".git-credentials"))).toBe(false);
  await expect(git.run(["credential", "fill"], "url=https://other.example/a/b\n")).rejects.toThrow("prompts disabled");
});
