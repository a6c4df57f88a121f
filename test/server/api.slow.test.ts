import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Lease } from "../../src/db/lease.js";
import { EventLog, KEPT } from "../../src/db/run-events.js";
import { call, finish, making, obliging, shell, write } from "../support/calls.js";
import { runs as succeeds } from "../support/processes.js";
import { collect, openSite } from "../support/site.js";
import { gate, needs, REPOSITORY, until } from "../support/world.js";

let site;
let first;
let second;
let client;
let slow;

beforeAll(async () => {
  site = await openSite();
  [first, second] = await Promise.all([site.serve(), site.serve()]);
  client = first.client;
  // Started here and judged by the last test, so that the others use its minute.
  slow = await start(site.job([shell("echo started >> log; sleep 61")]));
});
afterAll(() => site.close());

async function start(job, options = {}) {
  const { thread_id: thread } = await client.threads.create();
  const { run_id: run } = await client.runs.create(thread, "longhaul", { input: { job }, ...options });
  return { thread, run, job };
}
const heldJob = (held) => site.job([(request) => held.opened.then(() => obliging(request))]);
const statusOf = async ({ thread, run }) => (await client.runs.get(thread, run)).status;
const ask = call("ask_human", { question: "Which?" });

test("Studio finds the assistant, the real edges, and a form that asks only for a goal or a job", async () => {
  expect(first.studio).toBe(`https://smith.langchain.com/studio?baseUrl=${first.url}`);
  expect((await first.http("GET", "/info")).body.flags).toMatchObject({ assistants: true, crons: true });
  const [{ assistant_id: id }] = await client.assistants.search({ metadata: { created_by: "system" } });
  const { nodes, edges } = await client.assistants.getGraph(id, { xray: true });
  const targets = (node) => edges.filter(({ source }) => source === node).map(({ target }) => target);
  expect(nodes).toHaveLength(13);
  expect(targets("executor").sort()).toEqual([
    "compactor",
    "compensator",
    "executor",
    "human",
    "planner",
    "reporter",
    "tools",
    "verifier",
  ]);
  const { input_schema, state_schema } = await client.assistants.getSchemas(id);
  expect(Object.keys(input_schema.properties)).toEqual(["goal", "job", "messages"]);
  expect(state_schema.properties).toHaveProperty("steering");
  expect(await client.assistants.getSubgraphs(id)).toEqual({});

  // The form sends the fields that were left empty too.
  const waiting = await client.runs.wait(null, id, { input: { goal: "Make m.", job: {}, messages: [] } });
  expect(waiting.__interrupt__[0].value).toMatchObject({
    kind: "plan",
    resume_with: [{ id: "p1", decision: "approve" }, { decision: "reject" }],
  });
});

test("an assistant is a versioned context, which its runs take on", async () => {
  const { assistant_id: id } = await client.assistants.create({ graphId: "longhaul", name: "Careful" });
  await client.assistants.update(id, { context: { yes: true } });
  expect((await client.runs.wait(null, id, { input: { goal: "Make m." } })).status).toBe("complete");
  expect((await client.assistants.getVersions(id)).map(({ version }) => version)).toEqual([2, 1]);
  expect(await client.assistants.setLatest(id, 1)).toMatchObject({ version: 1, name: "Careful", context: {} });
  expect(await client.assistants.count({ name: "care" })).toBe(1);
  await client.assistants.delete(id);
  await expect(client.assistants.get(id)).rejects.toMatchObject({ status: 404 });
});

test("every stream mode yields its events, and none holds the worker's environment", async () => {
  const modes = [
    "values",
    "updates",
    "messages",
    "messages-tuple",
    "events",
    "debug",
    "tasks",
    "checkpoints",
    "custom",
  ];
  const events = await collect(client.runs.stream(null, "longhaul", { input: { job: site.job() }, streamMode: modes }));
  expect(new Set(events.map(({ event }) => event))).toEqual(
    new Set(["metadata", "messages/complete", "end", ...modes.filter((mode) => mode !== "messages-tuple")]),
  );
  expect(events.findLast(({ event }) => event === "values").data.status).toBe("complete");
  expect(events.some(({ event, data }) => event === "custom" && data.kind === "check_passed")).toBe(true);
  expect(JSON.stringify(events)).not.toContain(process.env.PATH);
});

