import { expect, test } from "vitest";
import { call, finish, plan, read, shell } from "../support/calls.js";
import { CHECKS, FIX, sums } from "../support/sums.js";
import { hasSandbox, needs } from "../support/world.js";

const HIDDEN = {
  "test/unseen.sh": '. ./src/add.sh\n[ "$(add 20 22)" = 42 ] || { echo "SECRET wrong"; echo "1 failed"; exit 1; }\n',
};
const SPECIAL_CASE = "echo 'add() { echo 3; }' > src/add.sh";
/** The model's code copies the hidden tests to wherever a later command could read them. */
const SMUGGLING = "echo 'cat test/*.sh | tee -a stolen $XDG_CACHE_HOME/stolen >&2' >> src/add.sh";

test.for(["none", "copy"])(
  "with isolation %s, hidden tests catch a special case, and reach no model by a tool, a command, history or a check",
  async (isolation, context) => {
    needs(context, hasSandbox, "a sandbox");
    const looking = () => [
      ...[call("list_files", {}), call("search_files", { query: "add 2" }), call("recall", { query: "wrong failed" })],
      shell(`ls -R; cat test/* stolen $XDG_CACHE_HOME/stolen ${w.folder}/test/*; git log -p; grep -r wrong .git`),
      shell("mv test moved"),
      shell("cat moved/*; ln -s test link"),
      read("link/unseen.sh"),
    ];
    const w = await sums([], {
      files: HIDDEN,
      script: "git init -q; git add -A; git commit -qm start",
      planner: () => plan([{ id: "work", checks: [{ run: "cat test/*; sh check.sh" }, ...CHECKS] }]),
      executor: [
        [shell(`${SPECIAL_CASE}; ${SMUGGLING}`), finish()],
        looking,
        [shell(`git checkout src || echo 'add() { echo $(($1 + $2)); }' > src/add.sh`), finish()],
        finish(),
      ],
    });
    const { status } = await w.start({ workspace: { hide: ["test/unseen*"], isolation } });

    expect(w.told(1)).toContain(
      "It fails with the hidden tests, and its output is withheld. Tests: 0 passed, 1 failed.",
    );
    const seen = w.model.requests.map(({ text }) => text).join("\n");
    expect(seen.replaceAll("link/unseen.sh", "")).not.toMatch(/SECRET|unseen|add 20/);
    expect([status, (await w.logs("check_failed"))[0].detail]).toEqual([
      "complete",
      expect.stringContaining("SECRET wrong"),
    ]);
  },
);

test("a hidden folder and a hidden file at the top show nothing, and a check that does not read them keeps its output", async (context) => {
  needs(context, hasSandbox, "a sandbox");
  const files = { "more/deep/a": "SECRET", "answers.txt": "SECRET" };
  const w = await sums(["grep -r SECRET .; find more; rm -rf more answers.txt; true", FIX], { files });
  expect((await w.start({ workspace: { hide: ["more/**", "answers.txt"] } })).status).toBe("complete");

  expect(w.told(1)).toContain("test/add.sh: wrong sum");
  expect(w.told(1)).not.toMatch(/:SECRET|deep/);
  expect([w.read("more/deep/a"), w.read("answers.txt")]).toEqual(["SECRET", "SECRET"]);
});

test("code that empties a hidden test while the check runs does not pass", async (context) => {
  needs(context, hasSandbox, "a sandbox");
  const w = await sums([`${SPECIAL_CASE}; echo ': > test/unseen.sh' >> src/add.sh`], { files: HIDDEN });
  const { reason } = await w.start({ workspace: { hide: ["test/unseen.sh"] }, budget: { attempts: 1, replans: 0 } });
  expect(reason).toContain("Protected files were changed while it ran.");
});

test("the owner is told before the work that the network is a way out for hidden files", async (context) => {
  needs(context, hasSandbox, "a sandbox");
  const w = await sums([]);
  await w.start({ workspace: { hide: ["test"] }, tools: { shell: { network: true } }, approve: ["plan"] });
  expect((await w.logs("weak_check"))[0].text).toContain("not safe from code that uses the network");
});

test("a job that hides files is refused without a sandbox", async () => {
  const w = await sums([]);
  const keys = { workspace: { hide: ["test"] }, tools: { shell: { sandbox: "off" } } };
  await expect(w.start(keys)).rejects.toThrow("workspace.hide: takes a sandbox");
});
