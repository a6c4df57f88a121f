import { afterAll, beforeAll, expect, test } from "vitest";
import { call, making, obliging, plan } from "../support/calls.js";
import { ownersHome, shellOf } from "../support/repositories.js";
import { openSite } from "../support/site.js";
import { gate, scratch, until } from "../support/world.js";

let site;
let server;
let folder;
beforeAll(async () => {
  site = await openSite();
  folder = scratch();
  await shellOf(ownersHome(scratch()))(folder, "git init -q -b main; git commit -q --allow-empty -m start");
  server = await site.serve(["--allow-workspace", folder]);
});
afterAll(() => site.close());

const ask = call("ask_human", { question: "May I?" });

async function start(job) {
  const { thread_id: id } = await server.client.threads.create();
  await server.client.runs.create(id, "longhaul", { input: { job } });
  const at = (thread) => (method, path, body) => server.http(method, `/longhaul/threads/${thread}${path}`, body);
  return { id, http: at(id), at };
}

test("a job is amended, followed up, searched and committed, within what the operator allows", async () => {
  const { id, http, at } = await start(site.job([ask], { workspace: { path: folder }, approve: [] }));
  await site.reaches(id, "needs_human");
  const refusals = [
    await http("POST", "/amend", { changes: { tools: { shell: { network: true } } } }),
    await http("POST", "/resume", { budget: { tokens: 1 } }),
    await http("POST", "/resume", { budget: { cost: 1 } }),
    await http("POST", "/resume", { budget: { deadline: "2020-01-01" } }),
    await http("POST", "/decisions", { id: "q1", decision: "answer", text: "Yes.", args: null }),
  ];
  expect(refusals.map(({ status }) => status)).toEqual([403, 422, 422, 422, 422]);
  const { body } = await http("POST", "/amend", { changes: { done_when: [{ file: "m" }] } });
  expect(body.changes).toEqual([{ key: "done_when", change: "added", value: "file `m`" }]);
  await http("POST", "/resume");
  await site.reaches(id, "complete");

  const { goal } = site.job([], {}, [plan([making("n")])]);
  expect((await http("POST", "/continue", { goal, setup: "true" })).status).toBe(403);
  const { thread, detail } = (await http("POST", "/continue", { goal })).body;
  expect(detail).toBeUndefined();
  expect((await site.reaches(thread, "complete")).follows).toBe(id);
  const next = at(thread);
  expect((await next("GET", "/diff")).body.files).toEqual([{ path: "n", status: "added" }]);
  expect((await next("GET", "/history?file=n")).body).toMatchObject([{ step: 1 }]);
  expect((await next("GET", "/logs?grep=Verified")).body).toMatchObject([{ text: "Verified n: Make n" }]);
  expect((await next("POST", "/commit", { branch: "work" })).body.commits).toHaveLength(2);
});

test("a second job on a busy folder names the thread that has it", async () => {
  const workspace = { path: folder, isolation: "none" };
  const held = gate();
  const job = site.job([(request) => held.opened.then(() => obliging(request))], { workspace });
  const first = await start(job);
  await until(() => site.asked(job.goal).length > 0);
  const second = await start(site.job([], { workspace }));
  await until(async () => (await second.http("GET", "")).body.reason.includes(`waiting for thread ${first.id}`));
  held.open();
  await site.reaches(second.id, "complete");
});

test("a thread that is paused in a short sleep resumes", async () => {
  const { id, http } = await start(site.job([call("wait", { seconds: 40 })]));
  await site.reaches(id, "sleeping");
  await http("POST", "/pause");
  await site.reaches(id, "paused");
  expect((await http("POST", "/resume")).status).toBe(200);
  await until(async () => ["sleeping", "complete"].includes((await site.longhaul.status(id)).status));
});