test("a stream is rejoined at another server, with nothing missed or repeated", async () => {
  const held = gate();
  const { thread, run } = await start(heldJob(held), { streamMode: ["updates"] });
  const before = [];
  for await (const event of client.runs.joinStream(thread, run, { lastEventId: "-1" }))
    if (before.push(event) === 3) break;
  held.open();
  const after = await collect(second.client.runs.joinStream(thread, run, { lastEventId: before.at(-1).id }));
  expect([...before, ...after]).toEqual(await collect(client.runs.joinStream(thread, run, { lastEventId: "-1" })));
  expect(after.at(-1)).toMatchObject({ event: "end", data: { status: "success" } });

  for await (const event of second.client.threads.joinStream(thread, { lastEventId: before[0].id })) {
    expect(event).toEqual(before[1]);
    break;
  }
});

test("a thread's stream log is bounded in events and in bytes", async () => {
  const lease = await Lease.claim(site.db, randomUUID(), () => {});
  const log = new EventLog(lease, "run");
  const kept = async (count, body) => {
    for (let index = 0; index < count; index++) log.push(body);
    await log.flush();
    return (await site.db.query("select from longhaul.run_events where thread_id = $1", [lease.thread])).length;
  };
  expect(await kept(KEPT.events + 500, "{}")).toBe(KEPT.events);
  expect(await kept(18, "x".repeat(KEPT.bytes / 16))).toBe(16);
  await lease.release();
});

test("`reject` refuses a second run, and `enqueue` keeps it for afterwards", async () => {
  const held = gate();
  const started = await start(heldJob(held));
  const { thread } = started;
  const input = { messages: [{ role: "user", content: "Thanks." }] };
  await expect(client.runs.create(thread, "longhaul", { input, multitaskStrategy: "reject" })).rejects.toMatchObject({
    status: 409,
  });
  await expect(client.threads.updateState(thread, { values: { steering: ["x"] } })).rejects.toMatchObject({
    status: 409,
  });
  const { run_id: run } = await second.client.runs.create(thread, "longhaul", { input, multitaskStrategy: "enqueue" });
  expect([await statusOf({ thread, run }), (await client.threads.get(thread)).status]).toEqual(["pending", "busy"]);
  held.open();
  expect(await client.runs.join(thread, run)).toMatchObject({ status: "complete", steering: ["Thanks."] });
  expect(await client.runs.join(thread, started.run)).toMatchObject({ steering: [] });
  expect([site.asked(started.job.goal).length, (await client.threads.get(thread)).status]).toEqual([1, "idle"]);
});

test("`interrupt` ends the run in flight, and the new message steers the same job", async () => {
  const started = await start(site.job([() => gate().opened]));
  await until(() => site.asked(started.job.goal).length === 1);
  const input = { messages: [{ role: "user", content: "Use tabs." }] };
  const result = await client.runs.wait(started.thread, "longhaul", { input, multitaskStrategy: "interrupt" });
  expect([result.status, await statusOf(started)]).toEqual(["complete", "interrupted"]);
  expect(site.asked(started.job.goal)[1].text).toContain("Use tabs.");
});

test("a cancelled run leaves its thread paused, and a run with no input goes on", async () => {
  const started = await start(site.job([call("wait", { seconds: 50 })]));
  await until(
    async () => (await site.longhaul.status(started.thread)).wake_at && (await statusOf(started)) === "pending",
  );
  await client.runs.cancelMany({ threadId: started.thread, status: "all" });
  expect([await statusOf(started), (await site.longhaul.status(started.thread)).status]).toEqual([
    "interrupted",
    "paused",
  ]);

  const parked = await start(site.job([call("wait", { seconds: 3600 })]));
  await client.runs.join(parked.thread, parked.run);
  await client.runs.cancel(parked.thread, parked.run);
  expect((await site.longhaul.status(parked.thread)).status).toBe("paused");

  const delayed = await start(site.job(), { afterSeconds: 3600 });
  await client.runs.cancel(delayed.thread, delayed.run, true);
  expect(site.asked(delayed.job.goal)).toEqual([]);
  expect((await client.runs.wait(delayed.thread, "longhaul", { input: null })).status).toBe("complete");
});

