import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { call, making, obliging, read, shell, write } from "../support/calls.js";
import { outside } from "../support/folders.js";
import { doing, each, itemOf } from "../support/items.js";
import { isFirstCall } from "../support/parallel.js";
import { serving } from "../support/web.js";
import { hasSandbox, needs, scratch, suite, world } from "../support/world.js";

beforeEach((context) => needs(context, hasSandbox, "a sandbox"));

const milestones = [making("m")];
const asking = (wanted) => call("request_access", { ...wanted, why: "The build needs it." });

async function socket() {
  const path = join(scratch(), "db.sock");
  const server = createServer((_, response) => response.end("pong"));
  await once(server.listen(path), "listening");
  onTestFinished(() => void server.close());
  return { path, ping: `curl -sS --unix-socket ${path} http://db/` };
}

test("an allowed path can be read and not changed, and an allowed socket answers", async () => {
  const [data, db] = [outside({ rows: "1,2" }), await socket()];
  const calls = [shell(`cat ${data}/rows`), read(`${data}/rows`), shell(`touch ${data}/rows`), shell(db.ping)];
  const w = await world({ executor: [calls, obliging] });
  await w.cli([...w.runArgs({ milestones }), "--allow-path", data, "--allow-host", `unix:${db.path}`]);
  const expected = ["1,2", "1,2", "Read-only file system", "pong"];
  expect((await w.results()).slice(0, 4)).toEqual(expected.map((text) => expect.stringContaining(text)));
});

test("each refusal says how to ask, and one approval lets the same call through", async () => {
  const [data, db, web] = [outside({ rows: "1,2" }), await socket(), await serving({ "*": ["text/plain", "hello"] })];
  const tries = [shell(`cat ${data}/rows`), shell(db.ping), shell(`curl -sS ${web.url}`), write("test/a", "new")];
  const requests = [{ path: data }, { host: `unix:${db.path}` }, { host: web.host }, { file: "test/a" }];
  const executor = [tries, ...requests.map((wanted, at) => [asking(wanted), tries[at]]), obliging];
  const w = await world({ executor }, { "test/a": "old", "test/b": "old" });
  const done_when = [{ run: `${db.ping} && grep new test/a` }];

  let status = await w.run({ milestones, done_when, workspace: { protect: ["test"] } }, { yes: true });
  expect(await w.results()).toEqual(Array(4).fill(expect.stringContaining("request_access")));
  for (const wanted of requests) {
    expect(status).toMatchObject({ status: "needs_human", waiting: [{ kind: "access", ...wanted }] });
    await w.decide("approve");
    status = await w.resume();
  }

  expect([status.status, w.read("test/a"), w.asked("planner")]).toEqual(["complete", "new", []]);
  const again = (await w.results()).slice(4, 10).filter((_, at) => at % 2 === 1);
  expect(again).toEqual(["1,2", "pong", "hello"].map((text) => `Exit code 0\n${text}`));
  expect((await w.longhaul.job(w.name)).job).toMatchObject({
    workspace: { protect: ["test", "!test/a"] },
    tools: { shell: { paths: [data], network: [web.host, `unix:${db.path}`] } },
  });
});

test("a refused request gives the model the reason, and some are not put to the owner at all", async () => {
  const data = outside({ rows: "1,2" });
  const never = [{ path: "~" }, { path: suite.env.LONGHAUL_HOME }, { file: "held" }, { file: "free" }, { host: "*" }];
  const executor = [never.map(asking), [asking({ path: data }), shell(`cat ${data}/rows`)], obliging];
  const w = await world({ executor }, { held: "", free: "" });
  await w.run({ milestones, workspace: { hide: ["held"] } });
  await w.decide("reject", "Use the fixtures.");
  await w.resume();
  const expected = ["Ask for less", "belongs to Longhaul", "does not exist", "not protected", "is not one host"];
  expect((await w.results()).slice(0, 7)).toEqual(
    [...expected, "The owner refused. Use the fixtures.", "No such file"].map((text) => expect.stringContaining(text)),
  );
});

test("what an item is granted holds for the merge of its work", async () => {
  const executor = (request) =>
    itemOf(request) === "1" && isFirstCall(request)
      ? [asking({ file: "test/a" }), write("test/a", "new")]
      : doing(request);
  const w = await world({ executor }, { "test/a": "old" });
  await w.run({ milestones: [each(2, { parallel: 2 })], workspace: { protect: ["test"] } });
  await w.decide("approve");
  expect([(await w.resume()).status, w.read("test/a")]).toEqual(["complete", "new"]);
});

test.for([false, true])("checks that listen on one port do not fail each other, with network: %s", async (network) => {
  const { port } = await serving({});
  const listening = `node -e "require('net').createServer().listen(${port}, '127.0.0.1', () => process.exit())"`;
  const w = await world({ executor: obliging });
  const job = { milestones, done_when: [{ run: listening }], tools: { shell: { network } } };
  expect((await w.run(job)).status).toBe("complete");
});

test.for([
  [
    "memory",
    "200 MB",
    `node -e "const kept = []; setInterval(() => kept.length < 40 && kept.push(Buffer.alloc(2e7, 1)), 5)"`,
  ],
  ["memory", "100 MB", "head -c 300M /dev/zero > /tmp/large; sleep 20"],
  ["processes", 30, "for i in $(seq 200); do sleep 20 & done; wait"],
  ["disk", "40 MB", "head -c 200M /dev/urandom > large.tmp; sleep 20"],
])("a command that passes the limit of %s, %s, is ended, and the job goes on", async ([limit, value, command]) => {
  const w = await world({ executor: [call("shell", { command, timeout: 15 }), shell("rm -f large.tmp"), obliging] });
  const { status } = await w.run({ milestones, tools: { shell: { limits: { [limit]: value } } } });
  expect([status, (await w.results())[0]]).toEqual([
    "complete",
    expect.stringContaining(`tools.shell.limits.${limit}`),
  ]);
});

test("doctor runs setup and the checks without touching the folder, and names the setting for each refusal", async () => {
  const [data, db] = [outside({ rows: "" }), await socket()];
  const w = await world({}, { source: "" });
  const checks = [
    "test -e made",
    "echo ModuleNotFoundError; false",
    `cat ${data}/rows`,
    db.ping,
    "curl -sS http://a.invalid",
    "no-such-program",
  ];
  const flags = [...checks.flatMap((check) => ["--check", check]), "--setup", "touch made"];
  const { exitCode, stdout } = await w.cli(["doctor", "--json", ...flags]);
  const found = JSON.parse(stdout).findings.filter(({ topic }) => topic === "check");
  expect(found).toMatchObject(
    [
      ["ok", "passes"],
      ["ok", "exits with 1"],
      ["failed", `add ${data}/rows to \`tools.shell.paths\``],
      ["failed", `add unix:${db.path} to \`tools.shell.network\``],
      ["failed", "add a.invalid to `tools.shell.network`"],
      ["failed", "--setup"],
    ].map(([level, text]) => ({ level, text: expect.stringContaining(text) })),
  );
  expect([exitCode, w.has("made")]).toEqual([1, false]);
});

test("doctor warns of a socket that is not there, and of a protection that only leaves files out", async () => {
  const w = await world();
  const flags = ["--check", "true", "--allow-host", `unix:${w.root}/none`, "--protect", "!test"];
  const { findings } = JSON.parse((await w.cli(["doctor", "--json", ...flags])).stdout);
  expect(
    findings
      .filter(({ level }) => level === "warning")
      .map(({ text }) => text)
      .join(),
  ).toMatch(/no socket at.*protects nothing/);
});
