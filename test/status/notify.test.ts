import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { call, making, obliging, write } from "../support/calls.js";
import { world } from "../support/world.js";

const milestones = [making("m")];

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
