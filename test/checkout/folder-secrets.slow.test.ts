import { generateKeyPairSync } from "node:crypto";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { call, finish, giveUp, obliging, plan, read, shell, write } from "../support/calls.js";
import { milestones, ownersWorld, ownersWorldInPlace, undoing } from "../support/owner.js";
import { database, scratch, world } from "../support/world.js";

const KEY = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
const KEY_BODY = KEY.split("\n")[1];
const COMMIT = "git init -q; git add .gitignore; git commit -qm start";

/** All that was sent to the provider, and all that the database and its snapshots hold of the thread. */
async function everything(w) {
  const { query } = database(w.env);
  const thread = await w.thread();
  const tables = await query(
    "select table_name from information_schema.columns where table_schema = 'longhaul' and column_name = 'thread_id'",
  );
  const rows = [await query("select * from longhaul.threads where id = $1", [thread])];
  for (const { table_name } of tables)
    rows.push(await query(`select * from longhaul.${table_name} where thread_id::text = $1`, [thread]));
  const values = rows.flat().flatMap(Object.values);
  const texts = values.map((value) => (Buffer.isBuffer(value) ? value.toString() : JSON.stringify(value)));
  return [JSON.stringify(w.model.requests), ...texts, await w.stored(), await w.report()].join("\n");
}

test.for(["none", "copy"])(
  "with isolation %s, secrets reach no provider, row or snapshot, and commands get the real values",
  async (isolation) => {
    const looks = [read("api/.env"), read("deploy.pem"), call("search_files", { pattern: "TOKEN" })];
    const commands = ["grep -r = . --exclude-dir=.git", "git remote -v", "cp api/.env .env.bak"].map(shell);
    const w = await ownersWorld(
      { executor: [[...looks, ...commands, finish()], obliging] },
      {
        ".gitignore": "/.env\n",
        ".env": "NODE_ENV=development\nDB_PASSWORD=ignored-s3cr3t\n",
        "api/.env": "export TOKEN='untracked-s3cr3t'\n",
        "deploy.pem": KEY,
      },
      `${COMMIT}; git remote add origin https://me:remote-s3cr3t@git.example/a.git`,
    );
    const run = ". api/.env; echo $TOKEN; test $(echo $TOKEN | rev) = t3rc3s-dekcartnu && test -f m";
    const { status } = await w.run({ milestones: [{ id: "m", checks: [{ run }] }], workspace: { isolation } });

    expect(status).toBe("complete");
    const { latest } = w.asked("executor")[1];
    expect(latest).toContain("export TOKEN='[secret TOKEN]'");
    expect(latest).toContain("https://me:[secret GIT_REMOTE]@git.example/a.git");
    if (isolation === "none") expect(latest).toContain("./.env:NODE_ENV=development");
    const all = await everything(w);
    expect(all.match(/\w+-s3cr3t/g)).toBeNull();
    expect(all).not.toContain(KEY_BODY);
  },
);

test("a secret that the owner saves during the run is blanked, and its stand-in cannot be written over it", async () => {
  const saved = "TOKEN=late-s3cr3t\n";
  const saveAndRead = () => {
    w.write({ "new/.env.local": saved });
    return read("new/.env.local");
  };
  const overwrites = [
    write("new/.env.local", "TOKEN=[secret TOKEN]\n"),
    shell("echo 'TOKEN=[secret TOKEN]' > new/.env.local"),
  ];
  const w = await ownersWorldInPlace({ executor: [shell("true"), saveAndRead, ...overwrites, obliging] }, {});
  await w.run({ milestones });

  expect(w.asked("executor")[2].latest).toContain("TOKEN=[secret TOKEN]");
  expect(w.asked("executor")[4].latest).toContain("only stands in for a secret");
  expect(w.read("new/.env.local")).toBe(saved);
  expect(await everything(w)).not.toContain("late-s3cr3t");
});

test("a rollback brings back secret files that no snapshot holds", async () => {
  const files = { ".env": "TOKEN=kept-s3cr3t\n", id_ed25519: KEY };
  const w = await ownersWorld(undoing(shell("rm .env id_ed25519")), files);
  await w.run({ milestones });

  expect({ ".env": w.read(".env"), id_ed25519: w.read("id_ed25519") }).toEqual(files);
  expect(await everything(w)).not.toContain("kept-s3cr3t");
});

test("a secret that the owner adds to a stored file is neither stored nor lost by a rollback", async () => {
  const saved = "PORT=1\nTOKEN=added-s3cr3t\n";
  const save = () => {
    w.write({ ".env": saved });
    return write("a");
  };
  const script = { planner: [plan(milestones)], executor: [save, giveUp("undo"), obliging] };
  const w = await ownersWorld(script, { ".env": "PORT=1\n" });
  await w.run({ milestones });

  expect({ env: w.read(".env"), hasWork: w.has("a") }).toEqual({ env: saved, hasWork: false });
  expect(await everything(w)).not.toContain("added-s3cr3t");
});

test("--reveal shows and stores only the files that it names, and snapshots hold a key that git tracks", async () => {
  const w = await ownersWorld(
    { executor: [shell("cat .env .env.test"), obliging] },
    { ".gitignore": "", ".env": "TOKEN=real-s3cr3t\n", ".env.test": "TOKEN=test-s3cr3t\n", "fixture.pem": KEY },
    `${COMMIT}; git add fixture.pem`,
  );
  await w.cli([...w.runArgs({ milestones }), "--reveal", ".env.test"]);

  expect(w.asked("executor")[1].latest).toContain("TOKEN=[secret TOKEN]\nTOKEN=test-s3cr3t");
  expect(await w.stored()).toContain(KEY_BODY);
  expect(await everything(w)).not.toContain("real-s3cr3t");
});

test("a branch holds a key that the model made, and none of the owner's secret files", async () => {
  const executor = [write("fixture.pem", KEY), shell("echo PORT=1 >> .env; cp .env .env.bak"), obliging];
  const w = await ownersWorld({ executor }, { ".gitignore": "", ".env": "TOKEN=real-s3cr3t\n" }, COMMIT);
  const { branch } = await w.run({ milestones, workspace: { isolation: "copy" } });
  expect(await w.sh(`git ls-tree --name-only ${branch}`)).toBe(".gitignore\nfixture.pem\nm");
});

test("the home folder, a link to it and the folders above it are refused as workspaces", async () => {
  const w = await world();
  const link = join(scratch(), "link");
  symlinkSync(w.folder, link);
  const home = await world({}, {}, { HOME: w.folder });
  for (const path of [w.folder, link, w.root, "/"])
    await expect(home.run({ milestones, workspace: { path } })).rejects.toThrow(/workspace.path: .* your home folder/);

  const refused = await w.cli(["run", "--goal", "Tidy up."], { env: { HOME: w.folder } });
  expect(refused).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("is your home folder") });
});

test("a stored thread whose workspace is the home folder stops before it calls a model", async () => {
  const w = await world({ executor: [shell("true")] });
  await w.run({ milestones, budget: { steps: 1 } });
  const { stdout } = await w.cli(["resume", w.name, "--budget", "steps=9", "--json"], { env: { HOME: w.folder } });

  expect(JSON.parse(stdout)).toMatchObject({
    status: "failed",
    reason: expect.stringContaining("is your home folder"),
  });
  expect(w.model.requests).toHaveLength(1);
});
