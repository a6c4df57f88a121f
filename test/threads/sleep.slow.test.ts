import { expect, test } from "vitest";
import { call, httpError, making, obliging, read, write } from "../support/calls.js";
import { database, inPlace, until, world } from "../support/world.js";

const milestones = [making("m")];

test("a 429 with a wait of an hour puts the thread to sleep, and a cancellation ends the waiting process", async () => {
  const w = await world({ executor: [httpError(429, "Slow down", { "retry-after": "3600" })] });
  const { exitCode, stdout } = await w.cli([...w.runArgs({ milestones }), "--no-wait"]);
  expect(exitCode).toBe(8);
  expect((Date.parse(JSON.parse(stdout).wake_at) - Date.now()) / 3_600_000).toBeCloseTo(1, 1);
  expect((await w.resume({ wait: false })).status).toBe("sleeping");

  let naps = 0;
  const waiting = w.resume({ onActivity: () => naps++ });
  await until(() => naps > 0);
  expect(await database().query("select owner from longhaul.threads where name = $1", [w.name])).toEqual([
    { owner: null },
  ]);
  expect((await w.longhaul.cancel(w.name)).status).toBe("cancelled");
  expect((await waiting).status).toBe("cancelled");
  w.model.assertFollowed();
});

test("a result that is ready on the eighth poll, with waits between, is no loop", async () => {
  const wait = call("wait", { seconds: 0.05 });
  const executor = (request) => {
    if (request.index === 13) w.write({ result: "ready" });
    if (request.latest.includes("ready")) return obliging(request);
    return request.index % 2 === 0 ? read("result") : wait;
  };
  const w = await world({ executor }, { result: "pending" });

  expect(await w.run({ milestones })).toMatchObject({ status: "complete", steps: 16, milestones: [{ attempts: 1 }] });
  expect(w.model.requests.at(-1).text).not.toContain("repeating");
});

test("the wait tool sleeps in the middle of a batch, and a deadline wakes it to halt", async () => {
  const w = await world({ executor: [[write("before"), call("wait", { seconds: 86_400 }), write("after")]] }).then(
    inPlace,
  );
  expect((await w.run({ milestones }, { wait: false })).status).toBe("sleeping");
  expect([w.has("before"), w.has("after")]).toEqual([true, false]);
  expect((await w.resume({ budget: { deadline: new Date(Date.now() + 2000).toISOString() } })).status).toBe("halted");
});

test("Ctrl-C during a long sleep pauses", async () => {
  const w = await world({ executor: [call("wait", { seconds: 3600 })] });
  const pause = new AbortController();
  const onActivity = (text) => text.startsWith("sleeping") && pause.abort();
  expect((await w.run({ milestones }, { signal: pause.signal, onActivity })).status).toBe("paused");
});
