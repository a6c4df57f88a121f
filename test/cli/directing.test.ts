import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { billing, pay } from "../support/billing.js";
import { call, making, obliging, shell, write } from "../support/calls.js";
import { gate, processesWith, until, world } from "../support/world.js";

const milestones = [making("m")];

test("steering from another terminal is in the very next prompt, and a rewind to before it drops it", async () => {
  const steering = async () => (await w.cli(["steer", w.name, "Use", "tabs."])) && write("a");
  const w = await world({ executor: [write("first"), steering, obliging, obliging] });
  await w.run({ milestones });
  expect(w.asked("executor")[2].latest).toContain("The owner says: Use tabs.");
  expect((await w.cli(["steer", w.name, "Too late."])).exitCode).toBe(2);

  await w.longhaul.rewind(w.name, "step:1");
  await w.resume();
  expect(w.asked("executor")[3].text).not.toContain("Use tabs.");
});

test("a pause from another terminal keeps the reply in flight, and only resume lifts it", async () => {
  const pausing = async () => (await w.cli(["pause", w.name])) && write("a");
  const w = await world({ executor: [pausing, obliging] });
  const args = w.runArgs({ milestones });

  expect([(await w.cli(args)).exitCode, (await w.cli(args)).exitCode, w.has("a")]).toEqual([130, 130, false]);
  expect([(await w.cli(["resume", w.name])).exitCode, w.has("a")]).toEqual([0, true]);
  w.model.assertFollowed();
});

test.for([
  ["a long command", shell(`touch half; sleep 8${process.pid}`), (w) => w.has("half")],
  ["a long model call", () => gate().opened, (w) => w.model.requests.length > 0],
])("cancel from another terminal stops %s, with exit 6", async ([, reply, started]) => {
  const w = await world({ executor: [reply] });
  const running = w.cli(w.runArgs({ milestones }));
  await until(() => started(w));

  expect((await w.cli(["cancel", w.name])).exitCode).toBe(0);
  expect((await running).exitCode).toBe(6);
  expect([w.has("half"), await processesWith(`sleep 8${process.pid}`)]).toEqual([false, []]);
});

test("kill -9 during an action ends its server too, and leaves it in doubt", async () => {
  const w = await billing({ executor: [pay("hang")] }, { pay: { approve: false } });
  const running = w.cli(w.runArgs(w.keys()));
  await until(() => w.journal().length === 1);
  running.kill("SIGKILL");
  await running;

  await until(async () => (await processesWith(w.journalFile)).length === 0);
  expect([(await w.resume()).waiting[0].kind, w.journal().length]).toEqual(["in_doubt", 1]);
});

test("notify gets each stop and the 80% mark once, without the model's key", async () => {
  const executor = (request) =>
    request.index === 1
      ? call("ask_human", { question: "?" })
      : request.index < 6
        ? write(`f${request.index}`)
        : obliging(request);
  const w = await world({ executor }, {}, { OPENAI_API_KEY: "sk-model-key" });
  await w.run({
    milestones,
    budget: { steps: 5 },
    notify: { run: 'cat >> heard; printf %s "$OPENAI_API_KEY" >> heard', cwd: w.root },
  });
  await w.resume();
  await w.decide("answer", "!");
  await w.resume();
  await w.resume({ budget: { steps: 100 } });

  const heard = readFileSync(join(w.root, "heard"), "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(heard.map(({ event, status, steps }) => `${event} ${status} ${steps}`)).toEqual([
    "stop needs_human 2",
    "budget running 4",
    "stop halted 5",
    "stop complete 7",
  ]);
});

test("a notify URL hears of a graph that is driven directly, and its failure stops nothing", async () => {
  const heard = [];
  const server = createServer(
    async (request, response) => heard.push(await json(request)) && response.writeHead(500).end(),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const w = await world({ executor: obliging });
  const job = w.job({ milestones, notify: { url: `http://127.0.0.1:${server.address().port}/` } });
  const { status } = await w.longhaul.graph.invoke({ job }, { configurable: { thread_id: w.name } });

  expect([status, heard]).toMatchObject(["complete", [{ thread: w.name, status: "complete" }]]);
  expect((await w.logs("notice")).at(-1).text).toBe("notify failed: HTTP 500");
});