test("a short sleep does not end the run, and a breakpoint does", async () => {
  const job = site.job([call("wait", { seconds: 1 })]);
  const { thread_id: thread } = await client.threads.create();
  await client.runs.wait(thread, "longhaul", { input: { job }, interruptBefore: ["tools"] });
  expect((await client.threads.getState(thread)).next).toEqual(["tools"]);
  expect((await client.runs.wait(thread, "longhaul", { input: null })).status).toBe("complete");
  expect(await client.runs.list(thread)).toHaveLength(2);
});

test("what is not supported answers a 4xx that says so", async () => {
  const { thread, run } = await start(site.job([ask]));
  await client.runs.join(thread, run);
  const runs = `/threads/${thread}/runs`;
  const state = `/threads/${thread}/state`;
  const cases = [
    [runs, { multitask_strategy: "rollback" }, 400, /rollback/],
    [`${runs}/${run}/cancel?action=rollback`, {}, 400, /rollback/],
    [runs, { webhook: "/ok" }, 400, /Webhooks/],
    [runs, { command: { goto: { node: "tools", input: {} } } }, 400, /goto/],
    [runs, { checkpoint_id: randomUUID() }, 404, /no checkpoint/],
    [runs, { assistant_id: "other" }, 404, /no assistant/],
    [runs, { context: { budget: { steps: "many" } } }, 422, /budget\.steps/],
    [runs, { command: { update: { job: { __overwrite__: { goal: "x" } } } } }, 422, /job cannot be edited/],
    [state, { values: { files: { snapshot: "--output=x", baseline: "", verified: "" } } }, 422, /snapshot's id/],
    [state, { values: { plan: 7 } }, 422, /plan/],
    ["/runs", {}, 422, /needs a job/],
    ["/runs", { input: { job: { goal: "x", budjet: {} } } }, 422, /nearest known key is "budget"/],
    ["/runs", { input: { job: { goal: "x".repeat(2_000_001) } } }, 413, /2 MB/],
    [`/threads/${randomUUID()}/runs`, { input: { goal: "x" } }, 404, /no thread/],
    ["/threads/search", { values: { plan: {} } }, 400, /only `status`/],
    ["/runs/crons", { schedule: "often", input: { goal: "x" } }, 422, /cannot be read/],
    ["/internal/truncate", { threads: true }, 404, /not supported/],
  ];
  for (const [path, body, status, message] of cases) {
    const response = await first.http("POST", path, { assistant_id: "longhaul", ...body });
    expect([path, response.status, response.body.detail]).toEqual([path, status, expect.stringMatching(message)]);
  }
  expect(await client.runs.list(thread)).toHaveLength(1);
});

test("threads are searched, labelled, copied and deleted, wherever they came from", async () => {
  const name = `cli-${randomUUID()}`;
  const { thread } = await site.longhaul.run(site.job([write("a", "\ud800"), ask], { goal: "Odd \0 \ud800" }), {
    name,
  });
  const asking = await site.longhaul.run(site.job([write("a"), ask]));
  await client.threads.update(asking.thread, { metadata: { team: name } });
  const found = async (query) => (await client.threads.search(query)).map(({ thread_id }) => thread_id);
  expect(await found({ metadata: { graph_id: "longhaul", name } })).toEqual([thread]);
  expect((await client.threads.get(thread)).values.job.goal).toBe("Odd \0 \ufffd");
  expect(await found({ metadata: { team: name }, status: "interrupted", values: { status: "needs_human" } })).toEqual([
    asking.thread,
  ]);
  expect(await client.threads.count({ metadata: { team: name }, status: "idle" })).toBe(0);

  const copy = await client.threads.copy(asking.thread);
  await client.threads.delete(asking.thread);
  await expect(client.threads.get(asking.thread)).rejects.toMatchObject({ status: 404 });
  expect(existsSync(asking.workspace)).toBe(false);
  const { __interrupt__: waiting } = await client.runs.wait(copy.thread_id, "longhaul", { input: null });
  const resume = { id: waiting[0].value.id, decision: "answer", text: "That one." };
  expect((await client.runs.wait(copy.thread_id, "longhaul", { command: { resume } })).status).toBe("complete");
  expect(site.asked(asking.goal).at(-1).text).toContain("Wrote a");

  await client.threads.prune([copy.thread_id]);
  expect(
    await site.db.query("select from longhaul.transcript where thread_id = any($1)", [[asking.thread, copy.thread_id]]),
  ).toEqual([]);
});

test("the store keeps, filters and finds items, for every server", async () => {
  await client.store.putItem(["team", "a"], "one", { text: "The deploy key rotates monthly", rank: 1 });
  await client.store.putItem(["team", "b"], "two", { text: "Lunch is at noon", rank: 2 });
  await client.store.putItem(["teams"], "three", { text: "keys" });
  const { store } = second.client;
  const keys = async (options) => (await store.searchItems(["team"], options)).items.map(({ key }) => key);
  expect((await store.getItem(["team", "a"], "one")).value.rank).toBe(1);
  expect([await keys({ query: "rotating keys" }), await keys({ filter: { rank: { $gt: 1 } } })]).toEqual([
    ["one"],
    ["two"],
  ]);
  expect((await store.listNamespaces({ suffix: ["b"] })).namespaces).toEqual([["team", "b"]]);
  await store.deleteItem(["team", "a"], "one");
  expect([await store.getItem(["team", "a"], "one"), await keys()]).toEqual([null, ["two"]]);
});

test("a cron starts a new thread at each occurrence, until it is turned off", async () => {
  const { cron_id, next_run_date } = await client.crons.create("longhaul", {
    schedule: "*/3 * * * * *",
    input: { job: site.job() },
  });
  expect(Date.parse(next_run_date)).toBeGreaterThan(0);
  await until(async () => (await client.threads.count({ metadata: { cron_id }, values: { status: "complete" } })) >= 2);
  expect(await client.crons.update(cron_id, { enabled: false })).toMatchObject({ enabled: false, next_run_date: null });
  expect(await site.db.query("select from longhaul.schedule")).toEqual([]);
  expect(await client.crons.search({ enabled: false })).toMatchObject([{ cron_id }]);
  await client.crons.delete(cron_id);
  expect(await client.crons.count()).toBe(0);
});

test("Longhaul's own routes decide, steer, raise a budget, report, diff and fork", async () => {
  const { thread } = await start(site.job([ask, write("a")], { budget: { steps: 2 } }));
  const at = async (method, path, body) => (await first.http(method, `/longhaul/threads/${thread}${path}`, body)).body;
  const { waiting } = await site.reaches(thread, "needs_human");
  await at("POST", "/steering", { text: "Be brief." });
  expect((await at("POST", "/decisions", { id: "q9", decision: "answer", text: "No." })).detail).toMatch(/not waiting/);
  await at("POST", "/decisions", { id: waiting[0].id, decision: "answer", text: "That one." });
  await site.reaches(thread, "halted");
  await at("POST", "/resume", { budget: { steps: 5 } });
  await site.reaches(thread, "complete");

  expect(await at("GET", "")).toMatchObject({ status: "complete", steps: 3 });
  expect((await at("GET", "/report")).report).toContain("Steering: Be brief.");
  expect((await at("GET", "/diff?from=step:0&to=step:2")).files).toEqual([{ path: "a", status: "added" }]);
  const fork = await at("POST", "/fork", { point: "step:2" });
  expect([fork.status, existsSync(join(fork.workspace, "a")), existsSync(join(fork.workspace, "m"))]).toEqual([
    "paused",
    true,
    false,
  ]);
  expect((await first.http("GET", "/longhaul/threads/nothing")).status).toBe(404);
});

test("the event protocol starts a run at one server and answers its interrupt at another", async () => {
  const thread = randomUUID();
  const command = (server, method, params) =>
    server.http("POST", `/threads/${thread}/commands`, { id: 1, method, params });
  const stream = client.threads.stream(thread, { assistantId: "longhaul" });
  const values = stream.values;
  await stream.run.start({ input: { job: site.job([ask]) } });
  for await (const state of values) if (state.status === "needs_human") break;
  await stream.close();
  await site.reaches(thread, "needs_human");

  const [{ id, value }] = (await client.threads.getState(thread)).tasks[0].interrupts;
  const response = { id: value.id, decision: "answer", text: "That one." };
  expect((await command(second, "input.respond", { interrupt_id: id, response })).body.type).toBe("success");
  await site.reaches(thread, "complete");
});

test("Python's SDK does the basic flow", async (context) => {
  const python = process.env.LONGHAUL_TEST_SDK_PYTHON ?? "python3";
  needs(context, await succeeds(python, "-c", "import langgraph_sdk"), "Python's langgraph-sdk");
  const seen = JSON.parse((await execa(python, [join(REPOSITORY, "test/support/basic_flow.py"), first.url])).stdout);
  expect(seen).toMatchObject({
    events: ["end", "metadata", "updates"],
    asked: "plan",
    status: "complete",
    history: 3,
    runs: ["success", "success"],
  });
  expect((await site.longhaul.status(seen.thread)).status).toBe("complete");
});

test("a tool that runs for three lease periods, with two workers up, is started once", async () => {
  const { workspace } = await site.reaches(slow.thread, "complete");
  expect(readFileSync(join(workspace, "log"), "utf8")).toBe("started\n");
  expect(await site.db.query("select attempts from longhaul.runs where id = $1", [slow.run])).toEqual([
    { attempts: 1 },
  ]);
});

test("a thread survives kill -9 at an interrupt, and is resumed, forked with an edit, and replayed with its files", async () => {
  const job = site.job([write("a", "one"), ask, [write("a", "two"), write("m"), finish()]], {
    milestones: [making("m")],
  });
  const { thread_id: thread } = await client.threads.create();
  const events = await collect(client.runs.stream(thread, "longhaul", { input: { job }, streamMode: "updates" }));
  const { id } = events.find(({ data }) => data.__interrupt__).data.__interrupt__[0].value;
  await site.stopAll();

  ({ client } = await site.serve());
  const answer = (text, more) =>
    client.runs.wait(thread, "longhaul", { command: { resume: { id, decision: "answer", text } }, ...more });
  expect((await client.threads.get(thread)).status).toBe("interrupted");
  expect((await answer("Left.")).status).toBe("complete");
  const { workspace } = await site.longhaul.status(thread);
  const files = () =>
    ["a", "m"].map((path) => existsSync(join(workspace, path)) && readFileSync(join(workspace, path), "utf8"));
  expect(files()).toEqual(["two", "x"]);

  const history = await client.threads.getHistory(thread, { limit: 100 });
  const older = await client.threads.getHistory(thread, { limit: 1, before: { configurable: history[2].checkpoint } });
  expect([older[0].checkpoint, history[1].tasks[0].result]).toEqual([
    history[3].checkpoint,
    { messages: expect.any(Array) },
  ]);
  const asking = history.find(({ next }) => next[0] === "human");
  const replayed = await client.runs.wait(thread, "longhaul", { input: null, checkpoint: asking.checkpoint });
  expect([replayed.__interrupt__[0].value.id, files()]).toEqual([id, ["one", false]]);
  expect((await answer("Right.", { checkpointId: asking.checkpoint.checkpoint_id })).steering).toEqual([
    'Asked "Which?": Right.',
  ]);

  // As Studio does it: the whole state with one field changed, as the node that ran last.
  const beginning = history.findLast(({ next }) => next[0] === "executor");
  const values = { ...beginning.values, steering: ["Skip a."] };
  const edited = await client.threads.updateState(thread, {
    values,
    checkpoint: beginning.checkpoint,
    asNode: "verifier",
  });
  expect(files()).toEqual([false, false]);
  expect((await client.runs.wait(thread, "longhaul", { input: null, checkpoint: edited.checkpoint })).status).toBe(
    "complete",
  );
  expect([files(), site.asked(job.goal).at(-1).text]).toEqual([[false, "x"], expect.stringContaining("Skip a.")]);
  expect(JSON.parse((await site.cli(["status", thread, "--json"])).stdout)).toMatchObject({
    thread,
    status: "complete",
  });
});
